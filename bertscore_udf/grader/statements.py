"""What the NLI model reads: each statement of a reference, against the answer's relevant part."""

import re
from collections.abc import Sequence
from math import ceil

from bertscore_udf.grader.entailment import TextPair
from bertscore_udf.grader.terms import terms_of, word_count

_MAX_PHRASE_WORDS = 6
_MAX_STATEMENTS = 8  # of a longer reference, these are spread evenly
_MAX_QUESTION_CHARACTERS = 300
_MAX_PREMISE_WORDS = 60
_NO_QUESTION = "Answer:"
_YES_OR_NO_WITH_REASONS = re.compile(r"(yes|no)[,.:;] (\S+(?: \S+){12,})", re.I)
_QUESTION_ENDS = tuple("?？.:。")


def is_phrase(text: str) -> bool:
    """A name or a few words, which state nothing without their question."""
    words = word_count(text)
    if words > _MAX_PHRASE_WORDS:
        return False
    is_sentence = words > 2 and text.endswith((".", "!", "?", "。")) and not text.istitle()
    return not is_sentence


def statements_of(reference_sentences: Sequence[str], has_question: bool) -> list[str]:
    first, *others = reference_sentences
    verdict = _YES_OR_NO_WITH_REASONS.fullmatch(first) if has_question else None
    statements = [f"{verdict[1]}.", verdict[2], *others] if verdict else [first, *others]
    return statements[:: ceil(len(statements) / _MAX_STATEMENTS)]


def pair_for(
    question: str, answer_sentences: Sequence[str], statement: str, is_main: bool, language: str
) -> TextPair:
    """`is_main` is for a reference's first statement, which answers the question."""
    question = question if is_main else ""
    excerpt = _excerpt(question, answer_sentences, statement, is_main, language)
    question = _as_question(question)
    if is_main and is_phrase(statement):
        lead_in = question or _NO_QUESTION
        return f"{lead_in} {excerpt}", f"{lead_in} {statement}"
    return f"{question} {excerpt}".lstrip(), statement


def _as_question(question: str) -> str:
    if len(question) > _MAX_QUESTION_CHARACTERS:
        # The sentence that asks may stand before instructions, or after a long context.
        end = question.rfind("?") + 1 or len(question)
        question = question[max(0, end - _MAX_QUESTION_CHARACTERS) : end]
    question = " ".join(question.split())
    if not question:
        return ""
    return question[0].upper() + question[1:] + ("" if question.endswith(_QUESTION_ENDS) else "?")


def _excerpt(
    question: str, sentences: Sequence[str], statement: str, is_main: bool, language: str
) -> str:
    """The sentences that share the most terms with the statement, in the answer's order."""
    lengths = [word_count(sentence) for sentence in sentences]
    if sum(lengths) <= _MAX_PREMISE_WORDS:
        return " ".join(sentences)
    question_terms = set(terms_of(question, language))
    wanted = set(terms_of(statement, language))

    def relevance(index: int) -> float:
        terms = set(terms_of(sentences[index], language))
        shared = len(terms & (wanted - question_terms)) + 0.3 * len(terms & question_terms)
        return shared / (1 + lengths[index]) ** 0.25

    ranked = sorted(range(len(sentences)), key=relevance, reverse=True)
    # An answer gives its conclusion first or last, and a retraction last.
    preferred = [ranked[0], 0, len(sentences) - 1, *ranked[1:3]] if is_main else ranked[:2]
    chosen: set[int] = set()
    for index in preferred:
        words_with_it = sum(lengths[other] for other in chosen | {index})
        if not chosen or words_with_it <= _MAX_PREMISE_WORDS + 20:
            chosen.add(index)
    return " ".join(sentences[index] for index in sorted(chosen))
