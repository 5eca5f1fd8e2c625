"""A drop that comes from other traffic: more rows of a kind that always scored lower."""

import numpy as np

from bertscore_udf.causes.residuals import Residuals
from bertscore_udf.causes.result import Cause
from bertscore_udf.stats.significance import ALPHA, Estimate

_BUDGET = 0.1  # of ALPHA
_LEAST_EXPLAINED = 0.4  # the fraction of the drop that the mix must explain


def mix_cause(rows: Residuals, least: float) -> Cause | None:
    change, p_value = _change(rows, rows.score)
    if -change < least or p_value > _BUDGET * ALPHA:
        return None
    usual, causes = rows.mean(rows.score, ~rows.tonight), []
    for attribute in rows.attributes:
        now = attribute.sums(rows.weight * rows.tonight)
        before = attribute.sums(rows.weight * ~rows.tonight)
        above_usual = attribute.sums(rows.weight * ~rows.tonight * (rows.score - usual))
        growth = now / now.sum() - before / before.sum()
        moves = growth * above_usual / np.maximum(before, 1e-12)
        code = int(np.where(growth > 0, moves, np.inf).argmin())
        explained = min(1.0, float(moves.sum() / change))
        _, growth_p_value = _change(rows, -1.0 * (attribute.codes == code))
        has_grown = growth_p_value * len(attribute.values) <= ALPHA
        if explained >= _LEAST_EXPLAINED and moves[code] < 0 and has_grown:
            shares = float(before[code] / before.sum()), float(now[code] / now.sum())
            where, size = {attribute.name: attribute.values[code]}, round(now[code])
            causes.append(
                Cause("mix", where, size, shares[1], *shares, explained, p_value / _BUDGET)
            )
    return max(causes, key=lambda cause: cause.share or 0, default=None)


def _change(rows: Residuals, values: np.ndarray) -> tuple[float, float]:
    """The change in the mean of rows, and the p-value of a fall, clustered by reference."""
    means, influence = [], np.zeros(rows.cluster.max() + 1)
    for sign, side in ((1, rows.tonight), (-1, ~rows.tonight)):
        means.append(rows.mean(values, side))
        weights = rows.weight * side / rows.weight[side].sum()
        influence += sign * np.bincount(rows.cluster, weights * (values - means[-1]))
    effective = 1 / (np.bincount(rows.cluster, rows.weight / rows.weight.sum()) ** 2).sum()
    change, error = means[0] - means[1], float(np.linalg.norm(influence))
    return change, Estimate(change, error, max(1, effective - 1)).p_below_zero
