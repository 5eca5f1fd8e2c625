"""How often the whole gate fails on simulated nights. The sums come from the job's own queries."""

import argparse
import tempfile
from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
from pyspark.sql import functions as F

from bertscore_udf.analysis.compare import compare_runs
from bertscore_udf.analysis.gate import Comparison, decide
from bertscore_udf.config import GateRules
from bertscore_udf.spark.session import local_session

ROWS_AT_ONCE = 1_000_000


def night(draw, difficulty, cluster, corrupted):
    """Scores with a long left tail, 1% of empty answers and 1% of unscored rows."""
    rows = len(cluster)
    f1 = difficulty[cluster] + draw.normal(0, 0.06, rows) - draw.exponential(0.04, rows)
    f1 = np.where(draw.random(rows) < corrupted, draw.normal(0.05, 0.1, rows), f1)
    status = draw.choice(3, rows, p=[0.98, 0.01, 0.01])
    return pd.DataFrame({"f1": np.where(status == 1, 0, f1), "status": status})


def failures(spark, folder, draw, nights, slices, references, repeats, paired, corrupted=0.0):
    clusters = nights * slices * references
    cluster, sides = np.repeat(np.arange(clusters), repeats), []
    difficulty = draw.beta(6, 3, 2 * clusters)
    for share, offset in ((corrupted, 0), (0.0, 0 if paired else clusters)):
        rows = night(draw, difficulty, cluster + offset, share).assign(cluster=cluster)
        own, statuses = (
            F.col("cluster"),
            F.array(*map(F.lit, ["ok", "empty_candidate", "too_long"])),
        )
        keys = [F.lit("night"), F.floor(own / (slices * references)), F.lit("team"), own % slices]
        columns = {
            "slices": F.create_map(*(key.cast("string") for key in keys)),
            "reference_hash": (own + offset).cast("string"),
            "id": F.lit(""),
            "f1": F.when(F.col("status") != 2, F.col("f1")),
            "status": statuses[F.col("status").cast("int")],
        }
        # Through a file, as Spark would keep a local frame's millions of rows in its plan.
        rows.to_parquet(path := f"{tempfile.mkdtemp(dir=folder)}/rows", row_group_size=100_000)
        sides.append(spark.read.parquet(path).repartition(2).withColumns(columns))
    by_night = defaultdict(list)
    for change in compare_runs(*sides, [("night",), ("night", "team")], "f1", 2 * len(cluster))[1:]:
        by_night[change.keys[0]].append(
            replace(change, dimension="all") if len(change.keys) == 1 else change
        )
    verdicts = (
        decide(Comparison("new", "old", "f1", slices=own), GateRules()).verdict
        for own in by_night.values()
    )
    return sum(verdict == "fail" for verdict in verdicts)


def share_failing(spark, nights, slices, references, repeats, *rest):
    draw, at_once = np.random.default_rng(0), ROWS_AT_ONCE // (slices * references * repeats)
    batches = [min(at_once, nights - done) for done in range(0, nights, at_once)]
    with tempfile.TemporaryDirectory() as folder:
        shape = slices, references, repeats, *rest
        return sum(failures(spark, folder, draw, size, *shape) for size in batches) / nights


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nights", type=int, default=1_000)
    count = parser.parse_args().nights
    # Thousands of slices at once: Spark would sort the rows. The long run pays for the full JIT.
    session = local_session(
        {
            "spark.sql.objectHashAggregate.sortBased.fallbackThreshold": "100000",
            "spark.driver.extraJavaOptions": "-XX:+UseParallelGC",
        }
    )
    for title, *shape in (
        ("unchanged, paired, 20 slices of 50 rows", 20, 50, 1, True),
        ("unchanged, unpaired, 20 slices of 50 rows", 20, 50, 1, False),
        ("unchanged, 20 slices of 32 references, 13 rows each", 20, 32, 13, True),
        ("10% of 500 rows corrupted, paired, 10 slices", 10, 50, 1, True, 0.1),
        ("10% of 500 rows corrupted, unpaired, 10 slices", 10, 50, 1, False, 0.1),
    ):
        share = share_failing(session, count, *shape)
        print(f"{title}: the gate fails {share:.1%} of {count} nights", flush=True)
