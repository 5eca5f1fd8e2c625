"""The evidence that an answer says what a reference says, where no value could be compared."""

from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

from bertscore_udf.grader.content import sentences_of
from bertscore_udf.grader.entailment import Steps, TextPair, Verdict
from bertscore_udf.grader.logistic import Evidence
from bertscore_udf.grader.overlap import Overlap, overlap_of
from bertscore_udf.grader.statements import is_phrase, pair_for, statements_of
from bertscore_udf.grader.terms import terms_of, word_count
from bertscore_udf.metric.claims.names import names_differ
from bertscore_udf.signals.facts.rules import differing_facts

_ONE_STATEMENT_WORDS = 15
# A model takes an unrelated sentence for a contradiction, so the two must share their subject.
_MIN_SHARED_TO_CONTRADICT = 0.5
_FACTS = {"number": "a figure", "date": "a date", "negation": "a negation"}
_REFERENCES_READ = 2  # of several alternatives, those that share the most terms with the answer
_LONG_WORDS = 100  # a second reference of this length costs much, and tells little more
_MAX_QUOTED_CHARACTERS = 100
_MAX_CHARACTERS_FOR_NAMES = 2_000  # that check takes quadratic time


class Reading(NamedTuple):
    evidence: Evidence
    reason: str
    recall: float
    is_clearly_given: bool  # the model finds it entailed, and it has half of the key words


