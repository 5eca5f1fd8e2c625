"""People's labels, as words or as grades, joined to the rows that they are of."""

import re
from collections.abc import Iterable

import pandas as pd

from bertscore_udf.engine.batches import BOOLEAN, NUMBER, TEXT, Batch
from bertscore_udf.engine.dataset import Dataset
from bertscore_udf.engine.local import LocalDataset
from bertscore_udf.errors import InputError, listing, warn
from bertscore_udf.labels.sheet_text import as_in_a_sheet, without_added_apostrophe
from bertscore_udf.metric.statuses import SCORED

_ACCEPT = ["accept", "yes", "true", "1", "y", "t", "1.0", "accepted", "acceptable", "ok"]
_ACCEPT += ["good", "pass", "correct", "right"]
_REJECT = ["reject", "no", "false", "0", "n", "f", "0.0", "rejected", "unacceptable", "bad"]
_REJECT += ["fail", "incorrect", "wrong"]
_WORDS = dict.fromkeys(_ACCEPT, 1.0) | dict.fromkeys(_REJECT, 0.0)
_GRADE = re.compile(r"[+-]?\d*[.,]?\d+(e-?\d+)?", re.ASCII)
_SCALES = [(0, 1), (1, 3), (1, 5), (0, 5), (1, 10), (0, 10), (0, 100)]


def label_rows(
    scores: Dataset, labels: Batch, accept_from: float | None = None, guesses_cut: bool = True
) -> Batch:
    """Takes `id` and `label`. Gives the scored rows that have one, with `accept` and `grade`."""
    labels = labels[labels["label"].fillna("").str.strip() != ""]
    if labels.empty:
        raise InputError("No row has a label. Write accept or reject in the label column.")
    grades, accepted = _read_labels(labels["label"], accept_from, guesses_cut)
    ids = [as_in_a_sheet(without_added_apostrophe(row_id or "")) for row_id in labels["id"]]
    given = pd.DataFrame({"sheet_id": ids, "grade": grades, "accept": accepted.astype(float)})
    by_id = given.groupby("sheet_id").agg(
        grade=("grade", "mean"), accept=("accept", "mean"), times=("accept", "size")
    )
    disputed = by_id.index[~by_id["accept"].isin([0, 1])]
    if len(disputed):
        raise InputError(
            f"These ids are labelled both accept and reject: {_examples(disputed)}. "
            "Keep one label each."
        )
    types = {"sheet_id": TEXT, "grade": NUMBER, "accept": BOOLEAN}
    in_sheet = scores.with_columns(
        lambda batch: {"sheet_id": list(map(as_in_a_sheet, batch["id"]))}, sheet_id=TEXT
    )
    joined = in_sheet.join(LocalDataset(by_id.reset_index(), types), ["sheet_id"]).collect()
    scored = joined[joined["status"].isin(SCORED)]
    _name_faults(by_id["times"], set(joined["sheet_id"]), set(scored["sheet_id"]))
    return scored.drop(columns="sheet_id").sort_values("id", ignore_index=True)


def _read_labels(
    labels: pd.Series, accept_from: float | None, guesses_cut: bool
) -> tuple[pd.Series, pd.Series]:
    """Each label's grade from 0 to 1, and whether it accepts the answer."""
    words = labels.str.strip().str.lower()
    said = words.map(_WORDS)
    are_numbers = all(map(_GRADE.fullmatch, words))
    if are_numbers and (said.isna().any() or accept_from is not None):
        numbers = words.str.replace(",", ".").astype(float)
        low, high = numbers.min(), numbers.max()
        low, high = next(
            ((bottom, top) for bottom, top in _SCALES if bottom <= low and high <= top), (low, high)
        )
        grades = (numbers - low) / (high - low or 1)
        if accept_from is not None:
            return grades, numbers >= accept_from
        scale = f"The labels are grades from {low:g} to {high:g}"
        if not guesses_cut:
            raise InputError(f"{scale}. Pass --accept-from with the lowest that is right.")
        warn(f"{scale}. Those above {(low + high) / 2:g} count as accepted: see --accept-from.")
        return grades, grades > 0.5
    if said.isna().any():
        raise InputError(
            f"These labels are neither accept nor reject: {_examples(labels[said.isna()])}. Write "
            f"{listing(_ACCEPT[:4])} or {listing(_REJECT[:4])}, or leave the cell empty."
        )
    return said, said == 1


def _name_faults(times_labelled: pd.Series, in_the_run: set[str], scored: set[str]) -> None:
    unknown = set(times_labelled.index) - in_the_run
    if not scored:
        raise InputError(
            f"No label's id is in the run: {_examples(unknown)}. Check the run and --id-column."
            if unknown
            else f"None of the labelled rows has a score: {_examples(in_the_run)}."
        )
    repeated = scored.intersection(times_labelled.index[times_labelled > 1])
    faults = {
        "are left out, as the run has no such id": unknown,
        "are left out, as their rows have no score": in_the_run - scored,
        "count once, though they are given twice or more": repeated,
    }
    for fault, ids in faults.items():
        if ids:
            warn(f"{len(ids):,} labels {fault}: {_examples(ids)}.")


def _examples(texts: Iterable[str]) -> str:
    return ", ".join(f'"{text}"' for text in sorted({text[:60] for text in texts})[:5])
