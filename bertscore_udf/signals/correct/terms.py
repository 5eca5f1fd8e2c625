"""How many of one text's words another gives, in any spelling."""

import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import regex

from bertscore_udf.encoder.texts import normalised
from bertscore_udf.signals.facts import english
from bertscore_udf.signals.words import UNSPACED, words_of

_ACCENT = regex.compile(r"(?<=\p{Latin})\p{M}+")
_TWO_CHARACTERS = regex.compile(rf"[{UNSPACED}]{{2}}")  # most words of those scripts have two
_WITHIN_A_FIGURE = re.compile(r"(?<=\d)(?:,(?=\d{3}\b)|(?:st|nd|rd|th)\b|\.0+\b)")
_RUN_TOGETHER = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]|\d)|(?<=\d)(?=[a-z]{2})")
_POINT = re.compile(r"(?<=\d)[.,](?=\d)")
_AS_DIGITS = {word: str(n) for word, n in (english.CARDINALS | english.ORDINALS).items()}
_MINOR = english.FUNCTION_WORDS - {"may", "us", "will", "all", "more"}
_STEM = 6  # letters
_ENDING = re.compile(r"(?<=[a-z]{3})(?:ing|ed|es|e|s)$")


class Terms(NamedTuple):
    counts: Counter[str]  # of stems; without minor words, if there are others
    words: int  # where no spaces are written, two characters count as one


def terms_of(text: str) -> Terms:
    return _cached(text) if len(text) < 2_000 else _terms(text)


def _terms(text: str) -> Terms:
    text = text if text.isascii() else _ACCENT.sub("", normalised(text, "NFKD"))
    words = words_of(_POINT.sub("p", _RUN_TOGETHER.sub(" ", _WITHIN_A_FIGURE.sub("", text))))
    main = [word for word in words if word not in _MINOR] or words or text.split()
    main += [] if text.isascii() else _TWO_CHARACTERS.findall(text, overlapped=True)
    size = len(words) if text.isascii() else min(len(words), len(text.split()) + len(words) // 2)
    return Terms(Counter(map(_stem, main)), size)


_cached = lru_cache(maxsize=1024)(_terms)


@lru_cache(maxsize=65_536)
def _stem(word: str) -> str:
    word = _AS_DIGITS.get(word, word)
    return _ENDING.sub("", word)[:_STEM] if word.isalpha() else word


def share_given(wanted: Terms, given: Terms) -> float:
    return (wanted.counts & given.counts).total() / max(1, wanted.counts.total())
