"""The job on millions of rows with a tiny encoder: time a row, driver memory, skew, report size."""

import json
import multiprocessing
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

import psutil
import workloads


def task_seconds(events):
    """The tasks of the stage that took longest, which is the scoring."""
    stages = defaultdict(list)
    for line in next(events.iterdir()).read_text().splitlines():
        if line.startswith('{"Event":"SparkListenerTaskEnd"'):
            event = json.loads(line)
            stages[event["Stage ID"]].append(event["Task Metrics"]["Executor Run Time"] / 1e3)
    return max(stages.values(), key=sum)


def measure(folder, encoder, rows, hot_share):
    from bertscore_udf import run
    from bertscore_udf.spark.session import local_session

    source = workloads.write(folder / "input.jsonl", workloads.invented_rows(rows, hot_share))
    (events := folder / "events").mkdir()
    log = {"enabled": "true", "dir": str(events), "compress": "false", "rolling.enabled": "false"}
    spark = local_session(
        {f"spark.eventLog.{key}": value for key, value in log.items()} if hot_share else {}
    )
    shape = {"part_rows": rows, "partitions": 8} if hot_share else {"part_rows": 500_000}
    start = time.perf_counter()
    result = run(input=source, output=folder / "out", slice="group", **encoder, **shape)
    found = {
        "microseconds a row": (time.perf_counter() - start) / rows * 1e6,
        "Python driver MB": workloads.megabytes("VmHWM"),
        "JVM MB": max(
            workloads.megabytes("VmHWM", p.pid)
            for p in psutil.Process().children()
            if p.name() == "java"
        ),
    }
    print(
        f"  {rows:,} rows:", {stage: round(took) for stage, took in result.record.timings.items()}
    )
    if hot_share:
        found = {"report MB": result.report(folder / "report.html").stat().st_size / 1e6}
        spark.stop()
        tasks = task_seconds(events)
        found["slowest task / median"] = max(tasks) / median(tasks)
    return found


def in_own_process(*arguments):
    context = multiprocessing.get_context("spawn")
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, context) as process:
        return process.submit(measure, Path(folder), *arguments).result()


if __name__ == "__main__":
    parser = workloads.parser(__doc__)
    parser.add_argument("--rows", type=int, default=500_000, help="the smaller of the two sizes")
    rows = parser.parse_args().rows
    print(workloads.cpu())
    with tempfile.TemporaryDirectory() as model:
        tiny = workloads.tiny_encoder(model)
        small, large = (in_own_process(tiny, size, 0.0) for size in (rows, 10 * rows))
        for name in small:
            ratio = large[name] / small[name]
            print(f"{name}: {small[name]:.0f} and {large[name]:.0f}, ratio {ratio:.2f}", flush=True)
        for name, value in in_own_process(tiny, 2 * rows, 0.5).items():
            print(f"{2 * rows:,} rows, half with one reference, 500 slices: {name} {value:.2f}")
