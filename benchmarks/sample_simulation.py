"""Whether a sample's intervals cover the whole night's means, and how often its gate errs.

Many nights go through Spark at once, as the values of one more slice. So the tests that exist only
for a whole run (the busiest questions) are left out.
"""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import gate_simulation
import numpy as np
import pandas as pd
import workloads
from bertscore_udf.analysis.weights import Weights
from pyspark.sql import functions as F

from bertscore_udf.analysis.slicing import by_slice
from bertscore_udf.analysis.sums import sum_nights
from bertscore_udf.analysis.views import slice_views
from bertscore_udf.config import GateRules
from bertscore_udf.gate.regressions import judge
from bertscore_udf.job.sampling import with_sample_weights
from bertscore_udf.signals.base import Measure
from bertscore_udf.spark.session import get_session
from bertscore_udf.stats.slices import WHOLE_RUN
from bertscore_udf.stats.sums import RunSums

ROWS, SIZE = 3_000, 100
DEPARTMENTS = [0.6, 0.25, 0.1, 0.04, 0.01]
DIMENSIONS = [["night"], ["night", "department"]]


def nights(scores, count, side, spoilt=0.0):
    """Zipf traffic in uneven departments. Half of the questions are the other side's too."""
    frames = []
    for night in range(count):
        shared, own = np.random.default_rng(night), np.random.default_rng([night, side, 1])
        sources = shared.integers(len(scores.counts), size=(3, ROWS))
        department = shared.choice(len(DEPARTMENTS), ROWS, p=DEPARTMENTS)
        version = side * (shared.random(ROWS) < 0.5)
        odds = 1 / np.arange(1, ROWS + 1) ** 0.8
        asked = own.choice(ROWS, ROWS, p=odds / odds.sum())
        source = sources[version[asked], asked]
        f1 = scores.values[source, (own.random(ROWS) * scores.counts[source]).astype(int)]
        f1 = (f1 - 0.05 * department[asked]) * (own.random(ROWS) >= spoilt)
        is_empty = own.random(ROWS) < 0.01
        question = pd.Series(asked * 3 + version[asked]).astype(str)
        columns = {
            "id": f"{night} {side} " + pd.Series(range(ROWS)).astype(str),
            "night": str(night),
            "department": department[asked].astype(str),
            "reference_hash": f"{night} " + question,
            "candidate": np.where(is_empty, "", "text"),
            "f1": np.where(is_empty, 0, f1),
        }
        frames.append(pd.DataFrame(columns))
    return pd.concat(frames)


def sampled(spark, rows):
    pairs = spark.createDataFrame(rows).withColumns(
        {
            "slices": F.create_map(*(p for n in DIMENSIONS[1] for p in (F.lit(n), F.col(n)))),
            "references": F.array(F.lit("text")),
            "status": F.lit(None).cast("string"),
        }
    )
    chosen = with_sample_weights(pairs, DIMENSIONS, SIZE).where("weight > 0")
    status = F.when(F.col("candidate") == "", "empty_candidate").otherwise("ok")
    columns = {"status": status, "precision": F.col("f1"), "recall": F.col("f1")}
    columns |= {
        "measured": F.col("f1"),
        "question": F.col("reference_hash"),
        "candidate_tokens": F.lit(1),
    }
    return chosen.withColumns(columns).localCheckpoint()


def coverage(rows, sample):
    means = {(n,): m for n, m in rows.groupby("night")["f1"].mean().items()}
    means |= rows.groupby(["night", "department"])["f1"].mean().to_dict()
    views = slice_views(sample, DIMENSIONS, Weights(sample.count(), is_sample=True))[1:]
    for size, title in ((1, "whole nights"), (2, "sampled departments")):
        own = [view for view in views if len(view.keys) == size and view.sampling_interval]
        for name in ("sampling_interval", "mean_interval"):
            low, high = np.array([getattr(view, name) for view in own]).T
            truth = np.array([means[view.keys] for view in own])
            covered = ((low <= truth) & (truth <= high)).mean()
            print(f"{name} covers {covered:.1%} of {len(own)} {title}")


def failing(current, earlier):
    sliced = [by_slice(each, DIMENSIONS) for each in (current, earlier)]
    by_night = defaultdict(dict)
    for key, sums in list(sum_nights(sliced, Weights(2 * current.count(), True)).items())[1:]:
        own = by_night[key.keys[0]]
        key = key if own else WHOLE_RUN
        own[key] = replace(sums, slice=key, whole=own.get(WHOLE_RUN))
    runs = (RunSums("new", "old", Measure("f1", "score"), own) for own in by_night.values())
    return np.mean([bool(judge([each], GateRules()).regressions) for each in runs])


if __name__ == "__main__":
    parser = workloads.parser(__doc__)
    parser.add_argument("--nights", type=int, default=200)
    parser.add_argument(
        "--cache",
        type=Path,
        default=Path("out"),
        help="as for gate_simulation.py",
    )
    parser.set_defaults(metric="f1")
    args = parser.parse_args()
    scores, spark = gate_simulation.real_scores(args), get_session()
    before, rows = sampled(spark, nights(scores, args.nights, 0)), nights(scores, args.nights, 1)
    coverage(rows, healthy := sampled(spark, rows))
    print(f"{healthy.count() / len(rows):.0%} of the rows are scored", flush=True)
    print(f"Healthy nights that fail: {failing(healthy, before):.1%}", flush=True)
    few = before.where(F.col("night").cast("int") < 40)
    worse = sampled(spark, nights(scores, 40, 1, spoilt=0.25))
    print(f"Nights with a quarter of the rows spoilt that fail: {failing(worse, few):.1%}")
