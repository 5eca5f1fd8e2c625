"""Searches values, pairs of values and spans of hours for the group that best explains a drop.

As in Slice Finder, a group must pass a test that is corrected for the number of groups searched.
As in DivExplorer, a pair of values must explain more than either value alone. As in Adtributor,
groups are ranked by how much of the change they explain.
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

# Each kind's part of ALPHA. The rest is for the mix, and a margin for skewed scores.
_BUDGET = {"all": 0.1, "new": 0.1, "value": 0.35, "pair": 0.2, "hours": 0.05}
_CONFIRMED = 0.01  # the p-value that suffices for a slice that the gate has already failed
_MOST_CAUSES = 3
_LEAST_LOSS = 0.15  # a further cause must explain this fraction of the first one's loss
_MOVED = 0.5  # of a group's rows
_SAME_ROWS = 0.8  # two groups count as the same if their Jaccard index reaches this


class SearchResult(NamedTuple):
    causes: list[Cause]
    is_everywhere: bool  # all rows fell, and no group stands out
    groups_searched: int


class _Candidate(NamedTuple):
    gain: float
    p_value: float
    where: Where
    is_new: bool
    inside: np.ndarray


def search(rows: Residuals, least: float, failed: Collection[Where] = ()) -> SearchResult:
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
        if losses[-1] < _LEAST_LOSS * losses[0]:
            break
        cause = _cause(rows, best, drop)
        if not cause.where:
            return SearchResult(causes, True, searched)
        causes.append(cause)
        rest = replace(rest, score=rest.score - drop * inside)  # undo it, to find the next cause
    return SearchResult(causes, False, searched)


def _best_group(
    rows: Residuals, least: float, failed: Collection[Where]
) -> tuple[_Candidate | None, int]:
    deviations = rows.change - np.average(rows.change, weights=rows.precision)
    noise = max(1e-9, ((rows.precision * deviations) ** 2).sum() / rows.precision.sum())
    best, searched = None, 0
    for kind, attributes, rivals in _families(rows):
        group, keys = pd.factorize(_joint_codes(attributes, len(rows.score)))
        tests = compare_groups(rows, group)
        if not (count := int(np.isfinite(tests.p_value).sum())):
            continue
        searched += count
        drops = -tests.total / np.maximum(tests.size, 1e-12)
        # The log-likelihood ratio for "only this group fell", less a penalty for the search.
        gains = drops**2 * tests.size / noise - 2 * log(count * rivals)
        corrected = tests.p_value * count * rivals / _BUDGET[kind]
        if kind == "value":
            gains = np.maximum(gains, _gain_with_others(tests, noise) - 2 * log(rivals))
            is_new = attributes[0].is_new[keys]
            new_count = sum(int(attribute.is_new.sum()) for attribute in rows.attributes)
            as_new = tests.p_value * new_count / _BUDGET["new"]
            corrected = np.where(is_new, np.minimum(corrected, as_new), corrected)
        has_fallen = (tests.p_value <= _CONFIRMED) & (drops >= least) & (drops > 0)
        for number in np.flatnonzero(has_fallen):
            if best is not None and gains[number] <= best.gain:
                continue
            inside = group == number
            codes = [(attribute, attribute.codes[inside.argmax()]) for attribute in attributes]
            where = {attribute.name: attribute.values[code] for attribute, code in codes}
            has_new_value = any(attribute.is_new[code] for attribute, code in codes)
            p_value = float(corrected[number])
            if where and where in failed:
                p_value = min(ALPHA, p_value)
            if p_value <= ALPHA and (kind != "hours" or keys[number]):
                best = _Candidate(gains[number], p_value, where, has_new_value, inside)
    return best, searched


def _families(rows: Residuals) -> Iterator[tuple[str, Sequence[Attribute], int]]:
    """Columns whose groups are tested together, and how many such share the kind's budget."""
    yield "all", (), 1
    for attribute in rows.attributes:
        yield "value", (attribute,), len(rows.attributes)
        if attribute.is_hour:
            yield "hours", (_worst_hours(rows, attribute),), comb(len(attribute.values), 2)
    varied = [attribute for attribute in rows.attributes if np.ptp(attribute.codes[rows.tonight])]
    for pair in combinations(varied, 2):
        yield "pair", pair, comb(len(varied), 2)


def _joint_codes(attributes: Sequence[Attribute], rows: int) -> np.ndarray:
    codes = np.zeros(rows, dtype=np.int64)
    for attribute in attributes:
        codes = codes * len(attribute.values) + attribute.codes
    return codes


