"""Tests and intervals from counts, sums and sums of squares."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

from scipy import special

ALPHA = 0.05
_POWER = 0.8


class Moments(NamedTuple):
    n: int = 0
    total: float = 0.0
    squares: float = 0.0

    @property
    def mean(self) -> float:
        return self.total / self.n

    @property
    def variance(self) -> float:
        return max(0.0, self.squares - self.total**2 / self.n) / (self.n - 1) if self.n > 1 else 0.0


class Estimate(NamedTuple):
    value: float
    error: float  # the standard error
    degrees_of_freedom: float

    @property
    def interval(self) -> tuple[float, float]:
        margin = self.error * float(special.stdtrit(self.degrees_of_freedom, 1 - ALPHA / 2))
        return self.value - margin, self.value + margin

    @property
    def p_below_zero(self) -> float:
        if self.error == 0:
            return float(self.value >= 0)
        return float(special.stdtr(self.degrees_of_freedom, self.value / self.error))

    @property
    def p_two_sided(self) -> float:
        return min(1.0, 2 * self._replace(value=-abs(self.value)).p_below_zero)

    @property
    def detectable(self) -> float:
        """The drop that a single one-sided test would find with a power of 80%."""
        critical_values = special.stdtrit(self.degrees_of_freedom, [1 - ALPHA, _POWER])
        return self.error * float(critical_values.sum())


class Result(NamedTuple):
    """What a test for a worsening finds."""

    effect: float
    p_value: float  # one-sided
    questions: int
    share: float = 1.0  # of the slice's rows, where the effect is on only some of them
    question: str | None = None  # where the effect is on one question


def mean_of(moments: Moments) -> Estimate | None:
    if moments.n < 2:
        return None
    return Estimate(moments.mean, sqrt(moments.variance / moments.n), moments.n - 1)


def difference(current: Estimate | None, earlier: Estimate | None) -> Estimate | None:
    """Welch's test, for independent samples."""
    if current is None or earlier is None:
        return None
    sides = current, earlier
    variance = sum(side.error**2 for side in sides)
    spread = sum(side.error**4 / side.degrees_of_freedom for side in sides)
    freedom = variance**2 / spread if spread else sum(side.degrees_of_freedom for side in sides)
    return Estimate(current.value - earlier.value, sqrt(variance), freedom)


def p_more_events(current: float, earlier: float, squares: float, chance: float) -> float:
    """One-sided exact binomial test for more rare faults; McNemar's for pairs.

    `chance` is the probability that an event falls on the current side if nothing has changed.
    Faults that differ in size are counted in units of their typical size. A t-test would give too
    many false alarms on so skewed a measure.
    """
    if current <= 0:
        return 1.0
    unit = squares / (current + earlier)
    return float(special.betainc(current / unit, earlier / unit + 1, chance))


def holm(p_values: Sequence[float]) -> list[float]:
    adjusted, highest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, min(1.0, (len(p_values) - rank) * p_values[index]))
        adjusted[index] = highest
    return adjusted
