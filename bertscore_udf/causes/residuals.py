"""Tonight's and the earlier scores, less what their reference and their columns account for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from bertscore_udf.causes.attributes import Attribute

_CHANCE = 0.01  # under this p-value, a column's values are taken to score differently
_SHRINKAGE = 2.0  # references


@dataclass(frozen=True)
class Residuals:
    """Each array has a value for every row with a score."""

    tonight: np.ndarray
    cluster: np.ndarray  # from 0
    score: np.ndarray
    weight: np.ndarray
    attributes: Sequence[Attribute]

    @cached_property
    def unit(self) -> np.ndarray:
        """Weights by which each reference counts once a side, as in the gate's `mean`."""
        side = 2 * self.cluster + self.tonight
        return 1 / np.bincount(side)[side]

    @cached_property
    def shared(self) -> np.ndarray:
        has = [np.bincount(self.cluster, side) > 0 for side in (self.tonight, ~self.tonight)]
        return (has[0] & has[1])[self.cluster]

    @cached_property
    def adjusted(self) -> np.ndarray:
        """The score less each column value's earlier effect, so that a new mix changes nothing."""
        weights = self.unit * ~self.tonight
        rest = self.score - np.average(self.score, weights=weights)
        effects: dict[int, np.ndarray] = {}
        for position, attribute in [*enumerate(self.attributes)] * 2:
            rest = rest + effects.pop(position, 0)
            sizes, sums = attribute.sums(weights), attribute.sums(weights * rest)
            # For independent rows, the sums would vary by this much.
            noise = attribute.sums(weights**2) * np.average(rest**2, weights=weights)
            used = noise > 0
            spread = (sums[used] ** 2 / noise[used]).sum()
            if used.sum() > 1 and special.chdtrc(used.sum() - 1, spread) < _CHANCE:
                effects[position] = (sums / (sizes + _SHRINKAGE))[attribute.codes]
                rest = rest - effects[position]
        return rest - np.average(rest, weights=weights)

    @cached_property
    def centred(self) -> np.ndarray:
        """The adjusted score less its reference's mean over both sides."""
        return self.adjusted - self._cluster_mean(np.ones(len(self.score)))

    @cached_property
    def change(self) -> np.ndarray:
        """For tonight's rows: the score, less what such a row scored before."""
        return self.adjusted - np.where(self.shared, self._cluster_mean(~self.tonight), 0)

    @cached_property
    def precision(self) -> np.ndarray:
        """Weights for `change`, in which a reference that both sides have counts for more."""
        precisions = np.zeros(len(self.score))
        for part in (self.tonight & self.shared, self.tonight & ~self.shared):
            if part.any():
                # The variance of a few rows is unreliable, so it is shrunk to that of all scores.
                count = part.sum()
                variance = (self.change[part].var() * count + 5 * self.score.var()) / (count + 5)
                precisions[part] = self.unit[part] / (variance + 1e-12)
        return precisions

    def mean(self, values: np.ndarray, chosen: np.ndarray) -> float:
        return float(np.average(values[chosen], weights=self.weight[chosen]))

    def _cluster_mean(self, weights: np.ndarray) -> np.ndarray:
        sums = np.bincount(self.cluster, weights * self.adjusted)
        return (sums / np.maximum(np.bincount(self.cluster, weights), 1))[self.cluster]
