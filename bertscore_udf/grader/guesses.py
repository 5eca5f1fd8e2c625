"""Finds an answer that lists several guesses, in the hope that the reference is among them."""

import re
from collections.abc import Sequence

from bertscore_udf.grader.statements import is_phrase
from bertscore_udf.grader.terms import terms_of, word_count

_ITEM_SEPARATOR = re.compile(r",? (?:or|oder|ou) |, |; |/|、|或者?")
_ALTERNATIVES = re.compile(r" (?:or|oder|ou) |或")
_HEDGE = re.compile(
    r"\b(?:either|(?:could|might|may|can) be|maybe|perhaps|possibly|probably|one of)\b", re.I
)


def is_one_of_several_guesses(sentences: Sequence[str], reference: str, language: str) -> bool:
    """Whether every sentence that gives the reference offers alternatives to it."""
    if not is_phrase(reference) or _ITEM_SEPARATOR.search(reference):
        return False  # a reference that is a list asks for one
    reference_terms, words = set(terms_of(reference, language)), word_count(reference)
    with_reference = [
        sentence
        for sentence in sentences
        if not reference_terms.isdisjoint(terms_of(sentence, language))
    ]
    if not with_reference:
        return False
    is_one_a_line = len(sentences) > 2 and max(map(word_count, sentences)) <= min(words, 2)
    if is_one_a_line and len(with_reference) == 1:
        return True
    return all(_lists_guesses(sentence, words) for sentence in with_reference)


def _lists_guesses(sentence: str, reference_words: int) -> bool:
    first, *others = [item for item in _ITEM_SEPARATOR.split(sentence) if item.strip()] or [""]
    if not others or any(word_count(item) > reference_words + 2 for item in others):
        return False
    has_no_lead_in = word_count(first) <= reference_words + 1
    has_alternatives = _ALTERNATIVES.search(sentence) is not None
    signs_of_a_list = has_no_lead_in + has_alternatives + (len(others) > 1)
    is_hedged = has_alternatives and _HEDGE.search(first)
    return signs_of_a_list > 1 or bool(is_hedged)
