"""One answer against one reference. The reference says what kind of answer is wanted."""

import re
from collections.abc import Callable
from typing import NamedTuple

from bertscore_udf.signals.correct.choices import choice_asked_for, final_choice
from bertscore_udf.signals.correct.fields import fields_asked_for, fields_given, wrong_fields
from bertscore_udf.signals.correct.terms import share_given, terms_of
from bertscore_udf.signals.facts.asides import without_citations
from bertscore_udf.signals.facts.finals import (
    figure_asked_for,
    final_figures,
    is_figure,
    marked_answer,
)

_FEW_WORDS, _SENTENCE_WORDS = 4, 7
_OF_MEANING = 0.75  # the rest is of words
_ALL_WORDS = 4  # a power, so that it counts only when nearly all are there
_PART_OF_A_NAME = 0.8  # for an answer that has nothing but words of the reference
_SENTENCE = re.compile(r"(?<=[.!?。])\s+")
_ITEM = re.compile(r",? or |, |; |\n|/|、")
_HEDGE = re.compile(
    r"\b(?:either|(?:could|might|may|can) be|maybe|perhaps|possibly|one of)\b", re.I
)


class Grade(NamedTuple):
    value: float
    reason: str
    is_exact: bool = False  # by a choice, a figure or fields, so the fact rules add nothing
    wrong_fields: tuple[str, ...] = ()


def grade(answer: str, reference: str, english: bool, meaning: float) -> Grade:
    """`meaning` is BERTScore's recall, from 0 for unrelated texts to 1."""
    if asked := fields_asked_for(reference):
        if (given := fields_given(answer, asked[0])) is None:
            return Grade(0.0, "the reference is JSON, and the answer holds none of its kind", True)
        if not (wrong := wrong_fields(asked[1], given)):
            return Grade(1.0, "it has every field of the reference", True)
        value = 0.4 * max(0.0, 1 - len(wrong) / len(asked[1]))  # one wrong field is a wrong answer
        return Grade(value, f"these fields differ: {', '.join(wrong[:5])}", True, tuple(wrong))
    if choice := choice_asked_for(reference):
        chosen = final_choice(answer, is_letter=len(choice) == 1)
        if chosen or not reference.partition(") ")[2]:
            made = f"its final choice is {chosen}" if chosen else "it makes no single choice"
            return Grade(float(chosen == choice), f"{made}, and the reference's is {choice}", True)
        reference = reference.partition(" ")[2]  # it may give the choice's text
    if figure := figure_asked_for(reference, english):
        value, how = _without_lists(
            answer, 1, lambda text: any(is_figure(n, figure) for n in final_figures(text, english))
        )
        return Grade(
            value, f"it {'gives' if value else 'does not end at'} {figure.text}{how}", True
        )
    return _by_words_and_meaning(without_citations(answer), without_citations(reference), meaning)


def supported(answer: str, passages: str, meaning: float) -> Grade:
    """`meaning` is BERTScore's precision."""
    words = share_given(terms_of(without_citations(answer)), terms_of(passages))
    return Grade(
        _covered(meaning, words),
        f"the passages support {meaning:.0%} of its meaning and {words:.0%} of its words",
    )


def sentence_share(reference: str) -> float:
    """0 for a few words and 1 for a sentence. A long phrase is some of each."""
    words = terms_of(reference).words
    if words > 2 and reference.endswith(tuple(".!?。")) and not reference.istitle():
        return 1.0
    return min(1.0, max(0.0, (words - _FEW_WORDS) / (_SENTENCE_WORDS - _FEW_WORDS)))


def _by_words_and_meaning(answer: str, reference: str, meaning: float) -> Grade:
    wanted = terms_of(reference)
    as_sentence = sentence_share(reference)
    value, reasons = 0.0, []
    if as_sentence < 1:

        def gives(text: str) -> float:
            given = terms_of(text)
            return max(share_given(wanted, given), _PART_OF_A_NAME * share_given(given, wanted))

        final = marked_answer(answer) or answer
        words, how = (
            (gives(final), "")
            if _ITEM.search(reference)
            else _without_lists(final, wanted.words, gives)
        )
        value += (1 - as_sentence) * words**2
        reasons.append(f"it gives {words:.0%} of the reference's few words{how}")
    if as_sentence:
        words = share_given(wanted, terms_of(answer))
        value += as_sentence * _covered(meaning, words)
        reasons.append(
            f"it covers {meaning:.0%} of the reference's meaning and {words:.0%} of its words"
        )
    return Grade(value, "; ".join(reasons))


def _covered(meaning: float, words: float) -> float:
    # Other text around the same words moves the encoder's vectors, and must cost nothing.
    share = max(_OF_MEANING * meaning + (1 - _OF_MEANING) * words, words**_ALL_WORDS)
    # A right rewording shares about half. What lies above that is mostly wording.
    return min(1.3 * share, 0.2 + 0.8 * share)


def _without_lists(answer: str, words: int, gives: Callable[[str], float]) -> tuple[float, str]:
    """What is only one of several guesses counts for its share of them."""
    if not (value := float(gives(answer))):
        return 0.0, ""
    kept, guesses = [], 1
    for sentence in _SENTENCE.split(answer):
        first, *others = items = [each for each in _ITEM.split(sentence) if each.strip()] or [""]
        is_list = others and all(len(each.split()) <= words + 2 for each in others)
        is_bare, is_open = len(first.split()) <= words + 1, " or " in sentence
        if is_list and (
            is_bare + is_open + (len(items) > 2) > 1 or (is_open and _HEDGE.search(first))
        ):
            guesses = max(guesses, len(items))
        else:
            kept.append(sentence)
    if guesses == 1 or (rest := float(gives(" ".join(kept)))) >= value:
        return value, ""
    return max(rest, value / guesses), f", as one of {guesses} guesses"
