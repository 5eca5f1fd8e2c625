"""From a row for each slice and reference to the sums that the tests need. Plain pandas.

Side a is the run being judged, and side b what it is compared with. A reference is `shared` if both
have it, `new` if only a has, and `gone` if only b has. Every result adds up over batches.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bertscore_udf.stats.significance import Sums

TIE = 1e-5  # scores are exact to this
TAIL, EMPTY, UNSCORED_ROWS = "tail", "empty", "unscored"
WHOLE_NIGHT = "whole_"  # leads the name of a fault's count on all rows of a sampled run
REPEATED = 3  # rows


def sum_clusters(clusters: pd.DataFrame, faults: Sequence[str]) -> pd.DataFrame:
    """A row for each slice.

    For each side a cluster has `rows`, `n` with a score, their `sum`, `squares` and `tail`, and a
    count for each fault, as the columns rows_a, rows_b and so on.
    """
    column = {
        name: clusters[name].to_numpy(float) for name in clusters if name[-2:] in ("_a", "_b")
    }
    terms = _score_terms(column) | _failure_terms(column)
    for fault, over in [(TAIL, "n"), *((fault, "rows") for fault in faults)]:
        ours, theirs = (_mean(column[f"{fault}_{side}"], column[f"{over}_{side}"]) for side in "ab")
        step = _step(ours, theirs)
        terms |= _sums(f"{fault}_a", ours) | _sums(f"{fault}_b", theirs) | _sums(f"{fault}_d", step)
        terms[f"{fault}_moved"] = np.abs(step)
    for name in (name for name in column if name.startswith(WHOLE_NIGHT)):
        terms |= _sums(name, column[name])
    table = pd.DataFrame(np.nan_to_num(np.column_stack(list(terms.values()))), columns=list(terms))
    return table.groupby(clusters["slice"].to_numpy()).sum()


def _score_terms(column: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    n_a, n_b = column["n_a"], column["n_b"]
    ours, theirs = _mean(column["sum_a"], n_a), _mean(column["sum_b"], n_b)
    step = _step(ours, theirs)
    shared, new, gone = (n_a > 0) & (n_b > 0), (n_a > 0) & (n_b == 0), (n_a == 0) & (n_b > 0)
    terms = _sums("step", step) | {"wins": step > 0, "losses": step < 0}
    for name, chosen, means, side in (
        ("shared_a", shared, ours, "a"),
        ("new", new, ours, "a"),
        ("shared_b", shared, theirs, "b"),
        ("gone", gone, theirs, "b"),
    ):
        rows = column[f"n_{side}"] * chosen
        terms |= _sums(name, np.where(chosen, means, np.nan))
        terms |= {f"{name}_rows": rows, f"{name}_rows2": rows**2, f"{name}_sum": rows * means}
    inverse = np.where(shared, 1 / np.maximum(n_a, 1) + 1 / np.maximum(n_b, 1), 0)
    return terms | {
        "weighted_step": n_a * step,
        "inverse_rows": inverse,
        "weighted_inverse_rows": n_a**2 * inverse,
        "within": column["squares_a"] - n_a * ours**2,
        "within_freedom": np.maximum(n_a - 1, 0),
        "squares_a": column["squares_a"],
        "squares_b": column["squares_b"],
    }


def _failure_terms(column: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """How usual it is that most rows of one reference fail together."""
    failed = {
        side: _mean(
            column[f"{EMPTY}_{side}"] + column[f"{UNSCORED_ROWS}_{side}"], column[f"rows_{side}"]
        )
        for side in "ab"
    }
    repeated = column["rows_b"] >= REPEATED
    broken = repeated & (failed["b"] > 0.5)
    return {"repeated": repeated, "broken": broken, "mended": broken & (failed["a"] <= 0.5)}


def _mean(total: np.ndarray, count: np.ndarray) -> np.ndarray:
    return np.divide(total, count, out=np.full(len(count), np.nan), where=count > 0)


def _step(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    return np.where(np.abs(ours - theirs) < TIE, 0.0, ours - theirs)


def _sums(name: str, values: np.ndarray) -> dict[str, np.ndarray]:
    return {f"{name}_n": ~np.isnan(values), f"{name}_total": values, f"{name}_squares": values**2}


@dataclass(frozen=True)
class SliceSums:
    """One slice's row of `sum_clusters`."""

    values: Mapping[str, float]

    def __getitem__(self, name: str) -> float:
        return self.values.get(name, 0.0)

    @property
    def is_sample(self) -> bool:
        return f"{WHOLE_NIGHT}{EMPTY}_a_n" in self.values

    def of(self, *names: str) -> Sums:
        n, total, squares = (sum(self[f"{name}_{k}"] for name in names) for k in Sums._fields)
        return Sums(round(n), total, squares)

    def total(self, suffix: str, *names: str) -> float:
        return sum(self[f"{name}_{suffix}"] for name in names)