def _gain_with_others(tests: GroupTests, noise: float) -> np.ndarray:
    """If several values of a column fell, the worst gets their joint gain, to beat "all rows"."""
    tested = np.flatnonzero(np.isfinite(tests.p_value))
    order = tested[np.argsort(tests.total[tested] / tests.size[tested])]
    totals, sizes = np.cumsum(tests.total[order]), np.cumsum(tests.size[order])
    prices = [2 * log(len(order) * comb(len(order), rank + 1)) for rank in range(len(order))]
    together = np.where(
        sizes <= _SAME_ROWS * tests.size.sum(), totals**2 / sizes / noise - prices, -np.inf
    )
    members = order[: int(together.argmax()) + 1]
    gains = np.full(len(tests.size), -np.inf)
    gains[members[tests.total[members].argmin()]] = together.max()
    return gains


def _worst_hours(rows: Residuals, hours: Attribute) -> Attribute:
    totals = np.cumsum(hours.sums(rows.precision * rows.change))
    sizes = np.cumsum(hours.sums(rows.precision))

    def z_score(span: tuple[int, int]) -> float:
        before, last = span
        return (totals[last] - totals[before]) / (sizes[last] - sizes[before] + 1e-12) ** 0.5

    before, last = min(combinations(range(len(hours.values)), 2), key=z_score)
    inside = (hours.codes > before) & (hours.codes <= last)
    span = f"{hours.values[before + 1]}:00 to {hours.values[last]}:59"
    return Attribute(hours.name, inside.astype(np.int64), [None, span], np.zeros(2, dtype=bool))


def _cause(rows: Residuals, candidate: _Candidate, drop: float) -> Cause:
    inside, weights = candidate.inside & rows.tonight, rows.weight * rows.tonight
    size, names = weights[inside].sum(), [(candidate.where, candidate.is_new)]
    for attribute in rows.attributes:
        both, sizes = attribute.sums(weights * inside), attribute.sums(weights)
        code = int(both.argmax())
        where, is_new = {attribute.name: attribute.values[code]}, bool(attribute.is_new[code])
        has_same_rows = both[code] >= _SAME_ROWS * (size + sizes[code] - both[code])
        is_telling = is_new or (sizes[code] < weights.sum() and candidate.where)
        if has_same_rows and is_telling and where != candidate.where:
            names.append((where, is_new))
    if len(names) == 1 and (candidate.is_new or len(candidate.where) > 1):
        crosses = [cross for cross in _crosses_like(rows, inside) if cross != candidate.where]
        names += [(cross, False) for cross in crosses[:1]]
    (where, is_new), *others = sorted(names, key=lambda name: (not name[1], len(name[0])))
    whole = rows.mean(rows.change, rows.tonight) * weights.sum()
    after = rows.mean(rows.score, inside)
    return Cause(
        "quality",
        where,
        round(size),
        float(size / weights.sum()),
        after - drop,
        after,
        min(1.0, float(drop * size / whole)) if whole < 0 else None,
        candidate.p_value,
        is_new,
        [other for other, _ in others if other and not where.items() < other.items()],
        list(_moves(rows, where)),
    )


def _crosses_like(rows: Residuals, inside: np.ndarray) -> Iterator[Where]:
    """Pairs of values, neither of them new, that have about the same rows."""
    telling = []
    for attribute in rows.attributes:
        code = int(np.bincount(attribute.codes[inside]).argmax())
        is_varied = np.ptp(attribute.codes[rows.tonight])
        if is_varied and not (attribute.is_new[code] or attribute.is_hour):
            telling.append((attribute, code))
    for (first, code), (other, other_code) in combinations(telling, 2):
        in_cross = (first.codes == code) & (other.codes == other_code) & rows.tonight
        in_both, in_either = rows.weight[in_cross & inside], rows.weight[in_cross | inside]
        if in_both.sum() >= _SAME_ROWS * in_either.sum():
            yield {first.name: first.values[code], other.name: other.values[other_code]}


def _moves(rows: Residuals, where: Where) -> Iterator[Move]:
    """Other columns in which most of the group's rows changed value, such as to another model."""
    named = (attribute for attribute in rows.attributes if attribute.name in where)
    inside = np.all([attribute.has(where[attribute.name]) for attribute in named], axis=0)
    for attribute in rows.attributes:
        now = attribute.sums(rows.weight * (inside & rows.tonight))
        before = attribute.sums(rows.weight * (inside & ~rows.tonight))
        if before.sum() and not (attribute.is_hour or attribute.name in where):
            rise, values = now / now.sum() - before / before.sum(), attribute.values
            if rise.max() >= _MOVED:
                yield Move(attribute.name, values[rise.argmin()], values[rise.argmax()])
