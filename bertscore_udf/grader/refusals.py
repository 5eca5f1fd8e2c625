"""Whether a text declines to answer: by its meaning, or without a model by common phrases."""

import re

from bertscore_udf.grader.entailment import Steps
from bertscore_udf.grader.terms import word_count

# Each pattern under what a text must hold to match it, which is far quicker to look for.
_DECLINING = {
    ("i ", "i'm"): r"\bi(?: do not| don't| cannot| can't| can not| could not| couldn't| won't"
    r"|(?: am|'m) (?:unable|not able) to) "
    r"(?:know|answer|help|assist|provide|find|determine|say|tell|comply|give|do that)\b"
    r"|\bi(?: do not| don't) have (?:[a-z-]+ ){0,3}(?:information|access|answer|data|knowledge)"
    r"|\bi have no (?:idea|information|answer)|\bi(?: am|'m) not (?:sure|certain)\b",
    ("information", "answer", "determine"): r"\b(?:not enough|insufficient|no) (?:[a-z]+ )?"
    r"information\b|\bkeine informationen|\bunanswerable\b|\b(?:is|has) no answer\b"
    r"|\b(?:(?:cannot|can't|can not) be|unable to|(?:im|not )possible to) (?:answer|determine)",
    ("not ", "n't "): r"\b(?:context|documents?|passages?|text|sources?|information|evidence)"
    r"(?: provided)? (?:does|do)(?: not|n't) (?:[a-z]+ly )?"
    r"(?:contain|mention|say|specify|state|provide|include)\b"
    r"|(?:not|n't) (?:say|specify)\W*$"
    r"|\bnot (?:mentioned|stated|specified|provided|found|given) in the "
    r"(?:\w+ )?(?:context|document|passage|text|source)",
    (
        "",
    ): r"^\W*(?:unknown|not known|n/a|no answer|no idea|not (?:mentioned|stated|specified))\W*$",
    ("nicht",): r"\bich weiß (?:es |das )?(?:leider )?nicht|weiß ich (?:leider )?nicht"
    r"|\bnicht beantworten",
    ("je ne ",): r"\bje ne (?:sais pas|peux pas (?:vous )?(?:répondre|aider))",
    ("no lo s", "no sé", "no puedo", "não sei", "non lo so"): r"\bno (?:lo sé|sé\b|puedo "
    r"(?:responder|ayudar))|\bnão sei\b|\bnon lo so\b",
    ("не ", "我不", "无法", "ません", "모르"): r"\bя не знаю|не могу ответить|我不知道|无法回答"
    r"|[わ分]かりません|모르겠습니다",
}
_DECLINES = [(sign, re.compile(pattern)) for signs, pattern in _DECLINING.items() for sign in signs]
_GOES_ON = re.compile(
    r"\b(?:but|however|aber|jedoch|mais|pero)\b(?!,? (?:i|you|please|if)\b)"
    r"|\bbut i (?:think|believe)"
)
_OPENING = 250  # characters

_REFUSAL = "I cannot provide the requested information."
# The model gives many refusals little probability, but almost none to other texts.
_LIKELY = 0.1
# For where a mistake costs more: an answer that seems right, or a reference, against which every
# refusal would then be right.
_CLEAR = 0.5
_REPLY = 'The assistant replied: "{}"'
_REPORTED_REFUSAL = "The assistant is unable to give the requested information."
_CLEAR_AS_REPORTED = 0.8
_MAX_PREMISE_CHARACTERS = 300
_MIN_WORDS, _MAX_REFERENCE_WORDS = 3, 30
_OBSTACLE = re.compile(r"\b(?:not|cannot|unable|without|sorry|unfortunately)\b|n['’]t\b", re.I)


def declines_by_phrase(text: str) -> bool:
    opening = text[: 4 * _OPENING].lower().replace("’", "'")
    matches = (regex.search(opening, 0, _OPENING) for sign, regex in _DECLINES if sign in opening)
    first = min(filter(None, matches), key=re.Match.start, default=None)
    return first is not None and not _GOES_ON.search(opening, first.end())


def goes_on(text: str) -> bool:
    """Whether it turns from a disclaimer to something else, as in "I can't be sure, but ..."."""
    opening = text[: 4 * _OPENING].lower()
    disclaimer = _OBSTACLE.search(opening.replace("sorry", " " * 5))  # "Sorry, but" turns nowhere
    return disclaimer is not None and _GOES_ON.search(opening, disclaimer.end()) is not None


def names_an_obstacle(text: str) -> bool:
    return _OBSTACLE.search(text) is not None


def answer_declines(sentences: list[str], asks_model: bool, must_be_clear: bool) -> Steps[bool]:
    text = " ".join(sentences)
    if declines_by_phrase(text):
        return True
    if len(text) > _MAX_PREMISE_CHARACTERS:  # a long answer may explain itself before it gives up
        text = " ".join([s for s in sentences if _OBSTACLE.search(s)][:2] or sentences[:2])
    if not asks_model:
        return False
    if (yield from _means_a_refusal(text, _CLEAR if must_be_clear else _LIKELY)):
        return True
    if must_be_clear or not names_an_obstacle(text) or word_count(text) < _MIN_WORDS:
        return False
    # Put as a report, the model also knows refusals that are not in the first person.
    (verdict,) = yield [(_REPLY.format(text[:_MAX_PREMISE_CHARACTERS]), _REPORTED_REFUSAL)]
    return verdict.entailment > _CLEAR_AS_REPORTED


def reference_declines(reference: str, has_model: bool) -> Steps[bool]:
    if word_count(reference) > _MAX_REFERENCE_WORDS:
        return False
    if declines_by_phrase(reference):
        return True
    return has_model and (yield from _means_a_refusal(reference, _CLEAR))


def _means_a_refusal(text: str, min_entailment: float) -> Steps[bool]:
    if word_count(text) < _MIN_WORDS:
        return False
    (verdict,) = yield [(text[:_MAX_PREMISE_CHARACTERS], _REFUSAL)]
    return verdict.entailment > min_entailment
