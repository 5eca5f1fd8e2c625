"""Runs an NLI model on every sentence and its evidence, and sums up the results per row."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal, NamedTuple

from bertscore_udf.metric.alignment import Alignment
from bertscore_udf.metric.claims.evidence import Evidenced, pick_evidence
from bertscore_udf.metric.claims.names import names_differ
from bertscore_udf.metric.nli import NliModel, default_nli_models, find_nli_model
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
_Pair = tuple[str, str]  # a premise and a hypothesis
_Probabilities = dict[_Pair, list[float]]  # of entailment and contradiction

ENGLISH_MODEL = "cross-encoder/nli-MiniLM2-L6-H768"
_XNLI = ("ar", "bg", "de", "el", "en", "es", "fr", "hi", "ru", "sw", "th", "tr", "ur", "vi", "zh")


class Thresholds(NamedTuple):
    """Thresholds on the NLI model's probabilities, chosen with benchmarks/claims.py."""

    contradicted: float  # contradiction above this
    lacking: float  # entailment below this: unsupported, or omitted
    added: float  # or below this, where the answer entails the evidence and only adds to it


THRESHOLDS = Thresholds(0.8, 0.02, 0.2)


@dataclass(frozen=True)
class Claim:
    side: Side  # whose sentence it is
    sentence: str
    evidence: str
    entailment: float
    contradiction: float
    flag: str | None
    evidence_entailment: float  # the reverse direction: the lowest over the evidence's sentences
    is_reached: bool  # whether the other text covers this sentence's subject at all
    names_differ: bool  # checked only for English sentences that are not entailed


@dataclass(frozen=True)
class CheckedRow:
    claims: list[Claim]  # empty if no model covers the row's language

    @property
    def numbers(self) -> dict[str, float]:
        numbers = {}
        for name, side in zip(CLAIM_NUMBERS, ("candidate", "reference"), strict=True):
            entailments = [claim.entailment for claim in self.claims if claim.side == side]
            if entailments:
                numbers[name] = fmean(entailments)
        return numbers

    @property
    def flags(self) -> list[str]:
        raised = {claim.flag for claim in self.claims}
        return [flag for flag in CLAIM_FLAGS if flag in raised] if self.claims else [UNCHECKED]


@dataclass(frozen=True)
class ClaimChecker:
    """It holds no weights, so its pickle is small. A process loads a model once, on first use."""

    models: tuple[NliModel, ...]
    dtype: str
    pooled: bool

    @classmethod
    def for_scorer(cls, settings: ScorerSettings, model: str | None) -> "ClaimChecker":
        """Downloads and checks the given model, or else the default ones for the language."""
        names = [model] if model else default_nli_models(settings.language, ENGLISH_MODEL, _XNLI)
        trusted = settings.checkpoint.trust_remote_code
        models = tuple(find_nli_model(name, "--claims-model", trusted, _XNLI) for name in names)
        return cls(models, settings.dtype, settings.references == "pooled")

    def load(self, languages: Sequence[str], device: str | None) -> None:
        for model in filter(None, map(self._model_for, set(languages))):
            model.load(self.dtype, device)

    def check(self, alignments: Sequence[Alignment], device: str | None) -> list[CheckedRow]:
        models = [self._model_for(alignment.language) for alignment in alignments]
        rows = [
            pick_evidence(alignment, self.pooled) if model else ([], [])
            for alignment, model in zip(alignments, models, strict=True)
        ]
        by_model = self._classify(models, [_pairs_to_classify(*row) for row in rows], device)
        return [
            CheckedRow(_claims(*row, by_model[model], alignment.language == "en"))
            for model, row, alignment in zip(models, rows, alignments, strict=True)
        ]

    def entailments(
        self, rows: Sequence[tuple[str, Sequence[_Pair]]], device: str | None
    ) -> dict[int, float]:
        """Takes a language and (premise, hypothesis) pairs per row.

        Returns the highest entailment by row number, for the rows that have pairs and a model.
        """
        models = [self._model_for(language) for language, _ in rows]
        pairs_by_row = [pairs for _, pairs in rows]
        by_model = self._classify(models, pairs_by_row, device)
        return {
            row: max(by_model[model][pair][0] for pair in pairs)
            for row, (model, pairs) in enumerate(zip(models, pairs_by_row, strict=True))
            if model and pairs
        }

    def _classify(
        self, models: list[NliModel | None], rows: Sequence[Sequence[_Pair]], device: str | None
    ) -> dict[NliModel | None, _Probabilities]:
        """Takes a model and pairs per row. Each model reads its distinct pairs in one call."""
        by_model: dict[NliModel | None, _Probabilities] = defaultdict(dict)
        for model, pairs in zip(models, rows, strict=True):
            by_model[model] |= {pair: [] for pair in pairs}
        for model, probabilities in by_model.items():
            if model and probabilities:
                pairs = list(probabilities)
                results = model.classify(pairs, self.dtype, device)
                probabilities.update(zip(pairs, results, strict=True))
        return by_model

    def _model_for(self, language: str) -> NliModel | None:
        return next((model for model in self.models if model.knows(language)), None)


