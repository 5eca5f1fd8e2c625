"""How well each metric tells accepted rows from rejected ones, and which to gate on."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt

import pandas as pd
from scipy.special import expit, logit

from bertscore_udf.analysis.measures import oriented_values
from bertscore_udf.config import CORRECT
from bertscore_udf.metric.columns import MEASURES
from bertscore_udf.signals.base import Measure

_Z = 1.96
_LEAST_ROWS = 0.5  # of the labelled rows that a metric must have a value for, to be advised


@dataclass(frozen=True)
class Ranked:
    name: str
    auc: float  # the chance that an accepted row does better than a rejected one; a tie is half
    interval: tuple[float, float]
    rows: int


def rank_by_auc(labelled: pd.DataFrame, measures: Sequence[Measure]) -> list[Ranked]:
    """The best first. A measure that has values for only one class is left out."""
    ranked = (
        _ranked(measure.name, labelled, oriented_values(labelled, measure)) for measure in measures
    )
    return sorted(filter(None, ranked), key=lambda metric: -metric.auc)


def _ranked(name: str, labelled: pd.DataFrame, values: pd.Series) -> Ranked | None:
    """DeLong's interval, with a question's rows as one cluster (Obuchowski, 1997)."""
    rows, values = labelled[values.notna()], values.dropna()
    smaller_class = min(rows["accept"].sum(), (~rows["accept"]).sum())
    if not smaller_class:
        return None
    good, bad = (rows["weight"] * (rows["accept"] == is_accepted) for is_accepted in (True, False))
    good, bad = good / good.sum(), bad / bad.sum()

    def share_below(weights: pd.Series) -> pd.Series:
        by_value = weights.groupby(values).sum()
        return values.map(by_value.cumsum() - by_value / 2)  # a tie counts half

    wins, losses = good * share_below(bad), bad * (1 - share_below(good))
    auc = float(wins.sum())
    influence = (wins + losses - (good + bad) * auc).groupby(rows["question"]).sum()
    interval = _interval(auc, float((influence**2).sum()), len(influence), int(smaller_class))
    return Ranked(name, round(auc, 12), interval, len(rows))


def _interval(auc: float, squared: float, clusters: int, fewest: float) -> tuple[float, float]:
    if clusters < 2:
        return 0.0, 1.0
    if not 1e-9 < auc < 1 - 1e-9:  # the classes do not overlap, so no spread can be seen
        reach = 1 - 0.05 ** (1 / min(fewest, clusters))
        return max(0.0, auc - reach), min(1.0, auc + reach)
    reach = _Z * sqrt(squared * clusters / (clusters - 1)) / (auc * (1 - auc))
    return float(expit(logit(auc) - reach)), float(expit(logit(auc) + reach))


def advise(ranking: Sequence[Ranked], own_signals: Sequence[str]) -> tuple[str | None, str]:
    """The metric, and the advice in words."""
    labelled_rows = max((metric.rows for metric in ranking), default=0)
    usable = [metric for metric in ranking if metric.rows >= _LEAST_ROWS * labelled_rows]
    useful = [metric for metric in usable if metric.interval[0] > 0.5]
    backwards = "".join(
        f" {metric.name} runs the other way: check --lower-is-better."
        for metric in ranking
        if metric.name in own_signals and metric.interval[1] < 0.5
    )
    if not useful:
        return None, f"No metric is clearly better than chance here. Label more rows.{backwards}"
    best, others = useful[0], useful[1:]
    deciding = (*MEASURES, CORRECT)
    flags = f"--metric {best.name}" if best.name in deciding else f"--watch {best.name}"
    score = next((metric.name for metric in others if metric.name in deciding), None)
    if best.name not in deciding and score:
        flags = f"--metric {score} {flags}"
    close = [metric.name for metric in others if metric.auc >= best.interval[0]]
    doubt = f" These labels do not set it apart from {', '.join(close)}." if close else ""
    return best.name, f"Gate on {best.name}: bertscore gate RUN {flags}.{doubt}{backwards}"
