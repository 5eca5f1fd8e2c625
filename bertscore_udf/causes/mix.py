"""A drop that comes from other traffic: more rows of a kind that always scored lower."""

import numpy as np

from bertscore_udf.causes.residuals import Residuals
from bertscore_udf.causes.result import Cause
from bertscore_udf.stats.significance import ALPHA, Estimate

_BUDGET = 0.1  # of ALPHA
_LEAST_SHARE = 0.4  # of the drop


def mix_cause(rows: Residuals, least: float) -> Cause | None:
    change, p_value = _change(rows, rows.x)
    if -change < least or p_value > _BUDGET * ALPHA:
        return None
    usual, found = rows.mean(rows.x, ~rows.tonight), []
    for each in rows.attributes:
        now, before, sums = (
            np.bincount(each.codes, rows.weight * own, len(each.values))
            for own in (rows.tonight, ~rows.tonight, ~rows.tonight * (rows.x - usual))
        )
        growth = now / now.sum() - before / before.sum()
        moves = growth * sums / np.maximum(before, 1e-12)
        at = int(np.where(growth > 0, moves, np.inf).argmin())
        share, own_p = moves.sum() / change, _change(rows, -1.0 * (each.codes == at))[1]
        if share >= _LEAST_SHARE and moves[at] < 0 and own_p * len(each.values) <= ALPHA:
            shares = float(before[at] / before.sum()), float(now[at] / now.sum())
            where = {each.name: each.values[at]}
            explained = min(1.0, float(share))
            found.append(
                Cause(
                    "mix", where, round(now[at]), shares[1], *shares, explained, p_value / _BUDGET
                )
            )
    return max(found, key=lambda cause: cause.share or 0, default=None)


def _change(rows: Residuals, values: np.ndarray) -> tuple[float, float]:
    """In the mean of rows, with the p-value of a fall. The error is by reference."""
    means, influence = [], np.zeros(rows.cluster.max() + 1)
    for sign, own in ((1, rows.tonight), (-1, ~rows.tonight)):
        means.append(rows.mean(values, own))
        weights = rows.weight * own / rows.weight[own].sum()
        influence += sign * np.bincount(rows.cluster, weights * (values - means[-1]))
    effective = 1 / (np.bincount(rows.cluster, rows.weight / rows.weight.sum()) ** 2).sum()
    estimate = Estimate(
        means[0] - means[1], float(np.linalg.norm(influence)), max(1, effective - 1)
    )
    return estimate.value, estimate.p_below_zero
