"""Tests and intervals from counts, sums and sums of squares."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

from scipy import special

ALPHA = 0.05
_POWER = 0.8


class Sums(NamedTuple):
    n: int
    total: float
    squares: float

    @property
    def mean(self) -> float:
        return self.total / self.n

    @property
    def variance(self) -> float:
        return max(0.0, self.squares - self.total**2 / self.n) / (self.n - 1) if self.n > 1 else 0.0


class Estimate(NamedTuple):
    value: float
    error: float  # the standard error
    freedom: float

    @property
    def interval(self) -> tuple[float, float]:
        reach = self.error * float(special.stdtrit(self.freedom, 1 - ALPHA / 2))
        return self.value - reach, self.value + reach

    @property
    def p_below_zero(self) -> float:
        if self.error == 0:
            return float(self.value >= 0)
        return float(special.stdtr(self.freedom, self.value / self.error))

    @property
    def p_two_sided(self) -> float:
        return min(1.0, 2 * self._replace(value=-abs(self.value)).p_below_zero)

    @property
    def detectable(self) -> float:
        """The drop that one one-sided test would find four times in five."""
        return self.error * float(special.stdtrit(self.freedom, [1 - ALPHA, _POWER]).sum())


def mean_of(sums: Sums) -> Estimate | None:
    return Estimate(sums.mean, sqrt(sums.variance / sums.n), sums.n - 1) if sums.n > 1 else None


def difference(ours: Estimate | None, theirs: Estimate | None) -> Estimate | None:
    """Welch's, for independent samples."""
    if ours is None or theirs is None:
        return None
    variance = ours.error**2 + theirs.error**2
    spread = ours.error**4 / ours.freedom + theirs.error**4 / theirs.freedom
    freedom = variance**2 / spread if spread else ours.freedom + theirs.freedom
    return Estimate(ours.value - theirs.value, sqrt(variance), freedom)


def p_more_events(ours: float, theirs: float, squares: float, our_share: float) -> float:
    """One-sided exact binomial test that our side has more rare faults; McNemar's for pairs.

    A t-test gives too many false alarms on so skewed a measure. Faults that differ in size are
    counted in units of their typical size.
    """
    if ours <= 0:
        return 1.0
    unit = squares / (ours + theirs)
    return float(special.betainc(ours / unit, theirs / unit + 1, our_share))


def holm(p_values: Sequence[float], weights: Sequence[float] | None = None) -> list[float]:
    """Holm's correction. A test's weight is its share of the error budget."""
    weights = weights or [1.0] * len(p_values)
    adjusted, so_far, left = [1.0] * len(p_values), 0.0, sum(weights)
    for at in sorted(range(len(p_values)), key=lambda at: p_values[at] / weights[at]):
        adjusted[at] = so_far = max(so_far, min(1.0, left * p_values[at] / weights[at]))
        left -= weights[at]
    return adjusted
