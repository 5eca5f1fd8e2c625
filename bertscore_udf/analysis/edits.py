"""Scores against an edited golden answer say nothing of the model, so they are not compared."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from bertscore_udf.engine.batches import BOOLEAN, NUMBER, TEXT, Batch
from bertscore_udf.engine.dataset import Dataset, union_of
from bertscore_udf.metric.statuses import OK

# Of a question's rows. A fault owes nothing to the reference, so then the question stays in.
_MAX_CHANGE_IN_FAULTS = 0.2
_KEYS = {"question": TEXT, "reference_hash": TEXT, "is_current": BOOLEAN}
_COUNTS = {"rows": NUMBER, "answered": NUMBER, "weight": NUMBER}


class _Edits(NamedTuple):
    questions: set[str]  # whose present golden answer no earlier night has
    outdated: set[tuple[str, str]]  # questions, each with a hash that it no longer has
    rows: float  # of the current night, on those questions

    def merged(self, other: "_Edits") -> "_Edits":
        return _Edits(
            self.questions | other.questions, self.outdated | other.outdated, self.rows + other.rows
        )


def without_edited(nights: Sequence[Dataset]) -> tuple[list[Dataset], int]:
    """The first night is the current one. Also returns how many of its rows were set apart."""
    counted = (
        night.map(partial(_counts, number == 0), _KEYS | _COUNTS)
        for number, night in enumerate(nights)
    )
    versions = union_of(counted).sum_by(*_KEYS)
    edits = versions.grouped_by("question").summarise(_find_edits, _Edits.merged)

    def is_up_to_date(batch: Batch) -> np.ndarray:
        pairs = zip(batch["question"], batch["reference_hash"], strict=True)
        return np.array([pair not in edits.outdated for pair in pairs], dtype=bool)

    current = nights[0].filter(lambda batch: ~batch["question"].isin(edits.questions))
    return [current, *(night.filter(is_up_to_date) for night in nights[1:])], round(edits.rows)


def _counts(is_current: bool, batch: Batch) -> Batch:
    return batch.assign(is_current=is_current, rows=1.0, answered=batch["status"] == OK)


def _find_edits(versions: Batch) -> _Edits:
    is_current = versions["is_current"].astype(bool)
    now, before = versions[is_current], versions[~is_current]
    change = _answered(now) - _answered(before)
    steady = set(change.index[change.abs() < _MAX_CHANGE_IN_FAULTS])

    hashes_now, hashes_before = (
        set(side[["question", "reference_hash"]].dropna().itertuples(index=False, name=None))
        for side in (now, before)
    )
    on_both_sides = {pair[0] for pair in hashes_now} & {pair[0] for pair in hashes_before}
    known = {question for question, _ in hashes_now & hashes_before}
    edited = (on_both_sides & steady) - known
    # Once some earlier night has the new answer, only the older nights are left out.
    changed = known | edited
    outdated = {pair for pair in hashes_before - hashes_now if pair[0] in changed}
    return _Edits(edited, outdated, float(now["weight"][now["question"].isin(edited)].sum()))


def _answered(versions: Batch) -> pd.Series:
    counts = versions.groupby("question")[["answered", "rows"]].sum()
    return counts["answered"] / counts["rows"]
