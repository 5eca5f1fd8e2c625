"""Sums by question for two sides: the current night, and the earlier nights together."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from operator import or_
from typing import NamedTuple

import numpy as np
import pandas as pd

from bertscore_udf.analysis.measures import VALUE
from bertscore_udf.analysis.quantiles import RunSize, weighted_quantiles
from bertscore_udf.analysis.slicing import by_slice, slice_keys
from bertscore_udf.engine.batches import INTEGER, NUMBER, TEXT, Batch, add_totals
from bertscore_udf.engine.dataset import Dataset, union_of
from bertscore_udf.metric.statuses import OK, UNMATCHED
from bertscore_udf.stats.slices import WHOLE_RUN, Dimensions, Slice
from bertscore_udf.stats.sums import BUSIEST_QUESTIONS, SliceSums, slice_sums
from bertscore_udf.stats.terms import SIDES, TAIL_SHARE, sum_questions

_READ = (
    *("id", "question", "status", VALUE, "candidate_tokens"),
    *("weight", "sample_chance", "sample_draw"),
)
_QUESTION_SUMS = ("rows", "scored", "total", "answers", "sum", "squares", "tail")
_ANSWERS = "answers"  # beside the sides: the answered rows of both


class _Totals(NamedTuple):
    counts: pd.DataFrame  # by slice, night and status
    lowest_chances: pd.Series  # by slice and night, in a sample


class _QuestionSummary(NamedTuple):
    terms: pd.DataFrame  # by slice
    busiest: Batch


def sum_nights(
    nights: Sequence[Dataset], dimensions: Dimensions, size: RunSize, named: Collection[str] = ()
) -> dict[Slice, SliceSums]:
    """The first night is the current side. The `named` questions are listed with the busiest."""
    return _sum_sliced([by_slice(night, dimensions, *_READ) for night in nights], size, named)


def sum_against_one_value(
    scores: Dataset, baseline: Slice, others: Sequence[Slice], size: RunSize
) -> dict[Slice, SliceSums]:
    """Each of the other slices is a current side, and the baseline is its earlier side."""
    names, other_keys = baseline.dimension.split(","), [other.key for other in others]
    keyed = scores.with_columns(lambda batch: {"slice": slice_keys(batch, names)}, slice=TEXT)
    keyed = keyed.select("slice", *_READ)

    def under_each_key(batch: Batch) -> Batch:
        return pd.concat([batch.assign(slice=key) for key in other_keys])

    earlier = keyed.where(slice=[baseline.key]).map(under_each_key, keyed.types)
    return _sum_sliced([keyed.where(slice=other_keys), earlier], size, ())


def was_drawn(batch: Batch, chances: pd.Series | np.ndarray) -> pd.Series:
    """False for a row that a sample holds for another reason, such as its status."""
    return ~(batch["sample_draw"] >= chances)


def _sum_sliced(
    nights: Sequence[Dataset], size: RunSize, named: Collection[str]
) -> dict[Slice, SliceSums]:
    numbered = (
        night.with_constant("night", number, INTEGER) for number, night in enumerate(nights)
    )
    rows = union_of(numbered)
    counts, lowest_chances = rows.summarise(_totals, _merge_totals)
    keys = set(counts.index.get_level_values("slice"))
    statuses = sorted(set(counts.index.get_level_values("status")) - {OK, UNMATCHED})

    groups = rows.map(_quantile_groups, {"group": TEXT, VALUE: NUMBER, "weight": NUMBER})
    quantiles = weighted_quantiles(groups, [0.05, TAIL_SHARE], size)

    def quantile(kind: str, key: str, position: int) -> float | None:
        return float(quantiles[kind + key][position]) if kind + key in quantiles else None

    # The tail is how far an answer falls below a bound. Both sides set it, so neither is favoured.
    tail_bounds = {key: quantile(_ANSWERS, key, 1) for key in keys}
    if size.is_sample:
        rows = rows.filter(partial(_in_even_sample, lowest_chances.to_dict()))
    sums = {f"{name}_{side}": NUMBER for name in (*_QUESTION_SUMS, *statuses) for side in SIDES}
    terms = rows.map(
        partial(_row_terms, tail_bounds, statuses), {"slice": TEXT, "question": TEXT, **sums}
    )
    summary = terms.sum_by("slice", "question").summarise(
        partial(_summarise_questions, statuses, named), partial(_merge_questions, named)
    )
    examples = _example_ids(nights[0], summary.busiest["question"].tolist())
    busiest = [
        row | {"example": examples.get(row["question"]), "is_named": row["question"] in named}
        for row in summary.busiest.to_dict("records")
    ]
    counts = counts.round({"rows": 0, "scored": 0}).astype({"rows": int, "scored": int})
    return slice_sums(
        counts.reset_index().itertuples(index=False),
        {key: [quantile(side, key, 0) for side in SIDES] for key in keys},
        summary.terms.to_dict("index"),
        busiest,
        len(nights),
        size.is_sample,
    )


def _totals(batch: Batch) -> _Totals:
    weights = batch["weight"]
    terms = batch[["slice", "night", "status"]].assign(
        rows=weights,
        scored=weights * batch[VALUE].notna(),
        total=weights * batch[VALUE],
        tokens=weights * batch["candidate_tokens"].astype(float),
    )
    sampled = batch[batch["sample_chance"].notna()]
    return _Totals(
        terms.groupby(["slice", "night", "status"]).sum(),
        sampled.groupby(["slice", "night"])["sample_chance"].min(),
    )


def _merge_totals(one: _Totals, other: _Totals) -> _Totals:
    chances = pd.concat([one.lowest_chances, other.lowest_chances])
    return _Totals(add_totals(one.counts, other.counts), chances.groupby(level=[0, 1]).min())


def _quantile_groups(batch: Batch) -> dict[str, np.ndarray]:
    """Each row under its side's name and its slice, and an answered row under `_ANSWERS` too."""
    slices, keys = pd.factorize(batch["slice"])
    names = np.array([[kind + key for key in keys] for kind in (*SIDES, _ANSWERS)], dtype=object)
    is_earlier, is_answer = (batch["night"] > 0).to_numpy(), (batch["status"] == OK).to_numpy()
    both = {name: np.r_[batch[name], batch[name][is_answer]] for name in (VALUE, "weight")}
    return both | {
        "group": np.r_[names[is_earlier.astype(int), slices], names[-1, slices[is_answer]]]
    }


