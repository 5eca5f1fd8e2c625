"""Real masters, workers and a Connect server, all on loopback and started by these tests."""

import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from itertools import pairwise
from pathlib import Path

import psutil
import pyspark
import pytest

from bertscore_udf.spark.session import delta_package
from tests.support import (
    LAYER,
    ROOT,
    SCORES,
    make_rows,
    own_environment,
    read_table,
    run_process,
    write_jsonl,
)

BIN = Path(pyspark.__file__).parent / "bin"
QUICK_JVM = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextmanager
def daemon(role, *arguments, **options):
    command = [
        BIN / "spark-class",
        f"org.apache.spark.deploy.{role}",
        "--host",
        "127.0.0.1",
        "--webui-port",
        "0",
    ]
    process = psutil.Popen(
        [*command, *map(str, arguments)],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        **options,
    )
    try:
        yield
    finally:
        for each in (*process.children(recursive=True), process):
            each.kill()
        process.wait()


@pytest.mark.cluster
def test_spark_submit_to_a_real_worker_without_the_hub_gives_the_local_scores(job, tiny, tmp_path):
    job(make_rows(60))
    archive = shutil.make_archive(str(tmp_path / "model"), "zip", tiny)
    on_driver = shutil.copytree(tiny, tmp_path / "driver" / "encoder")
    env = own_environment(
        PYSPARK_PYTHON=sys.executable,
        SPARK_HOME=str(BIN.parent),
        SPARK_LOCAL_IP="127.0.0.1",
        HF_HUB_OFFLINE="1",
        SPARK_DAEMON_JAVA_OPTS=QUICK_JVM,
    )
    master = f"spark://127.0.0.1:{(port := free_port())}"
    with ExitStack() as running:
        running.enter_context(daemon("master.Master", "--port", port, env=env))
        time.sleep(3)
        running.enter_context(
            daemon("worker.Worker", "--cores", 2, "--work-dir", tmp_path / "work", master, env=env)
        )
        said = run_process(
            *(BIN / "spark-submit", "--master", master, "--archives", f"{archive}#encoder"),
            *(
                "--properties-file",
                ROOT / "conf/spark/standalone-cpu.conf",
                "--packages",
                delta_package(),
            ),
            *(
                "--driver-java-options",
                QUICK_JVM,
                "--conf",
                f"spark.executor.extraJavaOptions={QUICK_JVM}",
            ),
            *(
                "--conf",
                "spark.sql.shuffle.partitions=2",
                "--conf",
                "spark.databricks.delta.snapshotPartitions=1",
            ),
            *(ROOT / "jobs/score.py", "--input", tmp_path / "input.jsonl", "--output", job.output),
            *("--model", on_driver, "--layer", LAYER, "--no-rescale", "--run-id", "submitted"),
            env=env,
        )
    assert "Signature" in said
    assert list((tmp_path / "work").glob("*/*/encoder/config.json"))
    local, submitted = (
        read_table(job.output, "scores", name)[SCORES].to_numpy() for name in ("one", "submitted")
    )
    assert submitted == pytest.approx(local, abs=1e-5)


@pytest.mark.release
def test_on_an_executor_with_four_gpus_each_task_uses_its_own(tmp_path):
    script = tmp_path / "gpus.sh"
    script.write_text("""#!/bin/sh\necho '{"name": "gpu", "addresses": ["0", "1", "2", "3"]}'\n""")
    script.chmod(0o755)
    settings = {
        "spark.master": "local-cluster[1,4,2048]",
        "spark.worker.resource.gpu.discoveryScript": str(script),
        "spark.worker.resource.gpu.amount": "4",
        "spark.executor.resource.gpu.amount": "4",
        "spark.task.resource.gpu.amount": "1",
    }
    code = f"""
import pandas as pd, pathlib, time
from pyspark.sql import SparkSession

def ask(batches):
    from bertscore_udf.spark.worker import task_device
    folder = pathlib.Path({str(tmp_path)!r})
    (folder / f"task-{{pd.concat(batches).id[0]}}").touch()
    for _ in range(600):  # until all four run at once
        time.sleep(0.1 * (len(list(folder.glob("task-*"))) < 4))
    yield pd.DataFrame({{"device": [task_device(4)], "alone": [task_device(1)]}})

spark = SparkSession.builder.config(map={settings!r}).getOrCreate()
rows = spark.range(0, 4, 1, 4).mapInPandas(ask, "device string, alone string").collect()
print(sorted(map(tuple, rows)))
spark.stop()
"""
    env = own_environment(
        PYSPARK_PYTHON=sys.executable, SPARK_HOME=str(BIN.parent), SPARK_LOCAL_IP="127.0.0.1"
    )
    said = run_process(sys.executable, "-c", code, env=env, timeout=200)
    assert said.splitlines()[-1] == str([(f"cuda:{gpu}", "cuda:0") for gpu in range(4)])


