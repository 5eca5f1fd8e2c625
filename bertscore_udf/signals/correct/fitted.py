"""`correct` as a team's own labels have it: a logistic function of what a row already has."""

import hashlib
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from math import log, tanh
from typing import ClassVar

_FACT_FLAGS = ("number", "date", "negation", "contradicted", "field")
_EVASIONS = ("declined", "wrong_language")


def features(
    built_in: float, similarity: Sequence[float], tokens: Sequence[int], flags: Collection[str]
) -> list[float]:
    """More of each is better and no weight is negative, so a fit can reward no fault.

    Takes raw precision and recall without IDF, and the answer's and the references' tokens.
    """
    longer = log((tokens[0] + 1) / (tokens[1] + 1))
    faults = (any(each in flags for each in kind) for kind in (_FACT_FLAGS, _EVASIONS))
    return [
        built_in,
        *similarity,
        min(0.0, longer),
        min(0.0, -longer),
        *(-float(f) for f in faults),
    ]


@dataclass(frozen=True)
class Fit:
    MARK: ClassVar = "|fit:"

    weights: Mapping[str, Sequence[float]]  # by language, with the intercept first

    @property
    def id(self) -> str:
        return hashlib.sha256(json.dumps(self.weights, sort_keys=True).encode()).hexdigest()[:12]

    def value(self, language: str, row: Sequence[float]) -> float:
        if (weights := self.weights.get(language)) is None:
            return row[0]
        value = (1 + tanh(sum(w * x for w, x in zip(weights, [1, *row], strict=True)) / 2)) / 2
        # Labels seldom show a refusal or an answer that is plainly wrong, so they cannot lift one.
        return min(value, row[0]) if row[-1] or not row[0] else value


def unfitted(signature: str | None) -> str:
    return (signature or "").partition(Fit.MARK)[0]
