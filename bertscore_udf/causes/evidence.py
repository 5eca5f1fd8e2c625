"""For groups of sampled rows: typical examples, and what changed in the answers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bertscore_udf.analysis.selection import grades_of, texts_of
from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.causes.answers import answer_changes
from bertscore_udf.causes.examples import counterparts, typical_rows, without_near_copies
from bertscore_udf.causes.result import AnswerChange, Example
from bertscore_udf.metric.statuses import OK
from bertscore_udf.report.content import TEXT_CHARACTERS
from bertscore_udf.store.record import RunRecord
from bertscore_udf.store.schemas import PAIRS, SCORES

_READ_ROWS = 150  # of a side, to tell the answers' wording


class Group(NamedTuple):
    current: pd.DataFrame
    earlier: pd.DataFrame  # the earlier rows that are most like them
    changes: list[AnswerChange]
    examples: list[Example]


def read_groups(
    run: StoredRun,
    others: Sequence[RunRecord],
    rows: pd.DataFrame,
    masks: Sequence[np.ndarray],
    sign: int,
    text: bool,
) -> list[Group]:
    """Reads all their texts at once. `sign` turns the column x back into the measure."""
    runs, earlier = [run.record, *others], rows[rows["night"] > 0]
    sides = [_sides(rows[mask], earlier) for mask in masks]
    typical = [typical_rows(current) for current, _ in sides]
    before = [counterparts(own, earlier) for own in typical]
    samples = [[_some_answers(side) for side in both] for both in sides]
    ids = {
        each
        for own in (*typical, *(side for both in samples for side in both))
        for each in own["id"]
    }
    ids |= {row["id"] for own in before for row in own.values()}
    texts = {}
    if text and run.record.text_kept and ids:
        pairs = run.read(PAIRS, *(each for each in runs if each.text_kept))
        texts = texts_of(pairs, sorted(ids), TEXT_CHARACTERS)
    example_ids = [row_id for group in typical for row_id in group["id"]]
    grades = grades_of(run.read(SCORES), example_ids) if example_ids else {}

    def text_of(row: Any) -> dict[str, Any]:
        return {} if row is None else texts.get((row["run_id"], row["id"]), {})

    def example(row: Any, earlier_row: Any) -> Example:
        own, was = text_of(row), np.nan if earlier_row is None else earlier_row["x"]
        outcome, reason = grades[row["id"]]
        return Example(
            row["id"],
            sign * float(row["x"]) + 0.0,
            None if pd.isna(was) else sign * float(was) + 0.0,
            row["status"],
            own.get("prompt"),
            _reference(own) if own else None,
            (own["candidate"] or "") if own else None,
            text_of(earlier_row).get("candidate"),
            reason if own else None,
            outcome,
        )

    def read(sample: pd.DataFrame) -> list[tuple[str, str]]:
        found = filter(None, map(text_of, sample.to_dict("records")))
        return [(own["candidate"], _reference(own)) for own in found]

    meanings = {name: each.meaning for name, each in run.record.measures.items()}
    return [
        Group(
            *both,
            answer_changes(*both, meanings, (read(sample[0]), read(sample[1]))),
            without_near_copies([example(r, was.get(r["id"])) for r in own.to_dict("records")]),
        )
        for both, own, was, sample in zip(sides, typical, before, samples, strict=True)
    ]


def _sides(group: pd.DataFrame, earlier: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A group that is new is held against the same references, or else against all rows."""
    current, same = group[group["night"] == 0], group[group["night"] > 0]
    choices = same, earlier[earlier["cluster"].isin(current["cluster"])]
    return current, next((own for own in choices if len(own) >= len(current) / 4), earlier)


def _some_answers(rows: pd.DataFrame) -> pd.DataFrame:
    shuffled = rows[rows["status"] == OK].sample(frac=1, random_state=0)
    return shuffled.drop_duplicates("cluster").head(_READ_ROWS)


def _reference(texts: dict[str, Any]) -> str:
    return "\n\n".join(filter(None, texts["references"]))[:TEXT_CHARACTERS]
