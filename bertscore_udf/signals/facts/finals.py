"""The final result of an answer that shows its working."""

import re

from bertscore_udf.memo import text_cache
from bertscore_udf.signals.facts.asides import plain_figures, without_asides
from bertscore_udf.signals.facts.numbers import (
    HINTED,
    WEAK,
    Number,
    find_numbers,
    unmatched_numbers,
)

ANSWER_MARK = re.compile(
    r"(?=\b\w|[\\#<答정])"  # skips the positions at which no mark can start
    r"(?:\\boxed\{|####|<answer>|答案[是为:]+|答え[は:]|정답[은:]|(?<![^\n])a: (?=\S{1,20}$)"
    r"|\b(?:answers are\b:?)|\b(?:answers?|antwort|respuesta|réponse|resposta|risposta|ответ)"
    r"(?: ?[:=]|(?: here| choice| option)? (?:is|would be|should be|must be|ist|lautet|es|est)\b:?)"
    r"|\b(?:correct|best|right) (?:option|choice) is\b:?|\b(?:label|verdict|result) ?:)",
    re.I,
)
# Every mark holds one of these, and they are far quicker to look for.
_MAY_BE_MARKED = re.compile(
    "boxed|####|answer|答|정답|antwort|respuesta|réponse|sposta|ответ|option|choice|:"
)
_SENTENCE_END = re.compile(r"[.!?。](?=\s+[^\sa-z])|\n|</answer>")
_ARITHMETIC = re.compile(r"[\d)%] ?[-+*/x×÷] ?[($€£]{0,2}\d[^=\n]{0,60}=")
_CONCLUSION = re.compile(
    r"(?:[.,;] |\n)(?:so|therefore|thus|hence|that (?:is|makes|leaves))\b", re.I
)
_MAX_MARKED_CHARACTERS = 300


def marked_answer(text: str) -> str | None:
    """What follows the last mark such as "Answer:", to the end of its sentence."""
    if not _MAY_BE_MARKED.search(text.lower()):
        return None
    for mark in reversed(list(ANSWER_MARK.finditer(text))[-3:]):
        rest = text[mark.end() : mark.end() + _MAX_MARKED_CHARACTERS].lstrip()
        rest = rest.rpartition("}")[0] if mark[0].endswith("{") else rest
        answer = _SENTENCE_END.split(rest, maxsplit=1)[0].strip()
        if answer:
            return answer
    return None


@text_cache(max_characters=200_000)
def figure_asked_for(reference: str, english: bool) -> Number | None:
    """The figure of a reference that is only a figure, or a worked sum that ends in one."""
    text = plain_figures(reference).strip()
    marked = marked_answer(text)
    if marked is None and "=" in text and _ARITHMETIC.search(text):
        stated = final_figures(text, english)
        if len(stated) != 1 or len(text) >= 2_000:
            return None
        words_after_it = text.lower().rpartition(stated[0].text)[2].split()
        return stated[0] if len(words_after_it) < 6 else None
    text = (marked or text).rstrip(".").lower()
    numbers = find_numbers(text, english) if len(text) <= 40 else []
    if len(numbers) != 1:
        return None
    rest = text.replace(numbers[0].text, "").split()
    is_alone = not rest or (marked is not None and len(rest) < 3)
    return numbers[0] if is_alone and numbers[0].certainty > WEAK else None


def final_figures(text: str, english: bool) -> list[Number]:
    """The figures of the marked answer, or of the last step that has any, or of the whole text."""

    def figures(part: str) -> list[Number]:
        numbers = find_numbers(without_asides(part), english) if part else []
        return [number for number in numbers if number.certainty > HINTED or number.values == (0,)]

    stated = figures((marked_answer(text) or "").rpartition("=")[2])
    if stated:
        return stated
    if "=" in text and _ARITHMETIC.search(text):
        sentences = _SENTENCE_END.split(text)
        steps = [step for sentence in sentences for step in _CONCLUSION.split(sentence)][-20:]
    else:
        steps = _CONCLUSION.split(text)[1:][-1:]  # what follows the last "therefore", if any
    for step in reversed(steps):
        stated = figures(step.rpartition("=")[2])
        if stated:
            return stated
    return figures(text)


def is_figure(number: Number, wanted: Number) -> bool:
    """A bare figure may leave out the scale, as a table in millions does."""
    is_bare = wanted.unscaled is None and number.unscaled in wanted.values
    return is_bare or not unmatched_numbers([wanted], [number])
