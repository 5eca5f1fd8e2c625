"""Sums by question for rows that fit in memory. `aggregates.sums` makes the same with Spark."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from bertscore_udf.metric.statuses import OK, UNMATCHED
from bertscore_udf.stats.slices import WHOLE_RUN, Slice
from bertscore_udf.stats.sums import BUSIEST_QUESTIONS, SliceSums, slice_sums
from bertscore_udf.stats.terms import SIDES, TAIL_SHARE, sum_questions


def sum_rows(
    rows: pd.DataFrame, nights: int, named: Collection[str] = ()
) -> dict[Slice, SliceSums]:
    """Takes a row for each slice that it is in: `slice`, `night`, `question`, `id`, `status`,
    `x` and `candidate_tokens`.

    The `named` questions are listed with the busiest ones.
    """
    rows = rows.astype({"x": float})
    groups = rows.groupby(["slice", "night", "status"]).agg(
        {"x": ["size", "count", "sum"], "candidate_tokens": "sum"}
    )
    counts = groups.reset_index().itertuples(index=False)
    lows = rows.groupby(["slice", rows["night"] > 0])["x"].quantile(0.05).dropna().to_dict()
    p05 = {key: (lows.get((key, False)), lows.get((key, True))) for key in groups.index.levels[0]}

    rows = rows[rows["status"] != UNMATCHED]
    statuses = sorted(set(rows["status"].unique()) - {OK})
    questions = _by_question(rows, statuses)
    whole = questions[questions["slice"] == WHOLE_RUN.key]
    whole = whole.sort_values(["rows_current", "question"], ascending=[False, True])
    chosen = whole[whole["question"].isin(named) | (np.arange(len(whole)) < BUSIEST_QUESTIONS)]
    own = rows[(rows["night"] == 0) & rows["question"].isin(chosen["question"])]
    examples = own.sort_values("id").drop_duplicates("question").set_index("question")["id"]
    chosen = chosen.assign(example=chosen["question"].map(examples))
    busiest = chosen.assign(is_named=chosen["question"].isin(named)).to_dict("records")
    terms = sum_questions(questions, statuses).to_dict("index")
    return slice_sums(counts, p05, terms, busiest, nights)


def _by_question(rows: pd.DataFrame, statuses: list[str]) -> pd.DataFrame:
    x, status, is_earlier = (rows[name].to_numpy() for name in ("x", "status", "night"))
    answer = pd.Series(np.where(status == OK, x, np.nan))
    slices, keys = pd.factorize(rows["slice"])
    questions, names = pd.factorize(rows["question"])
    pairs, group = np.unique(slices * len(names) + questions, return_inverse=True)
    # The tail is how far an answer falls below a bound. Both sides set it, so neither is favoured.
    bound = answer.groupby(slices).quantile(TAIL_SHARE).to_numpy()[slices]
    values = {
        "rows": np.ones(len(x)),
        "scored": ~np.isnan(x),
        "total": x,
        "answers": answer.notna(),
        "sum": answer,
        "squares": answer**2,
        "tail": np.maximum(bound - answer, 0) / TAIL_SHARE,
        **{name: status == name for name in statuses},
    }
    table = {"slice": keys[pairs // len(names)], "question": names[pairs % len(names)]}
    places = 2 * group + (is_earlier > 0)
    for name, value in values.items():
        sums = np.bincount(places, np.nan_to_num(np.asarray(value, float)), 2 * len(pairs))
        table |= {f"{name}_{side}": sums[at::2] for at, side in enumerate(SIDES)}
    return pd.DataFrame(table)
