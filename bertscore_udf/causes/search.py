"""Searches values, pairs of values and spans of hours for the group that best explains a drop.

As in Slice Finder, a group must pass a test that allows for the search. As in DivExplorer, a second
condition must earn its place. As in Adtributor, a group is judged by its share of the change.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from math import comb, log
from typing import NamedTuple

import numpy as np
import pandas as pd

from bertscore_udf.causes.attributes import Attribute
from bertscore_udf.causes.group_tests import GroupTests, compare_groups
from bertscore_udf.causes.residuals import Residuals
from bertscore_udf.causes.result import Cause, Move, Where
from bertscore_udf.stats.significance import ALPHA

# Each kind's share of ALPHA. The rest is for the mix, and a margin for skewed scores.
_BUDGET = {"all": 0.1, "new": 0.1, "value": 0.35, "pair": 0.2, "hours": 0.05}
_CONFIRMED = 0.01  # the gate has corrected for its slices already
_MOST_CAUSES = 3
_LEAST_SHARE = 0.15  # of the first cause's drop, for a further one
_MOVED = 0.5  # of a group's rows
_SAME_ROWS = 0.8  # of the rows in either group are in both


class Found(NamedTuple):
    causes: list[Cause]
    is_everywhere: bool  # all rows fell, and no group stands out
    groups_searched: int


class _Candidate(NamedTuple):
    gain: float
    p_value: float
    where: Where
    inside: np.ndarray


def search(rows: Residuals, least: float, failed: Collection[Where] = ()) -> Found:
    """`least` is the smallest drop that counts. `failed` are the slices that the gate failed."""
    causes: list[Cause] = []
    rest, searched, losses = rows, 0, []
    while len(causes) < _MOST_CAUSES:
        best, count = _best_group(rest, least, failed)
        searched = searched or count
        if best is None:
            break
        inside = best.inside & rows.tonight
        drop = rest.mean(rest.change, inside)
        losses.append(-drop * rows.weight[inside].sum())
        if losses[-1] < _LEAST_SHARE * losses[0]:
            break
        cause = _cause(rows, best, drop)
        if not cause.where:
            return Found(causes, True, searched)
        causes.append(cause)
        rest = replace(rest, x=rest.x - drop * inside)  # mended, so that the next can show
    return Found(causes, False, searched)


def _best_group(
    rows: Residuals, least: float, failed: Collection[Where]
) -> tuple[_Candidate | None, int]:
    deviations = rows.change - np.average(rows.change, weights=rows.precision)
    noise = max(1e-9, ((rows.precision * deviations) ** 2).sum() / rows.precision.sum())
    best, searched = None, 0
    for kind, attributes, rivals in _families(rows):
        group, keys = pd.factorize(_joint_codes(attributes, len(rows.x)))
        tests = compare_groups(rows, group)
        if not (count := int(np.isfinite(tests.p_value).sum())):
            continue
        searched += count
        drops = -tests.total / np.maximum(tests.size, 1e-12)
        # The log-likelihood ratio for "only this group fell", less the price of having looked.
        gains = drops**2 * tests.size / noise - 2 * log(count * rivals)
        corrected = tests.p_value * count * rivals / _BUDGET[kind]
        if kind == "value":
            gains = np.maximum(gains, _gain_with_others(tests, noise) - 2 * log(rivals))
            is_new = attributes[0].is_new[keys]
            new_count = sum(int(each.is_new.sum()) for each in rows.attributes)
            corrected[is_new] = np.minimum(corrected, tests.p_value * new_count / _BUDGET["new"])[
                is_new
            ]
        for at in np.flatnonzero((tests.p_value <= _CONFIRMED) & (drops >= least) & (drops > 0)):
            if best is not None and gains[at] <= best.gain:
                continue
            inside = group == at
            row = int(inside.argmax())
            where = {each.name: each.values[each.codes[row]] for each in attributes}
            p_value = min(ALPHA, corrected[at]) if where and where in failed else corrected[at]
            if p_value <= ALPHA and (kind != "hours" or keys[at]):
                best = _Candidate(gains[at], float(p_value), where, inside)
    return best, searched


def _families(rows: Residuals) -> Iterator[tuple[str, Sequence[Attribute], int]]:
    """Columns whose groups are tested together, and how many such share the kind's budget."""
    yield "all", (), 1
    for each in rows.attributes:
        yield "value", (each,), len(rows.attributes)
        if each.is_hour:
            yield "hours", (_worst_hours(rows, each),), comb(len(each.values), 2)
    varied = [each for each in rows.attributes if np.ptp(each.codes[rows.tonight])]
    for pair in combinations(varied, 2):
        yield "pair", pair, comb(len(varied), 2)


def _joint_codes(attributes: Sequence[Attribute], rows: int) -> np.ndarray:
    codes = np.zeros(rows, dtype=np.int64)
    for each in attributes:
        codes = codes * len(each.values) + each.codes
    return codes


