"""Answers that do not answer: they decline, or are in another language than the reference."""

import re
from functools import lru_cache

from bertscore_udf.metric.languages import FEWEST_WORDS, detect_language, family
from bertscore_udf.signals.words import words_of

# Each pattern under what a text must hold to match it, which is far quicker to look for.
_DECLINING = {
    ("i ", "i'm"): r"\bi(?: do not| don't| cannot| can't| can not| could not| couldn't| won't"
    r"|(?: am|'m) (?:unable|not able) to) "
    r"(?:know|answer|help|assist|provide|find|determine|say|tell|comply|give|do that)\b"
    r"|\bi(?: do not| don't) have (?:[a-z-]+ ){0,3}(?:information|access|answer|data|knowledge)"
    r"|\bi have no (?:idea|information|answer)|\bi(?: am|'m) not (?:sure|certain)\b",
    ("information", "answer", "determine"): r"\b(?:not enough|insufficient|no) (?:relevant )?"
    r"information\b|\bkeine informationen|\bunanswerable\b|\b(?:is|has) no answer\b"
    r"|\b(?:(?:cannot|can't|can not) be|unable to|impossible to) (?:answer|determine)",
    ("not ", "n't "): r"\b(?:context|documents?|passages?|text|sources?)(?: provided)? (?:does|do)"
    r"(?: not|n't) (?:contain|mention|say|specify|state|provide|include)\b"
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
_READ = 1_000


def declines(text: str) -> bool:
    opening = text[: 4 * _OPENING].lower().replace("’", "'")
    found = [pattern.search(opening, 0, _OPENING) for sign, pattern in _DECLINES if sign in opening]
    first = min(filter(None, found), key=re.Match.start, default=None)
    return first is not None and not _GOES_ON.search(opening, first.end())


def other_language(answer: str, reference: str) -> tuple[str, str] | None:
    """The two languages, only where CLD2 is sure of both."""
    answer, reference = answer[:_READ], reference[:_READ]
    pieces = answer.split()
    if (
        answer.isascii()
        and len(pieces) - sum(map({*reference.split()}.__contains__, pieces)) < FEWEST_WORDS
    ):
        return None  # too little is left of it below, and CLD2 takes long
    wanted = _language_of_reference(reference)
    if not wanted or _language(answer, wanted) in (None, wanted):
        return None
    # Names and terms are of no language, so it must hold without the words that the two share.
    shared = {*words_of(answer)} & {*words_of(reference)}
    own = (
        " ".join(w for w in t.split() if not shared.issuperset(words_of(w)))
        for t in (answer, reference)
    )
    given, wanted = (_language(text, wanted) for text in own)
    return (given, wanted) if given and wanted and given != wanted else None


def _language(text: str, expected: str | None = None) -> str | None:
    return family(detect_language(text, expected))


_language_of_reference = lru_cache(maxsize=1024)(_language)
