"""Whether each group of rows scores lower tonight than it did. All groups of a column at once."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

from bertscore_udf.causes.residuals import Residuals

FEWEST_REFERENCES = 10  # that a group needs tonight
_FEWEST_BEFORE = 3  # with fewer, a group is compared with all earlier rows


class GroupTests(NamedTuple):
    """A value for each group."""

    p_value: np.ndarray  # one-sided; NaN for a group that is too small
    total: np.ndarray  # of the changes, by precision
    size: np.ndarray


def compare_groups(rows: Residuals, group: np.ndarray) -> GroupTests:
    """Shared references are compared paired and the others unpaired, with errors by reference."""
    count = int(group.max()) + 1
    cell, keys = pd.factorize(group.astype(np.int64) * len(group) + rows.cluster)
    of_cell = keys // len(group)

    def summed(values: np.ndarray) -> np.ndarray:
        return np.bincount(of_cell, values, count)

    def mean_and_influence(chosen: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, ...]:
        weights, sums = (
            np.bincount(cell, rows.unit * chosen * term, len(keys)) for term in (1, values)
        )
        sizes = np.maximum(summed(weights), 1e-12)
        means = summed(sums) / sizes
        return means, (sums - means[of_cell] * weights) / sizes[of_cell], summed(weights > 0)

    size = np.bincount(group, rows.precision, count)
    difference, influence, floor = np.zeros(count), np.zeros(len(keys)), np.zeros(count)
    references = np.zeros(count)
    for ours, theirs, values in (
        (rows.tonight & rows.shared, ~rows.tonight & rows.shared, rows.centred),
        (rows.tonight & ~rows.shared, ~rows.tonight, rows.adjusted),
    ):
        if not ours.any():
            continue
        part = np.bincount(group, rows.precision * ours, count) / np.maximum(size, 1e-12)
        now, influence_now, clusters = mean_and_influence(ours, values)
        before, influence_before, earlier = mean_and_influence(theirs, values)
        is_known = earlier >= _FEWEST_BEFORE
        usual = np.average(values[theirs], weights=rows.unit[theirs])
        # Against all earlier rows, the error is taken at its worst.
        widened = np.maximum(2**0.5, 1 + np.sqrt(clusters / len(np.unique(rows.cluster[ours]))))
        difference += part * (now - np.where(is_known, before, usual))
        influence += part[of_cell] * np.where(
            is_known[of_cell], influence_now - influence_before, influence_now * widened[of_cell]
        )
        # A small group may show no variance by chance, so its variance has a floor.
        squares = np.bincount(group, rows.unit**2 * ours, count)
        weights = np.maximum(np.bincount(group, rows.unit * ours, count), 1e-12)
        floor += part**2 * values[theirs].var() * squares / weights**2
        references += clusters
    variance = np.maximum(summed(influence**2) * references / np.maximum(references - 1, 1), floor)
    t_statistic = np.where(np.abs(difference) < 1e-6, 0, difference) / np.sqrt(variance + 1e-18)
    p_value = special.stdtr(np.maximum(references - 1, 1), t_statistic)
    total = np.bincount(group, rows.precision * rows.change, count)
    return GroupTests(np.where(references >= FEWEST_REFERENCES, p_value, np.nan), total, size)
