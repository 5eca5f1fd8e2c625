"""The logistic model's weights as a team's own labels have them, from `calibrate --fit`."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

from bertscore_udf.grader.grade import Grade
from bertscore_udf.grader.logistic import Weights, probability


@dataclass(frozen=True)
class TeamFit:
    MARK: ClassVar = "|fit:"  # in the signature of `correct`, before the fit's id

    weights: Mapping[str, Weights]  # by language

    @property
    def id(self) -> str:
        return hashlib.sha256(json.dumps(self.weights, sort_keys=True).encode()).hexdigest()[:12]

    def applied_to(self, grade: Grade, language: str) -> Grade:
        """Equal texts, compared values and refusals have no evidence, and keep their grade."""
        if grade.evidence is None or language not in self.weights:
            return grade
        return replace(grade, probability=probability(self.weights[language], grade.evidence))


def without_fit(signature: str | None) -> str:
    return (signature or "").partition(TeamFit.MARK)[0]
