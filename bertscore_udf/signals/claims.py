"""`--claims`: support, coverage, and the sentences that are contradicted, added or left out."""

import json
from dataclasses import dataclass
from typing import ClassVar

from bertscore_udf.config import SignalSettings
from bertscore_udf.errors import RunError
from bertscore_udf.grader.statements import is_phrase
from bertscore_udf.metric.claims import (
    CLAIM_FLAGS,
    CLAIM_NUMBERS,
    UNCHECKED,
    CheckedRow,
    ClaimChecker,
)
from bertscore_udf.metric.settings import ScorerSettings
from bertscore_udf.signals.base import (
    Answer,
    BadResult,
    Batch,
    Evidence,
    Measure,
    Measurement,
    Signal,
)

_MAX_CHARACTERS = 600
ANSWERED = "answered"
_MAX_SENTENCES = 3  # sentences for each flag of a row


@dataclass(frozen=True)
class Claims(Signal):
    name: ClassVar = "claims"
    version: ClassVar = 2
    numbers: ClassVar = CLAIM_NUMBERS | {
        ANSWERED: "with the question, how far the answer entails a reference of a few words"
    }
    flags: ClassVar = CLAIM_FLAGS | {UNCHECKED: "no claims model has the row's language"}
    needs_alignment: ClassVar = True
    needs_columns: ClassVar = True
    ignores_markdown: ClassVar = True

    checker: ClaimChecker

    @classmethod
    def configured(cls, settings: SignalSettings, scorer: ScorerSettings) -> list["Claims"]:
        if not settings.checks_claims:
            return []
        return [cls(ClaimChecker.for_scorer(scorer, settings.claims_model))]

    @property
    def needs_device(self) -> bool:
        return True

    @property
    def signature(self) -> str:
        models = "+".join(model.files_hash[:8] for model in self.checker.models)
        return f"{super().signature}|models:{models}{'|pooled' if self.checker.pooled else ''}"

    @property
    def measures(self) -> list[Measure]:
        absent = ("coverage", "omitted", ANSWERED) if self.checker.pooled else ()
        return [measure for measure in super().measures if measure.name not in absent]

    def prepare(self, batch: Batch) -> None:
        self.checker.load([answer.language for answer in batch.answers], batch.device)

    def measure(self, batch: Batch) -> list[Measurement]:
        alignments = [answer.alignment for answer in batch.answers if answer.alignment]
        try:
            rows = self.checker.check(alignments, batch.device)
            asked = [] if self.checker.pooled else list(map(_with_the_question, batch.answers))
            answered = self.checker.entailments(asked, batch.device)
        except RunError as error:  # our own message, which quotes no row
            raise BadResult(f"failed ({str(error).rstrip('.')})") from error
        return [
            Measurement(
                row.numbers | ({ANSWERED: answered[index]} if index in answered else {}),
                {flag: _evidence(row, flag) for flag in row.flags},
            )
            for index, row in enumerate(rows)
        ]


def _with_the_question(answer: Answer) -> tuple[str, list[tuple[str, str]]]:
    """A reference of a few words is not a claim alone, so the question is put before it."""
    question = json.loads(answer.columns or "{}").get("prompt", "")[-_MAX_CHARACTERS:]
    phrases = [text for text in answer.references if question and is_phrase(text)]
    premise = f"{question} {answer.candidate[:_MAX_CHARACTERS]}"
    return answer.language, [(premise, f"{question} {text}") for text in phrases[:_MAX_SENTENCES]]


def _evidence(row: CheckedRow, flag: str) -> Evidence | None:
    """The two lists are in step: each sentence of the answer, and what it was held against."""
    pairs = dict.fromkeys(
        (claim.sentence, claim.evidence)
        if claim.side == "candidate"
        else (claim.evidence, claim.sentence)
        for claim in row.claims
        if claim.flag == flag
    )
    kept = list(pairs)[:_MAX_SENTENCES]
    sides = [pair[0] for pair in kept], [pair[1] for pair in kept]
    return Evidence(*sides, len(pairs) - len(kept)) if pairs else None
