"""Nights in cluster mode on YARN, from HDFS to S3, by the docs' own commands."""

import io
import json
import shutil
import subprocess
from contextlib import suppress

import psutil
import pytest
import yaml

from tests.cluster import servers
from tests.cluster.submitting import from_the_docs, submit_several
from tests.support import LAYER, ROOT, SCORES, read_table, two_nights, write_jsonl

pytestmark = pytest.mark.cluster
DAYS = ("2031-01-06", "2031-01-07")
NIGHT = "python jobs/submit.py conf/spark/yarn-cpu.conf --deploy-mode cluster"


@pytest.fixture(scope="module")
def project(cluster, tiny, tmp_path_factory):
    """A clone with its two archives; and on HDFS, the logs and the config."""
    folder = tmp_path_factory.mktemp("project")
    for name in ("conf", "jobs", "bertscore_udf"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(tiny, folder / "encoder")
    assert start(cluster, folder, from_the_docs("python -m zipfile")).wait() == 0
    for name in ("encoder", "bertscore_udf"):
        shutil.rmtree(folder / name)
    config = yaml.safe_load((ROOT / "conf/cluster.yaml").read_text())
    (folder / "cluster.yaml").write_text(yaml.safe_dump(config | {"layer": LAYER, "part_rows": 80}))
    cluster.put(folder / "cluster.yaml", "/jobs/cluster.yaml")
    for day, rows in zip(DAYS, two_nights(), strict=True):
        cluster.put(write_jsonl(folder / f"{day}.jsonl", rows), f"/logs/{day}.jsonl")
    return folder


def start(cluster, folder, command, day=""):
    with (folder / "client.log").open("a") as log:
        return subprocess.Popen(
            ["bash", "-ec", command],
            cwd=folder,
            env=cluster.env | {"DAY": day},
            stdout=log,
            stderr=log,
        )


def drivers_output(cluster):
    return (max(cluster.logs.glob("*/container_*_000001")) / "stdout").read_text()


def stored(cluster, prefix):
    found = cluster.s3.list_objects_v2(Bucket="evals", Prefix=prefix).get("Contents", [])
    return [each["Key"] for each in found if not each["Key"].endswith("/")]


def content(cluster, key):
    return cluster.s3.get_object(Bucket="evals", Key=key)["Body"].read()


def kill_after(cluster, client, parts, main_class):
    def is_due():
        assert client.poll() is None, drivers_output(cluster)
        commits = stored(cluster, "support/scores/_delta_log/")
        return sum(key.endswith(".json") for key in commits) >= parts

    servers.wait_for(is_due, f"part {parts}", 600)
    killed = 0
    for process in cluster.node.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if (
                any(word.endswith(main_class) for word in process.cmdline())
                and process.name() == "java"
            ):
                process.kill()
                killed += 1
    assert killed == 1


@pytest.fixture(scope="module")
def nights(cluster, project):
    """The first loses an executor, and then its driver. The second uses the GPU config."""
    client = start(cluster, project, from_the_docs(NIGHT), DAYS[0])
    kill_after(cluster, client, 1, ".YarnCoarseGrainedExecutorBackend")
    kill_after(cluster, client, 2, ".ApplicationMaster")
    endings = [(client.wait(), drivers_output(cluster))]
    on_gpus = from_the_docs(NIGHT).replace("cpu.conf", "gpu.conf --files cluster.yaml")
    for command, day in zip((from_the_docs(NIGHT), on_gpus), DAYS, strict=True):
        endings.append((start(cluster, project, command, day).wait(), drivers_output(cluster)))
    return endings


def test_the_same_command_finishes_a_night_whose_executor_and_driver_were_killed(nights):
    (killed, _), (code, said) = nights[:2]
    assert (killed, code) == (1, 0), said
    assert "1 of 3 parts" in said


def test_the_regression_fails_the_application_and_the_report_lands_on_s3(nights, cluster, project):
    code, said = nights[2]
    assert code == 1
    assert "User application exited with status 3" in (project / "client.log").read_text(), said
    assert stored(cluster, "reports/") == [f"reports/{day}.html" for day in DAYS]
    assert "For department = billing" in content(cluster, f"reports/{DAYS[1]}.html").decode()
    assert "Spark gave the task a GPU" in said  # so find-gpus.sh came along, beside --files


def test_the_scores_are_those_of_a_local_run(nights, cluster, project, job, tmp_path):
    for key in stored(cluster, "support/"):
        (tmp_path / key).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / key).write_bytes(content(cluster, key))
        assert servers.SECRET_KEY.encode() not in (tmp_path / key).read_bytes()
    for day in DAYS:
        job(input=str(project / f"{day}.jsonl"), run_id=day, rescale=True)
        local = read_table(job.output, "scores", day)
        remote = read_table(tmp_path / "support", "scores", f"support-{day}")
        assert list(remote.index) == list(local.index)
        assert remote[SCORES].to_numpy() == pytest.approx(local[SCORES].to_numpy(), abs=1e-5)
    assert remote["signature"].iloc[0].startswith("model:./encoder|")
    logs = [project / "client.log", *cluster.logs.glob("*/*/std*")]
    assert not [log for log in logs if servers.SECRET_KEY in log.read_text()]


