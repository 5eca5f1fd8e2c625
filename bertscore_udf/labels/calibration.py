"""Where to draw the line between accepted and rejected rows."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from bertscore_udf.display import Displayed
from bertscore_udf.engine.hashing import xxhash64
from bertscore_udf.errors import InputError
from bertscore_udf.labels.fitting import Agreement
from bertscore_udf.labels.ranking import Ranked
from bertscore_udf.metric.statuses import OK

_FOLDS = 5
_STEPS = 10_000  # a threshold has four decimals
_NEVER = -(10**9)  # the step of an empty answer, which passes no threshold


@dataclass(frozen=True)
class Calibration(Displayed):
    threshold_id: str
    metric: str
    threshold: float
    false_accept_cost: float
    accepted: int
    rejected: int
    auc: dict[str, float]
    # Cross-validated: each row meets a threshold that was chosen without its question.
    false_accept_rate: float  # of the rejected rows
    false_reject_rate: float  # of the accepted rows
    lower_is_better: bool = False
    ranking: list[Ranked] = field(default_factory=list)  # the best first
    advice: str = ""
    fit_id: str | None = None  # with --fit, if one was stored
    fit: list[Agreement] = field(default_factory=list)


def class_sizes(labelled: pd.DataFrame, values: pd.Series) -> tuple[int, int]:
    is_accepted = labelled["accept"][values.notna()]
    accepted, rejected = int(is_accepted.sum()), int((~is_accepted).sum())
    if not (accepted and rejected):
        raise InputError(
            f"Of the rows with a score, {accepted:,} are labelled accept and {rejected:,} reject. "
            "A threshold needs some of each: label more rows."
        )
    return accepted, rejected


def step_counts(labelled: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    """Rows per fold, class and step of the score. A question's rows share a fold."""
    rows = labelled.assign(
        fold=[xxhash64(question) % _FOLDS for question in labelled["question"]],
        step=np.floor(values * _STEPS).where(labelled["status"] == OK, _NEVER),
        rows=labelled["weight"],
    )[values.notna()]
    return rows.groupby(["fold", "accept", "step"], as_index=False)["rows"].sum()


def best_threshold(counts: pd.DataFrame, false_accept_cost: float) -> float:
    return _best_step(counts, false_accept_cost) / _STEPS


def held_out_rates(counts: pd.DataFrame, false_accept_cost: float) -> tuple[float, float]:
    folds = counts["fold"].unique()
    steps = {fold: _best_step(counts[counts["fold"] != fold], false_accept_cost) for fold in folds}
    wrong = counts["rows"] * ((counts["step"] >= counts["fold"].map(steps)) != counts["accept"])
    rates = wrong.groupby(counts["accept"]).sum() / counts.groupby("accept")["rows"].sum()
    return float(rates[False]), float(rates[True])


def _best_step(counts: pd.DataFrame, false_accept_cost: float) -> int:
    counts = counts[counts["step"] != _NEVER]
    if counts.empty:
        return _STEPS + 1
    # The change in total cost when the threshold moves above each step.
    costs = counts["rows"] * np.where(counts["accept"], 1.0, -false_accept_cost)
    by_step = costs.groupby(counts["step"]).sum()
    steps = by_step.index.to_list()
    cut = int(np.argmin([0.0, *by_step.cumsum()]))
    if cut in (0, len(steps)):
        return int(steps[0] if cut == 0 else steps[-1] + 1)
    return int(steps[cut - 1] + steps[cut] + 1) // 2  # midway, so that new rows have a margin