_NIGHT_ON_GPUS = """
import json, os, signal, time
from pyspark.sql import SparkSession
from bertscore_udf import run, score_pairs
from bertscore_udf.spark import session

def watched(rows):
    import psutil
    from pyspark import TaskContext
    context, start = TaskContext.get(), time.time()
    executor = next(each for each in psutil.Process().parents() if each.name() == "java")
    if len(rows) > 5:  # no trial
        if not os.path.exists({folder!r} + "/lost"):
            open({folder!r} + "/lost", "w").close()
            executor.kill()
        time.sleep(1)
        with open({folder!r} + "/tasks", "a") as file:
            gpus = context.resources()["gpu"].addresses
            print(json.dumps([executor.pid, gpus, start, time.time()]), file=file)
    return [1.0] * len(rows)

settings = session.DELTA_SETTINGS | session._LOCAL_SETTINGS | session.delta_jar_settings()
settings["spark.executor.extraClassPath"] = settings["spark.driver.extraClassPath"]
spark = SparkSession.builder.config(map=settings | {settings!r}).getOrCreate()
night = run(**{config!r}, signal="watched=__main__:watched")
assert score_pairs(spark.read.json({config!r}["input"]), like=night).where("f1 < 2").count() == 80
spark.stop()
"""


@pytest.mark.release
@pytest.mark.parametrize("allocation", ["static", "dynamic", "dynamic, all with GPUs"])
def test_a_gpu_has_one_model_and_a_lost_executor_loses_no_row(allocation, spark, tiny, tmp_path):
    (script := tmp_path / "gpus.sh").write_text(
        """#!/bin/sh\necho '{"name":"gpu","addresses":["7"]}'"""
    )
    script.chmod(0o755)
    (events := tmp_path / "events").mkdir()
    settings = {
        "spark.master": f"local-cluster[1,{4 if allocation == 'dynamic' else 2},2048]",
        "spark.worker.resource.gpu.discoveryScript": str(script),
        "spark.worker.resource.gpu.amount": 1,
        "spark.executor.cores": 2,
        "spark.executor.memory": "1g",
        "spark.executor.extraJavaOptions": QUICK_JVM,
        "spark.executorEnv.CUDA_VISIBLE_DEVICES": "-1",
        "spark.bertscore.scoring.cpus": 2,
        "spark.bertscore.scoring.gpus": 1,
        "spark.dynamicAllocation.enabled": allocation != "static",
        "spark.dynamicAllocation.maxExecutors": 1,
        "spark.eventLog.enabled": True,
        "spark.eventLog.dir": str(events),
        "spark.eventLog.compress": False,
        "spark.eventLog.rolling.enabled": False,
    }
    if allocation != "dynamic":
        settings |= {"spark.executor.resource.gpu.amount": 1, "spark.task.resource.gpu.amount": 0.5}
    config = {"input": write_jsonl(tmp_path / "logs.jsonl", make_rows(80)), "model": tiny}
    config |= {"layer": LAYER, "output": str(tmp_path / "out"), "part_rows": 40, "partitions": 2}
    code = _NIGHT_ON_GPUS.format(folder=str(tmp_path), settings=settings, config=config)
    env = own_environment(
        PYSPARK_PYTHON=sys.executable, SPARK_HOME=str(BIN.parent), SPARK_LOCAL_IP="127.0.0.1"
    )
    run_process(sys.executable, "-c", code, env=env)

    assert read_table(tmp_path / "out", "scores").index.tolist() == sorted(
        f"r{n}" for n in range(80)
    )
    tasks = sorted(map(json.loads, (tmp_path / "tasks").read_text().splitlines()))
    assert [task[:2] for task in tasks] == [[tasks[0][0], ["7"]]] * 4
    assert all(one[3] <= other[2] for one, other in pairwise(tasks))
    log = [*map(json.loads, next(events.glob("app*")).read_text().splitlines())]
    stages = [each["Stage Info"] for each in log if each["Event"] == "SparkListenerStageSubmitted"]
    wide = [each["Resource Profile Id"] for each in stages if each["Resource Profile Id"]]
    # The executors' check, the baseline, two parts and score_pairs.
    assert (len({*wide}), len(wide) >= 5) == ((0, False) if "all" in allocation else (1, True))


