"""How far an answer and a reference use the same terms, leaving out those of the question."""

from collections.abc import Sequence
from typing import NamedTuple

from bertscore_udf.grader.statements import is_phrase
from bertscore_udf.grader.terms import spells_out, terms_of


class Overlap(NamedTuple):
    recall: float  # the share of the reference's terms that the answer has
    precision: float  # the share of the answer's terms that the reference has
    score: float
    is_only_the_question: bool  # the answer has no term that the question lacks


def overlap_of(question: str, answer: str, reference: str, language: str) -> Overlap:
    question_terms = set(terms_of(question, language))
    given, wanted = terms_of(answer, language), terms_of(reference, language)
    new_in_answer = [term for term in given if term not in question_terms]
    new_in_reference = [term for term in wanted if term not in question_terms]
    if not new_in_reference:  # the question offers the answer, as in "Is it red or blue?"
        new_in_answer, new_in_reference = [*given], [*wanted]
    shared = _count_shared(new_in_answer, new_in_reference)
    recall, precision = shared / max(1, len(new_in_reference)), shared / max(1, len(new_in_answer))
    if not is_phrase(reference):
        completeness = recall**3  # of a sentence, the one term that is missing may be the answer
    elif recall < 1 and spells_out(answer, reference):
        completeness = recall = 1.0
    else:
        completeness = recall
    # Precision counts only as far as the answer covers the reference, or a fragment would score in
    # full. An answer that gives the whole reference loses nothing by saying more.
    shared_with_question = _count_shared(given, wanted) if question_terms else shared
    earned_precision = min(precision, recall + shared_with_question / max(1, len(wanted)))
    return Overlap(recall, precision, max(completeness, earned_precision), not new_in_answer)


def _count_shared(given: Sequence[str], wanted: Sequence[str]) -> int:
    """A term that both have twice counts twice."""
    unmatched = dict.fromkeys(wanted, 0)
    for term in wanted:
        unmatched[term] += 1
    for term in given:
        if unmatched.get(term):
            unmatched[term] -= 1
    return len(wanted) - sum(unmatched.values())
