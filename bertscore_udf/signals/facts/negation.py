"""Whether one English text denies what the other affirms."""

import re
from itertools import chain, takewhile
from typing import NamedTuple

from bertscore_udf.memo import WordMemo
from bertscore_udf.signals.facts import english

_AUXILIARIES = "do does did is are was were has have should would could"
_RUN_TOGETHER = [f"{verb}nt" for verb in _AUXILIARIES.split()]
_SPELLINGS = (
    (re.compile(r"\b(?:can['’]?t|cannot|won['’]t)\b"), "can not"),
    (re.compile(rf"n['’]t\b|\b(?:{'|'.join(_RUN_TOGETHER)})\b"), " not"),
    # These deny nothing.
    (
        re.compile(
            r"\b(?:(?:not (?:only|just|merely|least|until)|or not|no matter"
            r"|(?:no|without|without a) doubt)\b|no\. ?(?=\d))"
        ),
        " ",
    ),
    (re.compile(r"non(?<!\wnon)[- ]"), "non"),
)
_NEGATION_WORDS = english.NEGATORS | {"t", "cannot", "cant", "non", *_RUN_TOGETHER}
_WORD = re.compile(r"[a-z]+|[.,;:!?]")
_GOVERNED_WORDS = 4  # a negator can govern this many words after it
_MAX_SHORT_WORDS = 14  # in so short a text, a lone negator governs all of it
_LONG_WORDS = 80  # in a longer text, shared words do not show which statement is denied
_CONTEXT_WORDS = 8  # on each side of a negator; they tell which statement it is in
_MIN_SHARED_CONTEXT = 0.4
_NOT_NEGATIVE = re.compile("under|uni(?![nm])|until")
_ADJECTIVE_ENDS = ("ble", "ent", "ate", "ive", "al", "ly", "ete")


class Polarity(NamedTuple):
    negations: list[tuple[str, str]]  # each negator, with the first content word after it
    affirmed: frozenset[str]  # stems of the words that no negator governs
    words: frozenset[str]
    length: int
    answer: str | None  # a leading yes or no
    contexts: list[frozenset[str]]  # for each negation, the stems of the content words around it

    @property
    def is_long(self) -> bool:
        return self.length > _LONG_WORDS


def may_deny(ours: frozenset[str], theirs: frozenset[str]) -> bool:
    """A quick test on the two texts' words. If it is false, `flipped` would find nothing."""
    if not (_NEGATION_WORDS.isdisjoint(ours) and _NEGATION_WORDS.isdisjoint(theirs)):
        return True
    bases = set(chain.from_iterable(map(_BASES.__getitem__, ours ^ theirs)))
    return not (bases.isdisjoint(ours) and bases.isdisjoint(theirs))


def find_polarity(text: str) -> Polarity:
    text = text.lower()
    for pattern, spelling in _SPELLINGS:
        text = pattern.sub(spelling, text)
    words = _WORD.findall(text)
    opens_with_answer = words[:1] in (["yes"], ["no"]) and not "".join(words[1:2]).isalpha()
    answer = words.pop(0) if opens_with_answer else None
    negations, contexts, affirmed, governed_until = [], [], set(), -1
    for index, word in enumerate(words):
        if word in english.NEGATORS:
            governed = words[index + 1 : index + 1 + _GOVERNED_WORDS]
            ahead = (later for later in governed if later not in english.FUNCTION_WORDS)
            if word != "nor":  # one negation with its "neither"
                negations.append((word, next(ahead, "")))
                contexts.append(_context(words, index))
            governed_until = index + _GOVERNED_WORDS
        elif not word.isalpha():
            governed_until = -1
        elif index > governed_until:
            affirmed.add(_STEMS[word])
    return Polarity(negations, frozenset(affirmed), frozenset(words), len(words), answer, contexts)