@pytest.mark.release
def test_every_command_works_through_spark_connect(job, tiny, tmp_path):
    rows = [row | {"label": at % 2} for at, row in enumerate(make_rows(60))]
    job(rows)
    logs, out = str(tmp_path / "input.jsonl"), ["--output", job.output]
    scorer = ["--input", logs, "--model", tiny, "--layer", str(LAYER), *out]
    commands = [
        ["preview", "--input", logs, "--where", "label = 1", "--sample", "10"],
        ["idf", *scorer],
        ["baseline", *scorer],
        [
            "run",
            *scorer,
            *("--no-rescale", "--grader", "words"),
            "--run-id",
            "two",
            "--slice",
            "department",
            "--lexical",
            *("--signal", "odd=label + 1", "--keep-column", "tier"),
            "--part-rows",
            "30",
            "--partitions",
            "2",
        ],
        ["compare", "two", "--by", "department", *out],
        ["gate", "two", *out],
        ["trend", *out],
        ["slices", "two", "--add", "tier", *out],
        ["why", "two", *out],
        ["calibrate", "two", "--labels", logs, "--fit", *out],
        ["estimate", "two", "--labels", logs, "--random", *out],
        ["rows", "two", "--status", "ok", *out],
        ["review", "two", "--blind", "--out", str(tmp_path / "blind.csv"), *out],
        ["review", "two", "--out", str(tmp_path / "review.csv"), *out],
        ["explain", "two", "--id", "r1", *out],
        ["report", "two", "--out", str(tmp_path / "report.html"), *out],
        ["runs", "delete", "one", *out],
    ]
    local = read_table(job.output, "scores")[SCORES].to_numpy()
    code = f"""
from pyspark.sql import SparkSession
from bertscore_udf import score_pairs
from bertscore_udf.cli import exit_code
from bertscore_udf.spark import session

settings = session.DELTA_SETTINGS | session._LOCAL_SETTINGS | session.delta_jar_settings()
del settings["spark.master"]
settings["spark.connect.grpc.binding.address"] = "127.0.0.1"
spark = SparkSession.builder.remote("local[2]").config(map=settings).getOrCreate()
assert "connect" in type(session.get_session()).__module__
for command in {json.dumps(commands)}:
    assert exit_code([*command, "--verbose"]) == 0, command
print(len(score_pairs(spark.read.json({logs!r}), model={tiny!r}, layer=1, rescale=False).collect()))
spark.stop()
"""
    env = own_environment(PYSPARK_PYTHON=sys.executable, SPARK_LOCAL_IP="127.0.0.1")
    assert run_process(sys.executable, "-c", code, env=env, cwd=tmp_path).endswith("\n60\n")
    assert read_table(job.output, "scores")[SCORES].to_numpy() == pytest.approx(local, abs=1e-5)
    assert "Pass" in (tmp_path / "report.html").read_text()