def test_sheets_labels_and_golden_tables_can_be_remote(nights, cluster, project):
    from openpyxl import load_workbook

    rows = two_nights()[1]
    labels = [{"id": row["id"], "label": at % 6 > 0} for at, row in enumerate(rows)]
    cluster.put(write_jsonl(project / "labels.jsonl", labels), "/labels/night.jsonl")
    golden = [{"id": row["id"], "answer": row["reference"]} for row in rows[:100]]
    cluster.s3.put_object(Bucket="evals", Key="golden.json", Body=json.dumps(golden))
    run = [f"support-{DAYS[1]}", "--output", "s3a://evals/support"]
    joined = ["--reference-table", "s3a://evals/golden.json", "--reference-key", "id"]
    commands = [
        ["review", *run, "--rows", 7, "--out", "s3a://evals/review.xlsx"],
        *[["slices", *run, "--out", "hdfs:///sheets/slices.csv"]] * 2,  # the second replaces it
        ["calibrate", *run, "--labels", "/labels/night.jsonl", "--json"],
        [
            "preview",
            "--input",
            "/logs/*-07.jsonl",
            *joined,
            "--reference-column",
            "answer",
            "--json",
        ],
        ["preview", "--input", f"{DAYS[0]}.jsonl", "--json"],
    ]
    flags = ["--master", "local[2]", "--py-files", "bertscore_udf.zip"]
    results, _ = submit_several(project, cluster.env, flags, commands)
    assert [each.code for each in results] == [0] * len(commands), results
    assert load_workbook(io.BytesIO(content(cluster, "review.xlsx"))).active.max_row == 8
    calibration, remote, local = (json.loads(each.out) for each in results[3:])
    assert (calibration["accepted"], calibration["rejected"]) == (200, 40)
    assert (remote["statuses"], local["rows"]) == ({"ok": 100, "unmatched": 140}, 240)


def test_what_cannot_be_reached_is_refused_before_anything_is_read(cluster, project, tiny):
    run = ["run", "--input", f"hdfs:///logs/{DAYS[0]}.jsonl", "--model", tiny, "--layer", LAYER]
    run += ["--grader", "words"]
    run += ["--output", "s3a://evals/refused"]
    faults = {
        ("--output", "s3a://read-only/eval"): "grant them this access",
        ("--report", "s3a://read-only/report.html"): "grant them this access",
        ("--output", "s3a://no-keys/eval"): "There are no credentials",
        ("--input", "s3a://no-keys/logs.jsonl"): "There are no credentials",
        ("--output", "s3a://no-such-bucket/eval"): "Check the bucket",
        ("--output", "abfss://a@b/eval"): "no connector",
        ("--report", "dbfs:/report.html"): "no connector",
        ("--output", "/jobs/cluster.yaml"): "it is a file",
        ("--report", "hdfs:///jobs/cluster.yaml/report.html"): "it is a file",
        ("--output", f"s3a://key:{servers.SECRET_KEY}@evals/x"): "holds a credential",
    }
    flags = ["--master", "local[2]", "--py-files", "bertscore_udf.zip"]
    results, log = submit_several(project, cluster.env, flags, [[*run, *each] for each in faults])
    for (given, fix), result in zip(faults.items(), results, strict=True):
        assert (result.code, fix in result.err) == (2, True), (given, result.err)
        assert "read:" not in result.err.replace("be read:", "")
        assert servers.SECRET_KEY not in result.err + log
    assert stored(cluster, "refused/") == []


def test_doctor_refuses_what_would_lie_in_the_drivers_container(cluster, project):
    doctor = from_the_docs(NIGHT).replace("jobs/score.py", "jobs/cli.py doctor").rstrip()
    command = f"{doctor} --output spark_catalog.eval --report report.html --json"
    assert start(cluster, project, command, DAYS[0]).wait() == 1
    said = drivers_output(cluster)
    checks = json.loads(said[said.index("[\n") : said.rindex("\n]") + 2])
    faults = {each["name"]: each["found"] for each in checks if each["state"] != "ok"}
    assert list(faults) == ["output", "report"], checks
    assert "no lasting metastore" in faults["output"]
    assert "driver's container" in faults["report"]
