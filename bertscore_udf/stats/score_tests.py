"""Tests for a fall in scores. Together they see every scored row of both sides."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import sqrt
from typing import Any

from bertscore_udf.stats.comparison import Worsening
from bertscore_udf.stats.significance import Estimate, difference, mean_of
from bertscore_udf.stats.sums import TIE, SliceSums

OURS, THEIRS = ("shared_a", "new"), ("shared_b", "gone")
_FEWEST = 10  # clusters or degrees of freedom to estimate a variance from
# One reference's score has heavy tails, and its change from night to night heavier ones still.
_SCORE_FREEDOM, _CHANGE_FREEDOM = 10, 5


@dataclass(frozen=True)
class ScoreTests:
    sums: SliceSums

    def all(self) -> dict[str, Worsening]:
        steps, new = self.sums.of("step"), self.sums.of("new")
        ours, theirs = self.sums.of(*OURS), self.sums.of(*THEIRS)
        peers = self.sums.of(*self._peers)
        found = {}
        if paired := mean_of(steps):
            found["mean"] = _fall(paired, steps.n)
        if unpaired := difference(mean_of(new), mean_of(peers)):
            name = "new" if paired else "mean"
            found[name] = _fall(unpaired, min(new.n, peers.n), new.n / ours.n)
        # Without repeats, and with all references or none shared, this would be a test above again.
        adds_something = self.sums.total("rows", *OURS) > ours.n or (steps.n and new.n)
        if adds_something and min(ours.n, theirs.n) > 1:
            found["traffic"] = _fall(self._at_our_traffic(), min(ours.n, theirs.n))
        return found

    def headline(self) -> Worsening | None:
        """The plain mean of rows, which a change in the mix of questions moves too."""
        clusters = min(self.sums.of(*side).n for side in (OURS, THEIRS))
        if clusters < 2:
            return None
        means, variance = [], 0.0
        for side, (shared, alone) in (("a", OURS), ("b", THEIRS)):
            rows = self.sums.total("rows", shared, alone)
            means.append(self.sums.total("sum", shared, alone) / rows)
            variance += max(0.0, self.sums[f"squares_{side}"] / rows - means[-1] ** 2) / rows
            for name, common in ((shared, self._between_nights), (alone, self._between_references)):
                variance += (
                    common * (self.sums[f"{name}_rows2"] - self.sums[f"{name}_rows"]) / rows**2
                )
        return _fall(Estimate(means[0] - means[1], sqrt(variance), clusters - 1), clusters)

    def one_reference(self, cluster: Mapping[str, Any]) -> Worsening | None:
        n_a, n_b, peers = cluster["n_a"], cluster["n_b"], self.sums.of(*THEIRS)
        if not n_a or peers.n < 2:
            return None
        if n_b:
            before = cluster["sum_b"] / n_b
            variance = self._between_nights + self._within * (1 / n_a + 1 / n_b)
        else:
            before, variance = peers.mean, self._between_references
        freedom = _CHANGE_FREEDOM if n_b else _SCORE_FREEDOM
        estimate = Estimate(cluster["sum_a"] / n_a - before, sqrt(variance), freedom)
        return _fall(estimate, peers.n, n_a / self.sums.total("rows", *OURS))

    def _at_our_traffic(self) -> Estimate:
        """The mean of rows, less what the other side would have scored on the same traffic."""
        sums, rows = self.sums, self.sums.total("rows", *OURS)
        peer_rows, new_rows = sums.total("rows", *self._peers), sums["new_rows"]
        expected = new_rows * sums.total("sum", *self._peers) / peer_rows
        total = sums["weighted_step"] + sums["new_sum"] - expected
        peer_weights = sums.total("rows2", *self._peers) * (new_rows / peer_rows) ** 2
        variance = (
            self._between_nights * sums["shared_a_rows2"]
            + self._within * sums["weighted_inverse_rows"]
            + (self._between_references + sums.of(*OURS).variance)
            / 2
            * (sums["new_rows2"] + peer_weights)
        )
        effective_clusters = rows**2 / sums.total("rows2", *OURS)
        freedom = min(sums.of(*OURS).n - 1, max(_CHANGE_FREEDOM, effective_clusters))
        return Estimate(total / rows, sqrt(variance) / rows, freedom)

    @cached_property
    def _peers(self) -> tuple[str, ...]:
        """What new references are held against: those that have gone are the most like them."""
        return ("gone",) if self.sums["gone_n"] >= max(_FEWEST, self.sums["new_n"] / 2) else THEIRS

    @cached_property
    def _within(self) -> float:
        """The variance among one night's rows of one reference."""
        freedom = self.sums["within_freedom"]
        return max(0.0, self.sums["within"]) / freedom if freedom >= _FEWEST else 0.0

    @cached_property
    def _between_nights(self) -> float:
        """The variance of a reference's change that more rows would not average away."""
        steps = self.sums.of("step")
        if steps.n < _FEWEST:
            return 2 * self._between_references
        return max(0.0, steps.variance - self._within * self.sums["inverse_rows"] / steps.n)

    @cached_property
    def _between_references(self) -> float:
        return self.sums.of(*THEIRS).variance


def _fall(estimate: Estimate, clusters: int, share: float = 1.0) -> Worsening:
    estimate = estimate._replace(value=0.0) if abs(estimate.value) < TIE / 10 else estimate
    return Worsening(-estimate.value, estimate.p_below_zero, clusters, share)
