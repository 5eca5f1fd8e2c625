"""Planted faults: `doctor` names each, and `run` refuses those that it can check cheaply."""

import json
import shutil

import pytest
from py4j.clientserver import ClientServer, JavaParameters, PythonParameters
from py4j.protocol import Py4JNetworkError

from bertscore_udf.errors import cause_of
from bertscore_udf.spark.versions import check_delta_jar, check_java, check_spark
from tests.cluster.servers import free_ports
from tests.cluster.submitting import site_environment, submit, submit_several
from tests.support import LAYER, ROOT, make_rows, write_jsonl

ONE_WORKER = ["--master", "local-cluster[1,2,2048]"]


def faults(checks):
    assert all(each["fix"] for each in checks if each["state"] == "fault")
    return {each["name"]: each["found"] for each in checks if each["state"] == "fault"}


@pytest.fixture
def night(tiny, tmp_path):
    logs = write_jsonl(tmp_path / "logs.jsonl", make_rows(5))
    models = ["--grader", "words", "--model", tiny, "--layer", LAYER]
    return ["--input", logs, "--output", tmp_path / "out", *models]


def test_versions_that_are_not_made_for_each_other_are_faults():
    assert [check_java(java, "4.0").state for java in ("11", "17", "24")] == [
        "fault",
        "ok",
        "fault",
    ]
    assert check_java("1.8", "3.5").state == "ok"
    assert "too old" in check_spark("3.4.1").found
    assert "but pyspark" in check_spark("9.0.0").found
    jars = [
        "delta-spark_2.12-3.3.3",
        "delta-spark_2.13-4.0.1",
        "io.delta_delta-spark_4.2_2.13-4.4.1",
    ]
    states = [
        [check_delta_jar(f"{jar}.jar", v).state for v in ("3.5", "4.0", "4.2")] for jar in jars
    ]
    assert states == [["ok", "fault", "fault"], ["fault", "ok", "fault"], ["fault", "fault", "ok"]]


@pytest.mark.ci
def test_a_healthy_setup_passes_and_leaves_nothing(cli, spark, night, tmp_path):
    done = cli("doctor", *night, "--report", tmp_path / "reports/a.html", "--json")
    assert (done.code, {each["state"] for each in done.json}) == (0, {"ok"}), done.out
    assert not [*(tmp_path / "out").iterdir(), *tmp_path.glob("reports")]
    done = cli("doctor", *night, "--model", "./absent", "--input", "/absent.csv", "--json")
    assert (done.code, list(faults(done.json))) == (2, ["model", "input"])


@pytest.mark.release
def test_a_model_that_executors_lack_an_unusable_gpu_and_an_unwritable_output(
    tiny, night, tmp_path
):
    cached = tmp_path / "hub/models--team--tiny"
    shutil.copytree(tiny, cached / "snapshots" / (commit := "a" * 40))
    (cached / "refs").mkdir()
    (cached / "refs/main").write_text(commit)
    (script := tmp_path / "gpus.sh").write_text(
        """#!/bin/sh\necho '{"name":"gpu","addresses":["5"]}'"""
    )
    script.chmod(0o755)
    site = {
        "spark.executorEnv.HF_HUB_CACHE": "/dev/null/hub",
        "spark.executorEnv.CUDA_VISIBLE_DEVICES": "-1",
        "spark.worker.resource.gpu.discoveryScript": script,
        "spark.worker.resource.gpu.amount": 1,
    }
    env = site_environment(tmp_path / "site", site) | {"HF_HUB_CACHE": str(tmp_path / "hub")}
    flags = ["--master", "local-cluster[1,4,2048]", "--conf", "spark.executor.memory=1g"]
    night += ["--model", "team/tiny"]
    commands = [["doctor", *night, "--output", "/proc/eval", "--json"], ["run", *night]]
    (doctor, run), _ = submit_several(tmp_path, env, flags, commands, conf="standalone-gpu")
    found = faults(json.loads(doctor.out))
    assert (doctor.code, list(found)) == (2, ["model", "GPU", "output"]), doctor.out
    assert "download of team/tiny failed" in found["model"]
    assert (run.code, "download of team/tiny failed" in run.err) == (2, True), run.err
    assert not (tmp_path / "out").exists()


@pytest.mark.release
def test_another_build_of_the_package_on_the_executors(night, tmp_path):
    other = shutil.copytree(ROOT / "bertscore_udf", tmp_path / "other/bertscore_udf")
    (other / "job.py").write_text("# an older build\n")
    site = {"spark.executorEnv.PYTHONPATH": other.parent}
    commands = [["doctor", *night, "--json"], ["run", *night]]
    env = site_environment(tmp_path / "site", site)
    (doctor, run), _ = submit_several(tmp_path, env, ONE_WORKER, commands)
    assert list(faults(json.loads(doctor.out))) == ["package"]
    assert (run.code, "Install the same wheel" in run.err) == (2, True), run.err


@pytest.mark.ci
def test_a_spark_without_delta(night, tmp_path):
    env = site_environment(tmp_path / "site", {"spark.master": "local[1]"})
    done = submit(tmp_path, env, ROOT / "jobs/cli.py", "doctor", *night, conf=None)
    assert (done.returncode, "Spark has no Delta jar" in done.stdout) == (2, True), done.stdout
    assert "--packages io.delta:delta-spark_" in done.stdout


@pytest.mark.release
def test_a_job_that_no_machine_can_take_says_that_it_waits(night, tmp_path):
    env = site_environment(tmp_path / "site", {})
    command = [
        *ONE_WORKER,
        "--conf",
        "spark.executor.memory=1g",
        ROOT / "jobs/cli.py",
        "doctor",
        *night,
    ]
    done = submit(tmp_path, env, *command, "--wait", 28, conf="standalone-gpu")
    assert done.returncode == 2, done.stdout
    assert "Waiting for resources: no task has started for 2" in done.stdout
    assert "No resources: no task started in 28 s" in done.stdout
    assert "spark.executor.resource.gpu.amount 1" in done.stdout


def test_a_jvm_that_has_ended_is_named():
    (port,) = free_ports(1)
    gateway = ClientServer(JavaParameters(port=port), PythonParameters(eager_load=False))
    with pytest.raises((ConnectionError, Py4JNetworkError)) as lost:
        gateway.jvm.System.nanoTime()
    assert "JVM has ended" in cause_of(lost.value)
    assert cause_of(ConnectionError("the hub is down")) == "the hub is down"
