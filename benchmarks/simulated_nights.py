"""Nights drawn from real scores, and the gate's comparison of them without Spark.

Only Spark's grouping of rows is done again here. A test holds the two to the same result.
"""

from collections import Counter

import numpy as np
import pandas as pd

from bertscore_udf.aggregates.sums import TAIL_SHARE
from bertscore_udf.metric.statuses import UNSCORED
from bertscore_udf.stats.comparison import Comparison, split_change
from bertscore_udf.stats.slice_changes import (
    MOST_QUESTIONS,
    describe_side,
    faults_of,
    frequent_questions,
    slice_changes,
)
from bertscore_udf.stats.slices import WHOLE_RUN, Slice
from bertscore_udf.stats.sums import SliceSums, sum_clusters

ROWS, DEPARTMENTS = 1_000, 5
WEEK = (1.0, 1.1, 1.0, 0.9, 1.2, 0.5, 0.4)


class Traffic:
    """A series' questions. Each borrows several systems' scores on one real reference."""

    def __init__(self, draw, scores, shared, zipf, cached=False):
        self.draw, self.scores, self.zipf, self.cached = draw, scores, zipf, cached
        self.questions = np.arange(2 * ROWS)
        self.shared, self.is_new = shared, np.zeros(2 * ROWS, dtype=bool)
        self.salt = draw.integers(2**31)

    def night(self, volume=1.0):
        draw, rows = self.draw, round(ROWS * volume)
        self.is_new = draw.random(len(self.questions)) >= self.shared
        fresh = draw.integers(2**31, size=len(self.questions))
        self.questions = np.where(self.is_new, fresh, self.questions)
        weights = 1 / np.arange(1, ROWS + 1)
        places = (
            draw.choice(ROWS, rows, p=weights / weights.sum()) if self.zipf else np.arange(rows)
        )
        asked = self.questions[places]
        mixed = pd.util.hash_array(asked + self.salt)
        # With a cache, all rows of a question get that night's one answer.
        picks = draw.random(len(self.questions))[places] if self.cached else draw.random(rows)
        sources = (mixed % len(self.scores.counts)).astype(int)
        f1 = self.scores.values[sources, (picks * self.scores.counts[sources]).astype(int)]
        status = draw.choice(["ok", "empty_candidate", "error"], rows, p=[0.98, 0.01, 0.01])
        return pd.DataFrame(
            {
                "id": draw.integers(2**62, size=rows).astype(str),
                "reference_hash": asked.astype(str),
                "department": (mixed // 2**32 % DEPARTMENTS).astype(str),
                "status": status.astype(object),
                "f1": np.select([status == "ok", status == "error"], [f1, np.nan], 0.0),
                "is_new": self.is_new[places],
            }
        )


def compare(ours, theirs):
    """As `compare_runs`, sliced by department."""
    nights = [ours, *theirs]
    rows = pd.concat(nights, ignore_index=True)
    night = np.repeat(np.arange(len(nights)), list(map(len, nights)))
    cluster, names = pd.factorize(rows["reference_hash"].fillna(rows["id"]))
    x, status, department = (
        rows["f1"].to_numpy(),
        rows["status"].to_numpy(),
        rows["department"].to_numpy(),
    )
    members = {WHOLE_RUN: np.ones(len(rows), dtype=bool)}
    members |= {Slice("department", (each,)): department == each for each in set(department)}

    def low(chosen, share):
        scored = x[chosen & ~np.isnan(x)]
        return float(np.quantile(scored, share)) if len(scored) else None

    def side(inside, numbers):
        chosen = inside & np.isin(night, numbers)
        statuses = [Counter(status[inside & (night == each)]) for each in numbers]
        return describe_side(
            statuses,
            int((~np.isnan(x[chosen])).sum()),
            float(np.nansum(x[chosen])),
            low(chosen, 0.05),
        )

    sides = {
        each: (side(own, [0]), side(own, range(1, len(nights)))) for each, own in members.items()
    }
    faults, tables = faults_of(sides), []
    is_fault = {"empty": status == "empty_candidate", "unscored": np.isin(status, UNSCORED)}
    values = {"rows": np.ones(len(x)), "n": ~np.isnan(x), "sum": x, "squares": x * x}
    values |= {fault: is_fault.get(fault, status == fault) for fault in faults}
    for at, inside in enumerate(members.values()):
        values["tail"] = np.maximum((low(inside, TAIL_SHARE) or 0) - x, 0) / TAIL_SHARE
        table = {
            f"{name}_{letter}": np.bincount(
                cluster, np.nan_to_num(value * (inside & own)), len(names)
            )
            for name, value in values.items()
            for letter, own in (("a", night == 0), ("b", night > 0))
        }
        used = table["rows_a"] + table["rows_b"] > 0
        tables.append(
            pd.DataFrame({"slice": at, "cluster": names, "example_id": "", **table})[used]
        )
    summed = sum_clusters(pd.concat(tables), faults).to_dict("index")
    sums = {each: SliceSums(summed[at]) for at, each in enumerate(members)}
    busiest = tables[0].sort_values(["rows_a", "cluster"], ascending=[False, True])
    questions = frequent_questions(
        busiest.head(MOST_QUESTIONS).to_dict("records"), sides[WHOLE_RUN], sums[WHOLE_RUN]
    )
    changes = slice_changes(sides, sums)
    return Comparison("new", "old", "f1", None, changes, split_change(changes), questions)
