"""Fits `correct` to a team's labels, and keeps the fit only where it is clearly better."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import expit

from bertscore_udf.signals.correct.fitted import Fit

_FOLDS = 5
FEWEST_LABELS, _FOR_ITS_OWN = 50, 100  # of a language: to judge a fit, and to have its own
_RIDGE = 2.0
_LEAST_GAIN, _RESAMPLES, _DOUBT = 0.01, 200, 0.05


@dataclass(frozen=True)
class Agreement:
    language: str
    labels: int
    measure: str  # AUC, or for grades Spearman's correlation
    built_in: float | None
    fitted: float | None  # each row by a fit that never saw its question
    is_used: bool


def fit_correct(rows: pd.DataFrame) -> tuple[Fit | None, list[Agreement]]:
    """Takes `language`, `question`, `features`, `weight` and `grade`, from 0 to 1."""
    rows = rows.reset_index(drop=True)
    rows["fold"] = pd.factorize(rows["question"], sort=True)[0] % _FOLDS
    is_graded = not rows["grade"].isin([0, 1]).all()
    name, weights, found = "Spearman" if is_graded else "AUC", {}, []
    for language, own in rows.groupby("language"):
        built_in = fitted = None
        if len(own) >= FEWEST_LABELS and own["grade"].nunique() > 1 and own["fold"].nunique() > 1:
            source = own if len(own) >= _FOR_ITS_OWN else rows
            scores = own["features"].str[0].to_numpy(float), _held_out(source, own)
            built_in, fitted = (_agreement(own, each, is_graded) for each in scores)
            if fitted - built_in >= _LEAST_GAIN and _is_clear(own, scores, is_graded):
                weights[str(language)] = _weights(source)
        found.append(
            Agreement(str(language), len(own), name, built_in, fitted, language in weights)
        )
    return Fit(weights) if weights else None, found


def _weights(rows: pd.DataFrame) -> list[float]:
    """A logistic regression, in which a grade counts as that chance of being accepted."""
    x, y = np.array(rows["features"].tolist()), rows["grade"].to_numpy(float)
    weight = (rows["weight"] / rows["weight"].mean()).to_numpy()
    centre, spread = x.mean(axis=0), np.maximum(x.std(axis=0), 0.01)
    x = np.c_[np.ones(len(x)), (x - centre) / spread]

    def loss(w: np.ndarray) -> tuple[float, np.ndarray]:
        z, penalised = x @ w, np.r_[0, w[1:]]
        value = weight @ (np.logaddexp(0, z) - y * z) + _RIDGE * penalised @ penalised / 2
        return value, x.T @ (weight * (expit(z) - y)) + _RIDGE * penalised

    bounds = [(None, None), *[(0, None)] * len(centre)]
    found = minimize(loss, np.zeros(x.shape[1]), jac=True, bounds=bounds).x
    slopes = found[1:] / spread
    return [round(float(each), 6) for each in (found[0] - slopes @ centre, *slopes)]


def _held_out(source: pd.DataFrame, rows: pd.DataFrame) -> np.ndarray:
    fits = {k: Fit({"": _weights(source[source["fold"] != k])}) for k in rows["fold"].unique()}
    pairs = zip(rows["fold"], rows["features"], strict=True)
    return np.array([fits[fold].value("", own) for fold, own in pairs])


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
