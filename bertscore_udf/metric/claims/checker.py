"""Judges each sentence against its evidence, and sums a row's sentences up."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

from bertscore_udf.metric.alignment import Alignment
from bertscore_udf.metric.claims.evidence import Evidenced, pick_evidence
from bertscore_udf.metric.claims.models import THRESHOLDS, Thresholds, find_models
from bertscore_udf.metric.claims.names import names_differ
from bertscore_udf.metric.nli import NliModel
from bertscore_udf.metric.settings import ScorerSettings

CLAIM_NUMBERS = {
    "support": "how far the reference entails the answer's sentences",
    "coverage": "how far the answer entails the reference's sentences",
}
CLAIM_FLAGS = {
    "contradicted": "the reference contradicts a sentence",
    "unsupported": "the reference does not support a sentence",
    "omitted": "a sentence of the reference is left out",
}
UNCHECKED = "unchecked"
Side = Literal["candidate", "reference"]
_Judged = dict[tuple[str, str], list[float]]  # by evidence and sentence


@dataclass(frozen=True)
class Claim:
    side: Side  # whose sentence it is
    sentence: str
    evidence: str
    entailment: float
    contradiction: float
    flag: str | None
    evidence_entailment: float  # the other way round: the lowest of the evidence's sentences
    is_reached: bool  # whether the other text speaks of it at all
    names_differ: bool  # looked at only in English, and where it is not entailed


@dataclass(frozen=True)
class CheckedRow:
    claims: list[Claim]  # none in a language that no model has

    @property
    def numbers(self) -> dict[str, float]:
        sides = zip(CLAIM_NUMBERS, ("candidate", "reference"), strict=True)
        found = {name: [c.entailment for c in self.claims if c.side == s] for name, s in sides}
        return {name: fmean(values) for name, values in found.items() if values}

    @property
    def flags(self) -> list[str]:
        raised = {claim.flag for claim in self.claims}
        return [flag for flag in CLAIM_FLAGS if flag in raised] if self.claims else [UNCHECKED]


@dataclass(frozen=True)
class ClaimChecker:
    """Holds no weights, so it pickles small. A process loads each model once."""

    models: tuple[NliModel, ...]
    dtype: str
    pooled: bool

    @classmethod
    def for_scorer(cls, settings: ScorerSettings, model: str | None) -> "ClaimChecker":
        models = find_models(model, settings.language, settings.checkpoint.trust_remote_code)
        return cls(models, settings.dtype, settings.references == "pooled")

    def load(self, languages: Sequence[str], device: str | None) -> None:
        for model in filter(None, map(self._model_for, set(languages))):
            model.load(self.dtype, device)

    def check(self, alignments: Sequence[Alignment], device: str | None) -> list[CheckedRow]:
        models = [self._model_for(each.language) for each in alignments]
        rows = [
            pick_evidence(alignment, self.pooled) if model else ([], [])
            for alignment, model in zip(alignments, models, strict=True)
        ]
        asked: dict[NliModel | None, _Judged] = defaultdict(dict)
        for model, (ours, theirs) in zip(models, rows, strict=True):
            # A sentence that the answer never speaks of is left out, and that needs no model.
            reached = [each for each in theirs if each.is_reached]
            open_ones = (each for each in ours + reached if not each.is_equal)
            asked[model] |= {(each.evidence, each.sentence): [] for each in open_ones}
        self._judge(asked, device)
        return [
            CheckedRow(
                _claims(*row, asked[model], THRESHOLDS, own.language == "en") if model else []
            )
            for model, row, own in zip(models, rows, alignments, strict=True)
        ]

    def entailments(
        self, rows: Sequence[tuple[str, Sequence[tuple[str, str]]]], device: str | None
    ) -> dict[int, float]:
        """Takes each row's language, and premises with hypotheses. Gives its highest, by place."""
        asked: dict[NliModel | None, _Judged] = defaultdict(dict)
        for language, pairs in rows:
            asked[self._model_for(language)] |= {pair: [] for pair in pairs}
        self._judge(asked, device)
        return {
            at: max(asked[model][pair][0] for pair in pairs)
            for at, (language, pairs) in enumerate(rows)
            if pairs and (model := self._model_for(language))
        }

    def _judge(self, asked: dict[NliModel | None, _Judged], device: str | None) -> None:
        for model, pairs in asked.items():
            if model and pairs:
                probabilities = model.classify(list(pairs), self.dtype, device)
                pairs.update(zip(list(pairs), probabilities, strict=True))

    def _model_for(self, language: str) -> NliModel | None:
        return next((model for model in self.models if model.knows(language)), None)


def _claims(
    ours: list[Evidenced],
    theirs: list[Evidenced],
    judged: _Judged,
    bounds: Thresholds,
    english: bool,
) -> list[Claim]:
    def odds(each: Evidenced) -> list[float]:
        return judged.get((each.evidence, each.sentence), [float(each.is_equal), 0.0])

    def claim(side: Side, each: Evidenced, others: list[Evidenced]) -> Claim:
        entailment, contradiction = odds(each)
        back = min((odds(others[at])[0] for at in each.places), default=1.0) if others else 1.0
        # In much evidence there is always some other name.
        may_swap = english and side == "candidate" and len(each.places) <= 2
        found = Claim(
            side,
            each.sentence,
            each.evidence,
            entailment,
            contradiction,
            None,
            back,
            each.is_reached,
            may_swap and entailment < 0.5 and names_differ(each.sentence, each.evidence),
        )
        return replace(found, flag=flag_of(found, bounds))

    return [claim("candidate", e, theirs) for e in ours] + [
        claim("reference", e, ours) for e in theirs
    ]


def flag_of(claim: Claim, bounds: Thresholds) -> str | None:
    if claim.side == "reference":
        return "omitted" if claim.entailment < bounds.lacking else None
    # A model takes an unrelated sentence for a contradiction, so the texts must share the subject.
    if (claim.contradiction > bounds.contradicted or claim.names_differ) and claim.is_reached:
        return "contradicted"
    only_adds = claim.evidence_entailment > 0.5 or not claim.is_reached
    return (
        "unsupported"
        if claim.entailment < (bounds.added if only_adds else bounds.lacking)
        else None
    )