def _pairs_to_classify(candidate: list[Evidenced], reference: list[Evidenced]) -> list[_Pair]:
    # A reference sentence whose subject the answer does not cover counts as omitted, and
    # a sentence that both texts have counts as entailed. Neither needs the model.
    reached = [evidenced for evidenced in reference if evidenced.is_reached]
    differing = [evidenced for evidenced in candidate + reached if not evidenced.is_equal]
    return [(evidenced.evidence, evidenced.sentence) for evidenced in differing]


def _claims(
    candidate: list[Evidenced],
    reference: list[Evidenced],
    probabilities: _Probabilities,
    is_english: bool,
) -> list[Claim]:
    def entailment_and_contradiction(evidenced: Evidenced) -> list[float]:
        without_model = [float(evidenced.is_equal), 0.0]
        return probabilities.get((evidenced.evidence, evidenced.sentence), without_model)

    def claim(side: Side, evidenced: Evidenced, other_text: list[Evidenced]) -> Claim:
        entailment, contradiction = entailment_and_contradiction(evidenced)
        evidence = [other_text[index] for index in evidenced.places] if other_text else []
        reverse_entailments = [entailment_and_contradiction(sentence)[0] for sentence in evidence]
        # Long evidence nearly always contains some other name, so only short evidence is checked.
        checks_names = (
            is_english and side == "candidate" and len(evidenced.places) <= 2 and entailment < 0.5
        )
        unflagged = Claim(
            side=side,
            sentence=evidenced.sentence,
            evidence=evidenced.evidence,
            entailment=entailment,
            contradiction=contradiction,
            flag=None,
            evidence_entailment=min(reverse_entailments, default=1.0),
            is_reached=evidenced.is_reached,
            names_differ=checks_names and names_differ(evidenced.sentence, evidenced.evidence),
        )
        return replace(unflagged, flag=flag_of(unflagged, THRESHOLDS))

    claims = [claim("candidate", sentence, reference) for sentence in candidate]
    claims += [claim("reference", sentence, candidate) for sentence in reference]
    return claims


def flag_of(claim: Claim, bounds: Thresholds) -> str | None:
    if claim.side == "reference":
        return "omitted" if claim.entailment < bounds.lacking else None
    # NLI models often call an unrelated sentence a contradiction, so the subject must be shared.
    if (claim.contradiction > bounds.contradicted or claim.names_differ) and claim.is_reached:
        return "contradicted"
    only_adds = claim.evidence_entailment > 0.5 or not claim.is_reached
    threshold = bounds.added if only_adds else bounds.lacking
    return "unsupported" if claim.entailment < threshold else None
