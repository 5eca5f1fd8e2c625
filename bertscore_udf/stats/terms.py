"""From a row for each slice and question to the terms that add up over questions.

A question is `shared` if the current and the earlier side both have it, `new` if only the current
side has, and `gone` if only the earlier side has.
"""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bertscore_udf.metric.statuses import EMPTY_CANDIDATE, UNSCORED

SIDES = ("current", "earlier")
TIE = 1e-5  # scores are exact to this
TAIL_SHARE = 0.1
EMPTY, UNSCORED_ROWS, NO_ANSWER = "empty", "unscored", "no_answer"
FAULTS = {
    EMPTY: (EMPTY_CANDIDATE,),
    UNSCORED_ROWS: UNSCORED,
    NO_ANSWER: (EMPTY_CANDIDATE, *UNSCORED),
    **{status: (status,) for status in UNSCORED},
}
Columns = Mapping[str, np.ndarray]


def faults_among(statuses: Sequence[str]) -> dict[str, list[str]]:
    """Each fault that occurs, with its statuses."""
    found = {name: [s for s in own if s in statuses] for name, own in FAULTS.items()}
    return {name: own for name, own in found.items() if own}


def sum_questions(questions: pd.DataFrame, statuses: Sequence[str]) -> pd.DataFrame:
    """A row of terms for each slice. Those of several batches add up.

    For each side a question has its `rows`; those that are `scored`, with their `total`; its
    `answers`, with the `sum`, `squares` and `tail` of their scores; and its rows of each status.
    The columns are rows_current, rows_earlier and so on.
    """
    now, before = (
        {
            name.removesuffix(f"_{side}"): questions[name].to_numpy(float)
            for name in questions
            if name.endswith(f"_{side}")
        }
        for side in SIDES
    )
    terms = _score_terms(now, before) | _rates("tail", now, before, "answers")
    means = [_ratio(side["total"], side["scored"]) for side in (now, before)]
    step = _step(*means)
    terms |= _moments("scored_step", step) | {"wins": step > 0, "losses": step < 0}
    terms |= _moments("scored_current", means[0]) | _moments("scored_earlier", means[1])
    terms |= {"asked_current": now["rows"] > 0, "asked_earlier": before["rows"] > 0}
    terms |= {"asked_both": now["rows"] * before["rows"] > 0, "rows2": now["rows"] ** 2}
    terms |= {"rows_current": now["rows"], "rows_earlier": before["rows"]}
    for fault, own in faults_among(statuses).items():
        for side in (now, before):
            side[fault] = np.sum([side[status] for status in own], axis=0)
        terms |= _rates(fault, now, before, "rows") | _row_terms(fault, now, before)
    table = pd.DataFrame(np.nan_to_num(np.column_stack(list(terms.values()))), columns=list(terms))
    return table.groupby(questions["slice"].to_numpy()).sum()


def _score_terms(now: Columns, before: Columns) -> dict[str, np.ndarray]:
    """Of answers alone: an empty one is a fault, and its 0 would only add to the variance."""
    n, m = now["answers"], before["answers"]
    current, earlier = _ratio(now["sum"], n), _ratio(before["sum"], m)
    step, shared = _step(current, earlier), n * m > 0
    terms = _moments("step", step)
    for name, rows, means in (
        ("shared_current", n * shared, current),
        ("new", n * ~shared, current),
        ("shared_earlier", m * shared, earlier),
        ("gone", m * ~shared, earlier),
    ):
        terms |= _moments(name, np.where(rows > 0, means, np.nan))
        terms |= {f"{name}_rows": rows, f"{name}_rows2": rows**2, f"{name}_sum": rows * means}
    inverse = np.where(shared, 1 / np.maximum(n, 1) + 1 / np.maximum(m, 1), 0)
    return terms | {
        "weighted_step": n * step,
        "inverse_rows": inverse,
        "weighted_inverse_rows": n**2 * inverse,
        "within": now["squares"] - n * current**2,
        "within_freedom": np.maximum(n - 1, 0),
        "squares_current": now["squares"],
        "squares_earlier": before["squares"],
    }


def _rates(name: str, now: Columns, before: Columns, over: str) -> dict[str, np.ndarray]:
    current, earlier = (_ratio(side[name], side[over]) for side in (now, before))
    step = _step(current, earlier)
    terms = _moments(f"{name}_current", current) | _moments(f"{name}_earlier", earlier)
    return terms | _moments(f"{name}_step", step) | {f"{name}_moved": np.abs(step)}


def _row_terms(fault: str, now: Columns, before: Columns) -> dict[str, np.ndarray]:
    rows, earlier_rows, count, earlier = now["rows"], before["rows"], now[fault], before[fault]
    both, faults, is_new = rows + earlier_rows, count + earlier, earlier_rows == 0
    rate, share = _ratio(earlier, earlier_rows), _ratio(rows, both)
    rise = count - rows * rate
    # As in McNemar's test, a question is evidence only as far as its rows differ.
    events = np.minimum(faults, both - faults) * (rows * earlier_rows > 0)
    expected = events * np.where(2 * faults <= both, share, 1 - share)
    # The chances that one earlier row of a question has the fault, and that two have.
    one = np.where(earlier_rows > 1, rate, 0)
    two = one * _ratio(earlier - 1, earlier_rows - 1)
    terms = {
        "rows_current": count,
        "rows_earlier": earlier,
        "worse": np.maximum(rise, 0),
        "new": count * is_new,
        "better": np.maximum(-rise, 0),
        "new_rows": rows * is_new,
        "events": events,
        "expected": expected,
        "observed": expected + count - faults * share,
        "one": one,
        "two": two,
        "one_mended": one * (rise < 0),
        "two_mended": two * (rise < 0),
        "repeated": earlier_rows > 2,
        "broken": (earlier_rows > 2) & (rate > 0.5),
        "mended": (earlier_rows > 2) & (rate > 0.5) & (2 * count <= rows) & (rows > 0),
    }
    return {f"{fault}_{name}": values for name, values in terms.items()}


def _ratio(total: np.ndarray, count: np.ndarray) -> np.ndarray:
    return np.divide(total, count, out=np.full(len(count), np.nan), where=count > 0)


def _step(current: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    return np.where(np.abs(current - earlier) < TIE, 0.0, current - earlier)


def _moments(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{name}_n": ~np.isnan(values), f"{name}_total": values, f"{name}_squares": values**2}
