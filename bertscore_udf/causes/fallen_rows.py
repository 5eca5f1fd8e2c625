"""The rows whose grade fell most, as `check` lists them."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from bertscore_udf.analysis.measures import VALUE
from bertscore_udf.analysis.selection import regressed
from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.causes.evidence import read_groups
from bertscore_udf.causes.result import AnswerChange, Example
from bertscore_udf.causes.sample import SAMPLED_COLUMNS, sample_rows
from bertscore_udf.config import CORRECT
from bertscore_udf.gate.verdict import Verdict
from bertscore_udf.stats.slices import WHOLE_RUN

MAX_EXAMPLES = 200
_LEAST_FALL = 0.05


class FallenRows(NamedTuple):
    changes: list[AnswerChange]  # in the answers of the first finding's slice
    examples: list[Example]  # those of that slice first
    rows: int  # in all


def fallen_rows(run: StoredRun, verdict: Verdict) -> FallenRows:
    """For a run that is small enough not to be sampled."""
    sides = run.sides(verdict.earlier, CORRECT, *SAMPLED_COLUMNS)
    current, earlier = sides.nights[:2]
    # A row that has lost its answer has fallen too.
    graded = current.with_columns(lambda batch: {VALUE: batch[VALUE].fillna(0)})
    changes = regressed(graded, earlier).collect().set_index("id")["change"]
    changes = changes[changes <= -_LEAST_FALL]

    sizes = [record.stored_rows for record in sides.records]
    rows = sample_rows(sides.nights, sizes, run.record.slice_columns, run.config.timezone)
    where = next(
        (finding.slice for finding in (*verdict.regressions, *verdict.suspects)), WHOLE_RUN
    )
    in_slice = np.ones(len(rows), dtype=bool)
    for column, value in where.parts:
        in_slice &= rows[f"column:{column}"].isin([value]).to_numpy()

    def largest_falls(_: pd.DataFrame) -> pd.DataFrame:
        tonight = rows.assign(is_elsewhere=~in_slice, change=rows["id"].map(changes))[
            rows["night"] == 0
        ]
        fallen = tonight[tonight["change"].notna()]
        return fallen.sort_values(["is_elsewhere", "change"], kind="stable").head(MAX_EXAMPLES)

    (group,) = read_groups(run, sides.records[1:], rows, [in_slice], 1, True, largest_falls)
    return FallenRows(group.changes, group.examples, len(changes))
