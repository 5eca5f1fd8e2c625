"""Fits `correct` to a team's labels, and keeps the fit only where it is clearly better."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bertscore_udf.grader.logistic import fit_weights, probability
from bertscore_udf.grader.team_fit import TeamFit

_FOLDS = 5
FEWEST_LABELS = 50  # that a language needs for a fit to be evaluated on it
_FEWEST_TO_FIT_ALONE = 100  # with fewer labels, a language is fitted on the rows of all languages
_LEAST_GAIN, _RESAMPLES, _DOUBT = 0.01, 200, 0.05


@dataclass(frozen=True)
class Agreement:
    language: str
    labels: int
    measure: str  # AUC, or for grades Spearman's correlation
    built_in: float | None
    fitted: float | None  # each row by a fit that never saw its question
    is_used: bool


def fit_grader(rows: pd.DataFrame) -> tuple[TeamFit | None, list[Agreement]]:
    """Takes `language`, `question`, `weight`, `grade` from 0 to 1, `built_in` and `evidence`."""
    rows = rows.reset_index(drop=True)
    rows["fold"] = pd.factorize(rows["question"], sort=True)[0] % _FOLDS
    is_graded = not rows["grade"].isin([0, 1]).all()
    name, weights, agreements = "Spearman" if is_graded else "AUC", {}, []
    for language, language_rows in rows.groupby("language"):
        built_in = fitted = None
        labels = len(language_rows)
        # A fit moves only the rows that have evidence. It is evaluated on all rows.
        source = language_rows if labels >= _FEWEST_TO_FIT_ALONE else rows
        source = source.dropna(subset="evidence")
        is_varied = language_rows["grade"].nunique() > 1 and source["fold"].nunique() > 1
        if labels >= FEWEST_LABELS and is_varied:
            scores = language_rows["built_in"].to_numpy(float), _held_out(source, language_rows)
            built_in, fitted = (_agreement(language_rows, values, is_graded) for values in scores)
            if fitted - built_in >= _LEAST_GAIN and _is_clear(language_rows, scores, is_graded):
                weights[str(language)] = _weights(source)
        is_used = language in weights
        agreements.append(Agreement(str(language), labels, name, built_in, fitted, is_used))
    return TeamFit(weights) if weights else None, agreements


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

    score_ranks, grade_ranks = ranks(scores), ranks(grade)
    if not is_graded:
        accepted = weight @ grade / weight.sum()
        covariance = weight @ (score_ranks * grade) / weight.sum()
        return float(0.5 + covariance / max(accepted * (1 - accepted), 1e-9))
    spread = np.sqrt((weight @ score_ranks**2) * (weight @ grade_ranks**2))
    return float(weight @ (score_ranks * grade_ranks) / max(spread, 1e-9))


def _is_clear(rows: pd.DataFrame, scores: tuple[np.ndarray, np.ndarray], is_graded: bool) -> bool:
    """Whether the fit's gain is significant, by a bootstrap over questions."""
    codes, questions = pd.factorize(rows["question"])
    chances = np.full(len(questions), 1 / len(questions))
    draws = np.random.default_rng(0).multinomial(len(questions), chances, _RESAMPLES)
    gains = [
        np.diff([_agreement(rows, values, is_graded, times[codes]) for values in scores])
        for times in draws
    ]
    return bool(np.quantile(gains, _DOUBT) > 0)
