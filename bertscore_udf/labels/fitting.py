"""Fits `correct` to a team's labels, and keeps the fit only where it is clearly better."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bertscore_udf.grader.logistic import fit_weights, probability
from bertscore_udf.grader.team_fit import TeamFit

_FOLDS = 5
FEWEST_LABELS, _FOR_ITS_OWN = 50, 100  # of a language: to judge a fit, and to have its own
_LEAST_GAIN, _RESAMPLES, _DOUBT = 0.01, 200, 0.05


@dataclass(frozen=True)
class Agreement:
    language: str
    labels: int
    measure: str  # AUC, or for grades Spearman's correlation
    built_in: float | None
    fitted: float | None  # each row by a fit that never saw its question
    is_used: bool


def fit_correct(rows: pd.DataFrame) -> tuple[TeamFit | None, list[Agreement]]:
    """Takes `language`, `question`, `weight`, `grade` from 0 to 1, `built_in` and `evidence`."""
    rows = rows.reset_index(drop=True)
    rows["fold"] = pd.factorize(rows["question"], sort=True)[0] % _FOLDS
    is_graded = not rows["grade"].isin([0, 1]).all()
    name, weights, found = "Spearman" if is_graded else "AUC", {}, []
    for language, own in rows.groupby("language"):
        built_in = fitted = None
        # A fit moves only the rows that have evidence. It is judged on all rows.
        source = (own if len(own) >= _FOR_ITS_OWN else rows).dropna(subset="evidence")
        if (
            len(own) >= FEWEST_LABELS
            and own["grade"].nunique() > 1
            and source["fold"].nunique() > 1
        ):
            scores = own["built_in"].to_numpy(float), _held_out(source, own)
            built_in, fitted = (_agreement(own, each, is_graded) for each in scores)
            if fitted - built_in >= _LEAST_GAIN and _is_clear(own, scores, is_graded):
                weights[str(language)] = _weights(source)
        found.append(
            Agreement(str(language), len(own), name, built_in, fitted, language in weights)
        )
    return TeamFit(weights) if weights else None, found


def _weights(rows: pd.DataFrame) -> list[float]:
    evidence = np.array(rows["evidence"].tolist())
    return fit_weights(evidence, rows["grade"].to_numpy(float), rows["weight"].to_numpy(float))


def _held_out(source: pd.DataFrame, rows: pd.DataFrame) -> np.ndarray:
    weights = {fold: _weights(source[source["fold"] != fold]) for fold in rows["fold"].unique()}
    values = rows[["fold", "evidence", "built_in"]].itertuples(index=False)
    return np.array(
        [
            built_in if evidence is None else probability(weights[fold], evidence)
            for fold, evidence, built_in in values
        ]
    )


def _agreement(
    rows: pd.DataFrame, scores: np.ndarray, is_graded: bool, times: np.ndarray | int = 1
) -> float:
    weight, grade = rows["weight"].to_numpy() * times, rows["grade"].to_numpy(float)

    def ranks(values: np.ndarray) -> np.ndarray:
        codes = np.unique(values, return_inverse=True)[1]
        ties = np.bincount(codes, weight) / weight.sum()
        return np.asarray((ties.cumsum() - ties / 2)[codes] - 0.5)

    x, y = ranks(scores), ranks(grade)
    if not is_graded:
        accepted = weight @ grade / weight.sum()
        return float(
            0.5 + weight @ (x * grade) / weight.sum() / max(accepted * (1 - accepted), 1e-9)
        )
    return float(weight @ (x * y) / max(np.sqrt((weight @ x**2) * (weight @ y**2)), 1e-9))


def _is_clear(rows: pd.DataFrame, scores: tuple[np.ndarray, np.ndarray], is_graded: bool) -> bool:
    """By a bootstrap over questions."""
    codes, questions = pd.factorize(rows["question"])
    chances = np.full(len(questions), 1 / len(questions))
    draws = np.random.default_rng(0).multinomial(len(questions), chances, _RESAMPLES)
    gains = [
        np.diff([_agreement(rows, each, is_graded, times[codes]) for each in scores])
        for times in draws
    ]
    return bool(np.quantile(gains, _DOUBT) > 0)
