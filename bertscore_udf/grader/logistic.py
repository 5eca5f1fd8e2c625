"""The logistic model that turns a row's evidence into the probability that it is accepted."""

import json
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.resources import files
from typing import NamedTuple

import numpy as np

Weights = Sequence[float]  # the intercept, and then one for each field of Evidence
# Probabilities under 0.1 become 0, and those over 0.9 become 1. Differences at those ends come only
# from wording, and would let a greeting or a rewording fail a night.
_ROUNDING = {0.1: 0.0, 0.2: 0.2, 0.8: 0.8, 0.9: 1.0}
_PRIOR_VARIANCE = 4.0  # of a weight; it keeps a fit to few labels modest


class Evidence(NamedTuple):
    """Each is from 0 to 1, and more is better. No weight is negative, so none rewards a fault."""

    entailment: float
    consistency: float  # 1 less the contradiction
    overlap: float  # of terms; it counts only as far as the texts are consistent
    same_facts: float  # 1 unless the fact checks find another figure, date or negation
    # The share of the answer's terms that the reference has. Its shipped weight is 0: only a team's
    # own labels can tell whether saying more is a fault.
    precision: float


def probability(weights: Weights, evidence: Sequence[float]) -> float:
    return _probability(tuple(weights), tuple(evidence))


@lru_cache(maxsize=4_096)  # without a model, evidence is a few small fractions, which repeat
def _probability(weights: tuple[float, ...], evidence: tuple[float, ...]) -> float:
    unrounded = _sigmoid(weights[0] + np.dot(weights[1:], evidence))
    return float(np.interp(unrounded, list(_ROUNDING), list(_ROUNDING.values())))


@cache
def shipped_weights(has_model: bool) -> tuple[float, ...]:
    """benchmarks/fit_grader.py writes these."""
    stored = json.loads(files("bertscore_udf.grader").joinpath("weights.json").read_text())
    return tuple(stored["entailment" if has_model else "words"].values())


def fit_weights(evidence: np.ndarray, accepted: np.ndarray, row_weights: np.ndarray) -> list[float]:
    """`accepted` may be a grade from 0 to 1, which counts as that chance of being accepted."""
    from scipy.optimize import minimize

    centre = evidence.mean(axis=0)
    inputs = np.c_[np.ones(len(evidence)), evidence - centre]  # [rows, 1 + fields]
    row_weights = row_weights / row_weights.mean()

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, slopes = inputs @ weights, np.r_[0, weights[1:]]
        loss = row_weights @ (np.logaddexp(0, logits) - accepted * logits)
        gradient = inputs.T @ (row_weights * (_sigmoid(logits) - accepted))
        return loss + slopes @ slopes / (2 * _PRIOR_VARIANCE), gradient + slopes / _PRIOR_VARIANCE

    bounds = [(None, None), *[(0, None)] * len(centre)]
    fitted = minimize(loss_and_gradient, np.zeros(inputs.shape[1]), jac=True, bounds=bounds).x
    return [round(float(weight), 3) for weight in (fitted[0] - fitted[1:] @ centre, *fitted[1:])]


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return np.asarray((1 + np.tanh(logits / 2)) / 2)
