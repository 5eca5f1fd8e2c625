"""Which rows a person should read. Only the chosen few reach the driver."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from bertscore_udf.analysis.measures import VALUE
from bertscore_udf.analysis.slicing import slice_keys
from bertscore_udf.engine.batches import NUMBER, TEXT, Batch
from bertscore_udf.engine.dataset import Dataset
from bertscore_udf.metric.claims import UNCHECKED
from bertscore_udf.metric.statuses import OK
from bertscore_udf.signals.catalogue import ROW_FLAGS
from bertscore_udf.signals.correct import UNSURE

Kind = Literal["worst", "regressed", "flagged", "borderline", "random"]

# These say how a row was scored, or how sure the grader is. None is a fault of the answer.
_HARMLESS_FLAGS = {*ROW_FLAGS, UNCHECKED, UNSURE}
_LEAST_FALL = 1e-4


def ranked(scores: Dataset, kind: Kind, threshold: float = 0.0) -> Dataset:
    """The rows that have a value, with a `rank` that is lowest for the first to read."""

    def rank(batch: Batch) -> dict[str, object]:
        values = batch[VALUE]
        ranks = {"flagged": -values, "borderline": (values - threshold).abs()}
        return {"rank": ranks.get(kind, values)}

    rows = scores.filter(is_flagged) if kind == "flagged" else scores
    return rows.filter(lambda batch: batch[VALUE].notna()).with_columns(rank, rank=NUMBER)


def regressed(scores: Dataset, earlier: Dataset) -> Dataset:
    """The rows that fell, with their `change`, which is their `rank` too.

    A row is held against its own earlier score, or else against the mean for its question.
    """

    def of_question(batch: Batch) -> Batch:
        return batch.assign(earlier_rows=batch[VALUE].notna(), earlier_total=batch[VALUE])

    def fallen(batch: Batch) -> Batch:
        usual = batch["earlier_total"] / batch["earlier_rows"]
        change = batch[VALUE] - batch["earlier_value"].fillna(usual)
        return batch.assign(change=change, rank=change)[change < -_LEAST_FALL]

    sums = {"question": TEXT, "earlier_rows": NUMBER, "earlier_total": NUMBER}
    same_row = earlier.select("id", "question", earlier_value=VALUE)
    joined = scores.join(same_row, ["id", "question"], "left")
    joined = joined.join(earlier.map(of_question, sums).sum_by("question"), ["question"])
    return joined.map(fallen, {**scores.types, "change": NUMBER, "rank": NUMBER})


def is_flagged(batch: Batch) -> np.ndarray:
    """For what is in the answer, and not for how the row was scored."""
    has_fault = [not _HARMLESS_FLAGS.issuperset(flags) for flags in batch["flags"]]
    return (batch["status"] == OK).to_numpy() & np.array(has_fault, dtype=bool)


def first_rows(rows: Dataset, count: int, spread_over: Sequence[str] = ()) -> Batch:
    """With slice columns: each slice's first row, then each one's second, and so on."""
    if not spread_over:
        return rows.first(count, ["rank", "id"])
    keyed = rows.with_columns(lambda batch: {"slice": slice_keys(batch, spread_over)}, slice=TEXT)
    return keyed.numbered("turn", ["slice"], ["rank", "id"]).first(count, ["turn", "rank", "id"])