@dataclass
class ProseReader:
    """Reads one answer against each reference that it is given."""

    question: str
    answer: str
    language: str
    has_model: bool
    checks_facts: bool

    def __post_init__(self) -> None:
        self.sentences = sentences_of(self.answer, self.language)

    def overlap(self, reference: str) -> Overlap:
        reference = " ".join(sentences_of(reference, self.language))
        # Small talk of an unknown kind must not lower precision. The model still reads it.
        wanted, kept = set(terms_of(reference, self.language)), [*self.sentences]
        for end in (-1, 0):
            if len(kept) > 1 and wanted.isdisjoint(terms_of(kept[end], self.language)):
                del kept[end]
        return overlap_of(self.question, " ".join(kept), reference, self.language)

    def read_best(self, references: list[str]) -> Steps[tuple[str, Reading]]:
        """Of references that are alternatives, the one that the answer comes nearest to."""
        overlaps = {reference: self.overlap(reference) for reference in references}
        ranked = sorted(
            references, key=lambda text: -overlaps[text].recall - 0.3 * overlaps[text].precision
        )
        readings: dict[str, Reading] = {}
        for reference in ranked[:_REFERENCES_READ]:
            readings[reference] = yield from self.read(reference, overlaps[reference])
            if readings[reference].is_clearly_given or word_count(reference) > _LONG_WORDS:
                break
        # The choice ignores the probability, because the weights are fitted to the chosen evidence.
        best = max(readings, key=lambda reference: _strength(readings[reference].evidence))
        reading = readings[best]
        if not self.has_model:
            return best, reading
        # References that are names are alternatives, but references that are sentences are all
        # true. So an answer that does not clearly give one sentence must contradict none of them.
        of_sentences = [
            readings[text].evidence.consistency for text in readings if not is_phrase(text)
        ]
        lowest = min(of_sentences, default=1.0)
        entailment, consistency, *_ = reading.evidence
        if entailment < 0.5 and lowest < consistency:
            evidence = reading.evidence._replace(
                consistency=lowest, overlap=overlaps[best].score * lowest
            )
            addition = " It contradicts another reference." if lowest < 0.5 <= consistency else ""
            reading = reading._replace(evidence=evidence, reason=reading.reason + addition)
        return best, reading

    def read(self, reference: str, overlap: Overlap) -> Steps[Reading]:
        # In a long reference one statement is a small part, and people forgive a missing one.
        weight = min(1.0, _ONE_STATEMENT_WORDS / max(1, word_count(reference)))
        # Such an answer claims nothing: a conflict is between the reference and the question.
        restates_question = overlap.is_only_the_question and not is_phrase(reference)
        fact = None if restates_question else self._differing_fact(reference, overlap)
        fact_weight = weight**2  # a long text nearly always has some other figure
        if not self.has_model:
            # Recall stands in for entailment, and the fact checks for contradiction. A further
            # name or figure is no contradiction where the whole reference is there.
            is_complete = overlap.recall == 1 and fact != _FACTS["negation"]
            consistency = 1.0 if is_complete else 1 - weight * bool(fact)
            entailment, same_facts = consistency * overlap.recall**2, 1 - fact_weight * bool(fact)
            evidence = Evidence(
                entailment, consistency, overlap.score * consistency, same_facts, overlap.precision
            )
            return Reading(evidence, _shared_words(overlap, fact), overlap.recall, False)

        statements = statements_of(sentences_of(reference, self.language), bool(self.question))
        pairs = [
            pair_for(self.question, self.sentences, statement, index == 0, self.language)
            for index, statement in enumerate(statements)
        ]
        verdicts = yield pairs
        if restates_question:
            verdicts = [verdict._replace(contradiction=0) for verdict in verdicts]
        elif len(pairs) > 1:
            verdicts = list(map(self._if_of_one_subject, pairs, verdicts))
        entailment = fmean(verdict.entailment for verdict in verdicts)
        consistency = 1 - fmean(verdict.contradiction for verdict in verdicts)
        if fact == _FACTS["negation"] and entailment >= 0.5:
            fact = None  # the model reads "in Graz, not Linz" better than the rule does
        evidence = Evidence(
            weight * entailment + (1 - weight) * overlap.score,
            consistency,
            overlap.score * consistency,
            1 - fact_weight * bool(fact),
            overlap.precision,
        )
        is_clearly_given = min(verdicts[0].entailment, overlap.recall) >= 0.5
        reason = f"{_meaning(statements, verdicts)} {_shared_words(overlap, fact)}"
        return Reading(evidence, reason, overlap.recall, is_clearly_given)

    def _if_of_one_subject(self, pair: TextPair, verdict: Verdict) -> Verdict:
        shared = overlap_of("", *pair, self.language).recall
        return verdict if shared >= _MIN_SHARED_TO_CONTRADICT else verdict._replace(contradiction=0)

    def _differing_fact(self, reference: str, overlap: Overlap) -> str | None:
        """The kind of fact that the answer changes. An omitted fact only lowers the overlap."""
        if not self.checks_facts:
            return None
        differences = differing_facts(self.answer, reference, self.language == "en", False)
        for flag, texts in differences.items():
            if texts.candidate or flag == "negation":
                return _FACTS[flag]
        is_short = len(self.answer) + len(reference) < _MAX_CHARACTERS_FOR_NAMES
        may_have_names = self.language == "en" and not reference[1:].islower()
        if is_short and may_have_names and names_differ(reference, self.answer):
            return "a name"
        is_partly_shared = 0 < overlap.recall < 1 and overlap.precision < 1
        if is_partly_shared and is_phrase(reference) and is_phrase(self.answer):
            return "a word"  # as in "Vitamin C" for "Vitamin A"
        return None


def _strength(evidence: Evidence) -> float:
    return evidence.entailment + evidence.consistency + 2 * evidence.overlap + evidence.same_facts


def _shared_words(overlap: Overlap, fact: str | None) -> str:
    shared = f"It has {overlap.recall:.0%} of the reference's key words"
    return f"{shared}, but {fact} differs." if fact else f"{shared}."


def _meaning(statements: list[str], verdicts: list[Verdict]) -> str:
    contradicted = [
        statement
        for statement, verdict in zip(statements, verdicts, strict=True)
        if verdict.contradiction > 0.5
    ]
    given = sum(verdict.entailment > 0.5 for verdict in verdicts)
    if len(statements) > 1:
        count = f"The answer makes {given} of {len(statements)} statements of the reference"
        if not contradicted:
            return f"{count}."
        return f'{count}, and contradicts "{contradicted[0][:_MAX_QUOTED_CHARACTERS]}".'
    if contradicted:
        return "The answer contradicts the reference."
    return f"The answer {'says' if given else 'does not clearly say'} what the reference says."
