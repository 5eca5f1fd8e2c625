"""What an answer ends up saying, where it works its way there."""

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
_MOST_CHARACTERS = 300


def marked_answer(text: str) -> str | None:
    """What follows the last mark such as "Answer:", to the end of its sentence."""
    if not _MAY_BE_MARKED.search(text.lower()):
        return None
    for mark in reversed(list(ANSWER_MARK.finditer(text))[-3:]):
        rest = text[mark.end() : mark.end() + _MOST_CHARACTERS].lstrip()
        rest = rest.rpartition("}")[0] if mark[0].endswith("{") else rest
        if found := _SENTENCE_END.split(rest, maxsplit=1)[0].strip():
            return found
    return None


@text_cache(max_characters=200_000)
def figure_asked_for(reference: str, english: bool) -> Number | None:
    """Of a reference that is a figure, or a worked sum that ends in one."""
    text = plain_figures(reference).strip()
    if (marked := marked_answer(text)) is None and "=" in text and _ARITHMETIC.search(text):
        stated = final_figures(text, english)
        return (
            stated[0]
            if len(stated) == 1 and len(text) < 2_000 and _ends_in(text, stated[0])
            else None
        )
    text = (marked or text).rstrip(".").lower()
    if len(text) > 40 or len(numbers := find_numbers(text, english)) != 1:
        return None
    rest = text.replace(numbers[0].text, "").split()
    is_alone = not rest or (marked is not None and len(rest) < 3)
    return numbers[0] if is_alone and numbers[0].certainty > WEAK else None


def final_figures(text: str, english: bool) -> list[Number]:
    """Those of its marked answer, or of a worked sum's last step, or else all that it states."""

    def figures(part: str) -> list[Number]:
        found = find_numbers(without_asides(part), english)
        return [each for each in found if each.certainty > HINTED or each.values == (0,)]

    if stated := figures((marked_answer(text) or "").rpartition("=")[2]):
        return stated
    if _ARITHMETIC.search(text) or _CONCLUSION.search(text):
        steps = [part for each in _SENTENCE_END.split(text) for part in _CONCLUSION.split(each)]
        for step in reversed(
            steps[-20:] if _ARITHMETIC.search(text) else _CONCLUSION.split(text)[-1:]
        ):
            if stated := figures(step.rpartition("=")[2]):
                return stated
    return figures(text)


def is_figure(number: Number, wanted: Number) -> bool:
    """A bare figure may leave out the scale, as a table in millions does."""
    is_bare = wanted.unscaled is None and number.unscaled in wanted.values
    return is_bare or not unmatched_numbers([wanted], [number])


def _ends_in(text: str, number: Number) -> bool:
    return len(text.lower().rpartition(number.text)[2].split()) < 6
