"""The grade by the best reference, lowered for what makes any answer wrong."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from bertscore_udf.config import CORRECT, PLAIN_CORRECT, SignalSettings
from bertscore_udf.metric.settings import ScorerSettings
from bertscore_udf.metric.signature import cleaning, settings_parts
from bertscore_udf.signals.base import Answer, Batch, Evidence, Measure, Measurement, Signal
from bertscore_udf.signals.correct.evasions import declines, other_language
from bertscore_udf.signals.correct.fitted import Fit, features
from bertscore_udf.signals.correct.grading import Grade, grade, sentence_share, supported
from bertscore_udf.signals.correct.terms import terms_of
from bertscore_udf.signals.facts.asides import plain_figures

_NEXT_TURN = re.compile(
    r"\n\s*(?:#+ ?)?(?:user|human|q|question|customer) ?:|<\|im_start\|>|\[INST\]", re.I
)
_FACTS = {
    "number": "a figure",
    "date": "a date",
    "negation": "a negation",
    "contradicted": "a claim",
}
_ONE_STATEMENT = 30  # words; in a longer text one wrong fact is a smaller part
_ROOM, _ROOM_TIMES = 200, 4  # words, and times the reference's, before length lowers the grade
_EVADED, _ANSWERS_ANYWAY = 0.2, 0.6
_SHORT_REFUSAL = 30  # words


@dataclass(frozen=True)
class Correct(Signal):
    name: ClassVar = CORRECT
    numbers: ClassVar = {
        CORRECT: "how far the answer gives what the reference asks for",
        PLAIN_CORRECT: "correct, without the fit to your labels",
    }
    flags: ClassVar = {
        "declined": "it declines to answer",
        "wrong_language": "it is in another language than the reference",
        "field": "a field of its JSON differs",
    }
    measures_empty_answers: ClassVar = True
    ignores_markdown: ClassVar = True
    needs_results: ClassVar = True

    pooled: bool = False
    made_with: str = ""
    fit: Fit | None = None

    @classmethod
    def configured(cls, settings: SignalSettings, scorer: ScorerSettings) -> list["Correct"]:
        parts = settings_parts(scorer)
        own = [parts.get(key) for key in ("rev", "layer", "dtype", "long", "refs")]
        own += [
            cleaning(scorer.clean),
            str(settings.fact_checks),
            (settings.checks_claims and (settings.claims_model or "claims")) or None,
        ]
        return [
            cls(scorer.references == "pooled", hashlib.sha256(repr(own).encode()).hexdigest()[:8])
        ]

    @property
    def signature(self) -> str:
        return f"{super().signature}|{self.made_with}"

    @property
    def measures(self) -> list[Measure]:
        correct, plain, *flags = super().measures
        if self.fit is None:
            return [correct, *flags]
        return [
            replace(correct, signature=f"{self.signature}{Fit.MARK}{self.fit.id}"),
            plain,
            *flags,
        ]

    def reads_similarity(self, answer: Answer) -> bool:
        is_sentence = any(sentence_share(each.strip()) for each in answer.references)
        return self.pooled or is_sentence or self.fit is not None

    def measure(self, batch: Batch) -> list[Measurement]:
        return [self._fitted(answer, self._measure(answer)) for answer in batch.answers]

    def _fitted(self, answer: Answer, found: Measurement) -> Measurement:
        if self.fit and (results := answer.results):
            plain, flags = found.numbers[CORRECT], {*found.flags, *results.found.flags}
            row = features(plain, results.raw, results.tokens, flags)
            found.numbers = {CORRECT: self.fit.value(answer.language, row), PLAIN_CORRECT: plain}
            found.reason = f"{found.reason} That gives {plain:.2f}, before the fit to your labels."
        elif self.fit:
            found.numbers[PLAIN_CORRECT] = 0.0
        return found

    def _measure(self, answer: Answer) -> Measurement:
        if answer.results is None:
            return Measurement({CORRECT: 0.0}, reason="It is empty.")
        whole = plain_figures(answer.candidate).strip()
        references = [plain_figures(each).strip() for each in answer.references]
        text = whole
        if (turn := _NEXT_TURN.search(whole)) and not any(map(_NEXT_TURN.search, references)):
            text = whole[: turn.start()]  # what follows is a conversation that the model made up
        if text in references:
            is_refusal = declines(text) and len(text.split()) <= _SHORT_REFUSAL
            return Measurement(
                {CORRECT: 1.0},
                {"declined": None} if is_refusal else {},
                reason="It equals the reference.",
            )
        precision, recall, found, *_ = answer.results
        grades = (
            supported(text, each, precision)
            if self.pooled
            else grade(text, each, answer.language == "en", recall)
            for each in references
        )
        best, reference = max(zip(grades, references, strict=True), key=lambda each: each[0].value)
        words = terms_of(text if self.pooled else reference).words
        if not best.is_exact:
            best = _with_facts(_with_claims(best, found, self.pooled), found, words)

        flags: dict[str, Evidence | None] = {}
        if best.wrong_fields:
            flags["field"] = Evidence(names := [name[:60] for name in best.wrong_fields[:5]], names)
        has_no_answer = not self.pooled and any(
            len(each.split()) <= _SHORT_REFUSAL and declines(each) for each in references
        )
        if (has_no_answer or best.value < _ANSWERS_ANYWAY or self.pooled) and declines(text):
            flags["declined"] = None
            best = (
                Grade(1.0, "it declines, as the reference does")
                if has_no_answer
                else _lowered(best, _EVADED, "it declines")
            )
        elif has_no_answer and len(references) == 1 and best.value < _ANSWERS_ANYWAY:
            best = _lowered(best, _EVADED, "it answers where the reference declines")
        languages = [] if best.is_exact else [other_language(text, each) for each in references]
        if languages and languages[0] and all(languages):
            flags["wrong_language"] = None
            best = _lowered(best, _EVADED, "it is in {}, not {}".format(*languages[0]))
        room = _ROOM + _ROOM_TIMES * words
        if not best.is_exact and len(whole) > room and (length := terms_of(whole).words) > room:
            best = _lowered(best, room / length, f"it runs on for {length:,} words")
        return Measurement(
            {CORRECT: best.value}, flags, reason=f"{best.reason[0].upper()}{best.reason[1:]}."
        )


def with_fit(signals: Sequence[Signal], fit: Fit | None) -> tuple[Signal, ...]:
    return tuple(replace(each, fit=fit) if isinstance(each, Correct) else each for each in signals)


def _with_claims(best: Grade, found: Measurement, pooled: bool) -> Grade:
    numbers = found.numbers
    entailed = (
        numbers.get("support") if pooled else numbers.get("answered", numbers.get("coverage"))
    )
    if entailed is None:
        return best
    reason = f"{best.reason}; entailment is {entailed:.2f}"
    return best._replace(value=0.75 * best.value + 0.25 * entailed, reason=reason)


def _with_facts(best: Grade, found: Measurement, words: int) -> Grade:
    """A fact that is changed counts double what one that is left out does."""
    facts = {flag: own for flag, own in found.flags.items() if flag in _FACTS and own}
    if not facts:
        return best
    flag = max(facts, key=lambda each: bool(facts[each].candidate))
    is_changed = bool(facts[flag].candidate) or flag == "negation"
    loss = (0.6 if is_changed else 0.3) * min(1.0, _ONE_STATEMENT / max(1, words))
    return _lowered(best, 1 - loss, f"{_FACTS[flag]} {'differs' if is_changed else 'is left out'}")


def _lowered(best: Grade, factor: float, cause: str) -> Grade:
    return best._replace(value=best.value * factor, reason=f"{best.reason}; but {cause}")
