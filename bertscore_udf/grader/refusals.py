"""Whether a text declines to answer: by its meaning, or without a model by common phrases."""

import re
from collections.abc import Sequence

from bertscore_udf.grader.content import sentences_of
from bertscore_udf.grader.entailment import Steps
from bertscore_udf.grader.grade import Grade
from bertscore_udf.grader.logistic import Evidence
from bertscore_udf.grader.terms import word_count

# The key of each pattern lists substrings. The pattern runs only on a text that has one of them.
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
    ("nicht",): r"\bich weiß (?:es |das )?(?:leider )?nicht|weiß ich (?:leider )?nicht"
    r"|\bnicht beantworten",
    ("je ne ",): r"\bje ne (?:sais pas|peux pas (?:vous )?(?:répondre|aider))",
    ("no lo s", "no sé", "no puedo", "não sei", "non lo so"): r"\bno (?:lo sé|sé\b|puedo "
    r"(?:responder|ayudar))|\bnão sei\b|\bnon lo so\b",
    ("не ", "我不", "无法", "ません", "모르"): r"\bя не знаю|не могу ответить|我不知道|无法回答"
    r"|[わ分]かりません|모르겠습니다",
}
_DECLINING_PATTERNS = [
    (substring, re.compile(pattern))
    for substrings, pattern in _DECLINING.items()
    for substring in substrings
]
_BARE_REFUSAL = re.compile(
    r"\W*(?:unknown|not known|n/a|no answer|no idea|not (?:mentioned|stated|specified))\W*$"
)
_GOES_ON = re.compile(
    r"\b(?:but|however|aber|jedoch|mais|pero)\b(?!,? (?:i|you|please|if)\b)"
    r"|\bbut i (?:think|believe)"
)
_PHRASE_CHARACTERS = 250  # a refusal phrase must be within this many characters of the start
_OPENING_CHARACTERS = 1_000  # and a "but" within this many cancels it

_REFUSAL = "I cannot provide the requested information."
# The model gives many refusals a low entailment, but it gives other texts almost none.
_LIKELY_ENTAILMENT = 0.1
_CLEAR_ENTAILMENT = 0.5
_REPLY = 'The assistant replied: "{}"'
_REPORTED_REFUSAL = "The assistant is unable to give the requested information."
_REPORTED_ENTAILMENT = 0.8
_MAX_PREMISE_CHARACTERS = 300
_MIN_WORDS = 3
_MAX_SHORT_WORDS = 30  # a longer text often says in passing what somebody cannot do
_OBSTACLE = re.compile(r"\b(?:not|cannot|unable|without|sorry|unfortunately)\b|n['’]t\b", re.I)


def answer_declines(answer: str, language: str, grade: Grade, has_model: bool) -> Steps[bool]:
    """`grade` is what the answer gets if it is no refusal."""
    sentences = sentences_of(answer, language)
    if _declines_by_phrase(" ".join(sentences)):
        return True
    if not has_model:
        return False
    excerpt = _excerpt(sentences)
    if grade.evidence is None:  # it states another value, so it has most likely answered
        return bool(_OBSTACLE.search(answer)) and (yield from _probably_declines(excerpt))
    if grade.probability >= 0.5 and _goes_on(answer):
        return False
    if _seems_to_answer(answer, grade.evidence, grade.probability):
        return (yield from _entails_a_refusal(excerpt, _CLEAR_ENTAILMENT))
    return (yield from _probably_declines(excerpt))


def reference_declines(reference: str, has_model: bool) -> Steps[bool]:
    """It must do so clearly, because every refusal is right against a reference that declines."""
    if word_count(reference) > _MAX_SHORT_WORDS:
        return False
    if _declines_by_phrase(reference):
        return True
    return has_model and (yield from _entails_a_refusal(reference, _CLEAR_ENTAILMENT))


def _declines_by_phrase(text: str) -> bool:
    opening = text[:_OPENING_CHARACTERS].lower().replace("’", "'")
    matches = [
        pattern.search(opening, 0, _PHRASE_CHARACTERS)
        for substring, pattern in _DECLINING_PATTERNS
        if substring in opening
    ]
    matches.append(_BARE_REFUSAL.match(opening, 0, _PHRASE_CHARACTERS))
    first = min(filter(None, matches), key=re.Match.start, default=None)
    return first is not None and not _GOES_ON.search(opening, first.end())


def _goes_on(text: str) -> bool:
    """Whether it turns from a disclaimer to something else, as in "I can't be sure, but ..."."""
    opening = text[:_OPENING_CHARACTERS].lower()
    # "Sorry" is blanked out, because "Sorry, but" starts a refusal and does not end one.
    disclaimer = _OBSTACLE.search(opening.replace("sorry", " " * 5))
    return disclaimer is not None and _GOES_ON.search(opening, disclaimer.end()) is not None


def _seems_to_answer(answer: str, evidence: Evidence, chance_right: float) -> bool:
    """Whether it looks like an answer, right or wrong, so that only a clear refusal counts."""
    # The reference with a "not" added has a high precision. It is wrong, and it is no refusal.
    if evidence.entailment >= 0.5 or evidence.precision > 0.75:
        return True
    if word_count(answer) <= _MAX_SHORT_WORDS:
        return evidence.consistency < 0.1  # it contradicts the reference
    return chance_right >= 0.5


def _excerpt(sentences: Sequence[str]) -> str:
    """The part of an answer that the model reads. A long one may explain itself, then decline."""
    text = " ".join(sentences)
    if len(text) <= _MAX_PREMISE_CHARACTERS:
        return text
    with_obstacles = list(filter(_OBSTACLE.search, sentences))
    return " ".join((with_obstacles or sentences)[:2])


def _probably_declines(text: str) -> Steps[bool]:
    if (yield from _entails_a_refusal(text, _LIKELY_ENTAILMENT)):
        return True
    if not _OBSTACLE.search(text) or word_count(text) < _MIN_WORDS:
        return False
    # Given the text as reported speech, the model also finds refusals in the third person.
    (verdict,) = yield [(_REPLY.format(text[:_MAX_PREMISE_CHARACTERS]), _REPORTED_REFUSAL)]
    return verdict.entailment > _REPORTED_ENTAILMENT


def _entails_a_refusal(text: str, min_entailment: float) -> Steps[bool]:
    if word_count(text) < _MIN_WORDS:
        return False
    (verdict,) = yield [(text[:_MAX_PREMISE_CHARACTERS], _REFUSAL)]
    return verdict.entailment > min_entailment
