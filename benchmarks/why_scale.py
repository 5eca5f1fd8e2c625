"""The report on a million rows, 500 slices and ten kept columns: its size, and what `why` adds."""

import argparse
import datetime
import tempfile
import time
import warnings

import numpy as np
import pandas as pd
import workloads
from pyspark.sql import functions as F

from bertscore_udf import open_run, run
from bertscore_udf.report import gathering
from bertscore_udf.store.schemas import PAIRS, SCORES, SLICES

KEPT = {
    f"kept{number}": values for number, values in enumerate([2, 3, 3, 4, 5, 8, 12, 20, 50, 200])
}


def add_a_better_night(night):
    """A copy, dated a day earlier, in which one value of a kept column scored 0.1 higher."""
    stored = night._stored
    for table in (PAIRS, SCORES, SLICES):
        rows = stored.tables.writer.read(table, run_id=night.run_id)
        if table is SCORES:
            rows = rows.withColumn(
                "f1", F.col("f1") + 0.1 * (F.col("kept")["kept4"] == "1").cast("int")
            )
        stored.tables.writer.replace(table, rows, run_id="earlier")
    day_before = night.record.date - datetime.timedelta(days=1)
    stored.runs.save(night.record.changed(run_id="earlier", date=day_before, revision=0))


def timed_why(seconds, find_why=gathering.find_why):
    def timed(*arguments):
        start = time.perf_counter()
        why = find_why(*arguments)
        seconds.append(time.perf_counter() - start)
        print(why.summary)
        return why

    return timed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    count, draw = parser.parse_args().rows, np.random.default_rng(0)
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder:
        kept = {name: draw.integers(values, size=count) for name, values in KEPT.items()}
        pd.DataFrame(workloads.invented_rows(count)).assign(**kept).to_parquet(
            f"{folder}/in.parquet"
        )
        settings = {"slice": "group", "keep_column": list(KEPT), "idf": False, "fact_checks": False}
        settings |= {"part_rows": count, **workloads.tiny_encoder(f"{folder}/model", layer=0)}
        add_a_better_night(run(input=f"{folder}/in.parquet", output=folder, run_id="n", **settings))
        gathering.find_why = timed_why(of_why := [])
        start = time.perf_counter()
        size = open_run(folder, "n").report(f"{folder}/report.html").stat().st_size
        whole = time.perf_counter() - start
        ratio = whole / (whole - of_why[0])
        print(f"{size / 1e6:.2f} MB in {whole:.0f} s, which is {ratio:.2f} times that without why")