def _gain_with_others(tests: GroupTests, noise: float) -> np.ndarray:
    """Where several values of a column fell, the worst stands for them, to outweigh "all rows"."""
    tested = np.flatnonzero(np.isfinite(tests.p_value))
    order = tested[np.argsort(tests.total[tested] / tests.size[tested])]
    totals, sizes = np.cumsum(tests.total[order]), np.cumsum(tests.size[order])
    prices = [2 * log(len(order) * comb(len(order), k + 1)) for k in range(len(order))]
    together = np.where(
        sizes <= _SAME_ROWS * tests.size.sum(), totals**2 / sizes / noise - prices, -np.inf
    )
    members = order[: int(together.argmax()) + 1]
    gains = np.full(len(tests.size), -np.inf)
    gains[members[tests.total[members].argmin()]] = together.max()
    return gains


def _worst_hours(rows: Residuals, hours: Attribute) -> Attribute:
    totals, sizes = (
        np.cumsum(np.bincount(hours.codes, own, len(hours.values)))
        for own in (rows.precision * rows.change, rows.precision)
    )
    before, last = min(
        combinations(range(len(hours.values)), 2),
        key=lambda span: (
            (totals[span[1]] - totals[span[0]]) / (sizes[span[1]] - sizes[span[0]] + 1e-12) ** 0.5
        ),
    )
    inside = (hours.codes > before) & (hours.codes <= last)
    span = f"{hours.values[before + 1]}:00 to {hours.values[last]}:59"
    return Attribute(hours.name, inside.astype(np.int64), [None, span], np.zeros(2, dtype=bool))


def _cause(rows: Residuals, found: _Candidate, drop: float) -> Cause:
    inside, weights = found.inside & rows.tonight, rows.weight * rows.tonight
    size, names = weights[inside].sum(), [(found.where, _is_new(rows, found.where))]
    for each in rows.attributes:
        both, own = (np.bincount(each.codes, weights * chosen) for chosen in (inside, True))
        at = int(both.argmax())
        where = {each.name: each.values[at]}
        is_telling = each.is_new[at] or (own[at] < weights.sum() and found.where)
        if (
            both[at] >= _SAME_ROWS * (size + own[at] - both[at])
            and is_telling
            and where != found.where
        ):
            names.append((where, bool(each.is_new[at])))
    if len(names) == 1 and (names[0][1] or len(found.where) > 1):
        names += [(each, False) for each in _crosses_like(rows, inside) if each != found.where][:1]
    (where, is_new), *others = sorted(names, key=lambda name: (not name[1], len(name[0])))
    whole = rows.mean(rows.change, rows.tonight) * weights.sum()
    after = rows.mean(rows.x, inside)
    return Cause(
        "quality",
        where,
        round(size),
        float(size / weights.sum()),
        after - drop,
        after,
        min(1.0, float(drop * size / whole)) if whole < 0 else None,
        found.p_value,
        is_new,
        [other for other, _ in others if other and not where.items() < other.items()],
        [move for move in _moves(rows, _having(rows, where, found)) if move.column not in where],
    )


def _crosses_like(rows: Residuals, inside: np.ndarray) -> Iterator[Where]:
    """Pairs of values, neither of them new, that have about the same rows."""
    usual = [(each, int(np.bincount(each.codes[inside]).argmax())) for each in rows.attributes]
    telling = [
        (each, at)
        for each, at in usual
        if not (each.is_new[at] or each.is_hour) and np.ptp(each.codes[rows.tonight])
    ]
    for (one, at), (other, its) in combinations(telling, 2):
        own = (one.codes == at) & (other.codes == its) & rows.tonight
        if rows.weight[own & inside].sum() >= _SAME_ROWS * rows.weight[own | inside].sum():
            yield {one.name: one.values[at], other.name: other.values[its]}


def _having(rows: Residuals, where: Where, found: _Candidate) -> np.ndarray:
    """The rows of both sides, by the name that the group was given."""
    own = [each for each in rows.attributes if where != found.where and each.name in where]
    has = (each.codes == each.values.index(where[each.name]) for each in own)
    return np.all(list(has), axis=0) if own else found.inside


def _moves(rows: Residuals, inside: np.ndarray) -> Iterator[Move]:
    """Such as the model that the group's own rows went over to, whatever other rows did."""
    for each in (each for each in rows.attributes if not each.is_hour):
        now, before = (
            np.bincount(each.codes, rows.weight * (inside & side), len(each.values))
            for side in (rows.tonight, ~rows.tonight)
        )
        if before.sum() and (rise := now / now.sum() - before / before.sum()).max() >= _MOVED:
            yield Move(each.name, each.values[rise.argmin()], each.values[rise.argmax()])


def _is_new(rows: Residuals, where: Where) -> bool:
    return any(
        each.name in where and each.values[at] == where[each.name]
        for each in rows.attributes
        for at in np.flatnonzero(each.is_new)
    )