def _context(words: list[str], index: int) -> frozenset[str]:
    before = takewhile(_is_within_sentence, reversed(words[max(0, index - _CONTEXT_WORDS) : index]))
    after = takewhile(_is_within_sentence, words[index + 1 : index + 1 + _CONTEXT_WORDS])
    near = {*before, *after} - english.FUNCTION_WORDS - english.NEGATORS
    return frozenset(_STEMS[word] for word in near if word.isalpha())


def _is_within_sentence(word: str) -> bool:
    return word not in ".;!?"


def flipped(ours: Polarity, theirs: Polarity) -> tuple[list[str], list[str]]:
    """The denials of each text that the other contradicts."""
    if ours.answer and theirs.answer and ours.answer != theirs.answer:
        return [ours.answer], [theirs.answer]
    our_denials, their_denials = _contradicted(ours, theirs), _contradicted(theirs, ours)
    if our_denials and their_denials:  # the negation has moved to another statement
        return our_denials, their_denials
    return _surplus(ours, theirs, our_denials), _surplus(theirs, ours, their_denials)


def _surplus(ours: Polarity, theirs: Polarity, contradicted: list[str]) -> list[str]:
    extra = len(ours.negations) - len(theirs.negations)
    has_surplus = extra > 0 and extra > len(_negative_words(theirs, ours))
    if has_surplus and not (theirs.answer == "no" and extra == 1):
        is_short = max(ours.length, theirs.length) <= _MAX_SHORT_WORDS
        return contradicted or [
            " ".join(negation).strip(" .,;:!?")
            for negation, context in zip(ours.negations, ours.contexts, strict=True)
            if is_short or (not (ours.is_long or theirs.is_long) and _is_affirmed(context, theirs))
        ]
    if extra < 0 or "less" in theirs.words - ours.words:
        return []
    negated_by_prefix = []  # "unavailable" against a plain "available"
    for word in sorted(filter(_BASES.__getitem__, ours.words - theirs.words)):
        base = _base(word, theirs.words)
        if base and base not in ours.words and _STEMS[base] in theirs.affirmed:
            negated_by_prefix.append(word)
    return negated_by_prefix


def _is_affirmed(context: frozenset[str], theirs: Polarity) -> bool:
    """Whether they make the same statement without a negator, though in another verb."""
    shared = len(context & theirs.affirmed)
    denied = any(len(context & other) >= 2 for other in theirs.contexts)
    return shared >= max(2, _MIN_SHARED_CONTEXT * len(context)) and not denied


def _contradicted(ours: Polarity, theirs: Polarity) -> list[str]:
    denied_there = {_STEMS[head] for _, head in theirs.negations}
    return [
        f"{negator} {head}"
        for negator, head in ours.negations
        if _STEMS[head] in theirs.affirmed and _STEMS[head] not in denied_there
    ]


def _negative_words(ours: Polarity, theirs: Polarity) -> list[str]:
    """Words of ours alone that may stand for a negator of theirs."""
    return [
        word
        for word in ours.words - theirs.words
        if word.startswith(english.NEGATIVE_STEMS)
        or word.endswith("less")
        or (word.startswith(("un", "non")) and not _NOT_NEGATIVE.match(word))
        or (word.startswith(("in", "im", "ir", "il", "dis")) and word.endswith(_ADJECTIVE_ENDS))
        or _base(word, theirs.words)
    ]


def _base(word: str, known: frozenset[str]) -> str | None:
    """The known word that this one is the opposite of."""
    return next(filter(known.__contains__, _BASES[word]), None)


def _bases(word: str) -> list[str]:
    prefixes = filter(word.startswith, english.NEGATIVE_PREFIXES)
    bases = [word.removeprefix(prefix) for prefix in prefixes]
    if word.startswith("a"):
        bases = [base for base in bases if base in english.OPPOSITES_WITH_A]
    return [base for base in bases if len(base) >= 4]


def _stem(word: str) -> str:
    for ending in ("ing", "ed", "es", "s", "e", "ly"):
        if word.endswith(ending) and len(word) - len(ending) >= 3:
            return word.removesuffix(ending)
    return word


_BASES, _STEMS = WordMemo(_bases), WordMemo(_stem)