def _in_even_sample(lowest_chances: Mapping[tuple[str, int], float], batch: Batch) -> pd.Series:
    """The rows that would have been drawn at their slice's lowest chance."""
    places = zip(batch["slice"], batch["night"], strict=True)
    return was_drawn(batch, np.array([lowest_chances.get(place, np.nan) for place in places]))


def _row_terms(
    tail_bounds: Mapping[str, float | None], statuses: Sequence[str], batch: Batch
) -> dict[str, object]:
    batch = batch[batch["status"] != UNMATCHED]
    values, status = batch[VALUE].to_numpy(), batch["status"].to_numpy()
    answers = np.where(status == OK, values, np.nan)
    bounds = batch["slice"].map(tail_bounds).to_numpy(float)
    terms = {
        "rows": np.ones(len(batch)),
        "scored": ~np.isnan(values),
        "total": values,
        "answers": ~np.isnan(answers),
        "sum": answers,
        "squares": answers**2,
        "tail": np.maximum(bounds - answers, 0) / TAIL_SHARE,
        **{name: status == name for name in statuses},
    }
    is_current = batch["night"].to_numpy() == 0
    by_side = {
        f"{name}_{side}": np.where(is_on_side, term, 0.0)
        for name, term in terms.items()
        for side, is_on_side in zip(SIDES, (is_current, ~is_current), strict=True)
    }
    return {"slice": batch["slice"], "question": batch["question"], **by_side}


def _summarise_questions(
    statuses: Sequence[str], named: Collection[str], questions: Batch
) -> _QuestionSummary:
    of_whole_run = questions[questions["slice"] == WHOLE_RUN.key]
    return _QuestionSummary(sum_questions(questions, statuses), _busiest(of_whole_run, named))


def _merge_questions(
    named: Collection[str], one: _QuestionSummary, other: _QuestionSummary
) -> _QuestionSummary:
    busiest = _busiest(pd.concat([one.busiest, other.busiest]), named)
    return _QuestionSummary(add_totals(one.terms, other.terms), busiest)


def _busiest(questions: Batch, named: Collection[str]) -> Batch:
    ordered = questions.sort_values(["rows_current", "question"], ascending=[False, True])
    return ordered[ordered["question"].isin(named) | (np.arange(len(ordered)) < BUSIEST_QUESTIONS)]


def _example_ids(night: Dataset, questions: Sequence[str]) -> dict[str, str]:
    """The smallest id of each question."""

    def smallest(batch: Batch) -> set[tuple[str, str]]:
        first = batch.sort_values("id").drop_duplicates("question")
        return set(zip(first["question"], first["id"], strict=True))

    rows = night.select("question", "id").where(question=questions)
    return dict(sorted(rows.summarise(smallest, or_), reverse=True))
