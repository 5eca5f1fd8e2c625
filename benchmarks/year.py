"""A year of nights: `run`, `gate` and `report` in an output of 365 runs, against one of 3.

Three nights are scored. The others are copies of them under earlier dates, a file for each run as
nightly writes leave them, until one real night has compacted them. The commands then meet the small
tables at their worst, just short of the next compaction.
"""

import argparse
import datetime
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from pyspark.sql import functions as F

from bertscore_udf import run
from bertscore_udf.spark.session import get_session
from bertscore_udf.store.writer.commits import MAX_SMALL_FILES
from tests.support import LAYER, build_tiny_bert, make_rows, own_environment, write_jsonl

TONIGHT = datetime.date(2031, 1, 4)


def add_copies(spark, output, days_ago):
    """Of the first night. One commit a table, but a file a run."""
    days = spark.createDataFrame([(each,) for each in days_ago], "ago int")
    for name in ("pairs", "scores", "slices", "verdicts", "runs"):
        rows = spark.read.format("delta").load(f"{output}/{name}")
        copies = rows.where("run_id = 'night-1'").crossJoin(days)
        copies = copies.withColumn("run_id", F.format_string("copy-%03d", "ago"))
        if "events" in rows.columns:
            copies = copies.withColumn("events", F.replace("events", F.lit("night-1"), "run_id"))
        if "date" in rows.columns:
            copies = copies.withColumn("date", F.date_sub("date", F.col("ago")))
        spread = copies.repartitionByRange(len(days_ago), "ago").to(rows.schema)
        spread.write.format("delta").save(f"{output}/{name}", mode="append")


def build(folder, config):
    spark = get_session()
    for day in (1, 2):
        run(config, output=f"{folder}/3", run_id=f"night-{day}", date=f"2031-01-0{day}").gate()
    shutil.copytree(folder / "3", folder / "365")
    recent = MAX_SMALL_FILES - 3
    add_copies(spark, folder / "365", range(recent + 1, 363))
    for runs in (3, 365):
        run(config, output=f"{folder}/{runs}", run_id="night-3", date="2031-01-03").gate()
    add_copies(spark, folder / "365", range(1, recent + 1))
    spark.stop()


def seconds(*arguments):
    start = time.perf_counter()
    command = [sys.executable, "-m", "bertscore_udf", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True, env=own_environment())
    return time.perf_counter() - start


def main(folder, rounds):
    (folder / "tiny").mkdir()
    config = {"model": build_tiny_bert(folder / "tiny"), "layer": LAYER, "slice": "department"}
    config |= {"input": write_jsonl(folder / "logs.jsonl", make_rows(200))}
    build(folder, config)
    flags = [word for key, value in config.items() for word in (f"--{key}", value)]
    commands = {
        "run": ["run", *flags, "--run-id", "tonight", "--date", TONIGHT],
        "gate": ["gate", "tonight"],
        "report": ["report", "tonight", "--out", folder / "report.html"],
    }
    times = {(name, runs): [] for name in commands for runs in (3, 365)}
    for at in range(rounds):
        for runs in (3, 365):
            output = shutil.copytree(folder / str(runs), folder / f"{runs}-{at}")
            for name, command in commands.items():
                times[name, runs].append(seconds(*command, "--output", output))
    for name in commands:
        few, many = (statistics.median(times[name, runs]) for runs in (3, 365))
        print(f"{name:24} {few:5.1f} s with 3 runs, {many:5.1f} s with 365: {many / few:.2f}x")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary), parser.parse_args().rounds)
