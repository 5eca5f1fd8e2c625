"""How many of one text's words another gives, in any spelling."""

import re
from collections import Counter
from functools import lru_cache
from itertools import chain
from typing import NamedTuple

import regex

from bertscore_udf.encoder.texts import normalised
from bertscore_udf.memo import WordMemo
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


@lru_cache(maxsize=65_536)
def _stem(word: str) -> str:
    word = _AS_DIGITS.get(word, word)
    return _ENDING.sub("", word)[:_STEM] if word.isalpha() else word


def terms_of(text: str) -> Terms:
    return _cached(text) if len(text) < 2_000 else _terms(text)


def _terms(text: str) -> Terms:
    text = text if text.isascii() else _ACCENT.sub("", normalised(text, "NFKD"))
    pieces = text.split()
    size = sum(map(_WORD_COUNTS.__getitem__, pieces))
    stems = [*chain.from_iterable(map(_MAIN_STEMS.__getitem__, pieces))]
    stems = stems or [*map(_stem, [word for each in pieces for word in _words(each)] or pieces)]
    if not text.isascii():
        stems += map(_stem, _TWO_CHARACTERS.findall(text, overlapped=True))
        size = min(size, len(pieces) + size // 2)
    return Terms(Counter(stems), size)


def _words(piece: str) -> list[str]:
    return words_of(_POINT.sub("p", _RUN_TOGETHER.sub(" ", _WITHIN_A_FIGURE.sub("", piece))))


_cached = lru_cache(maxsize=1024)(_terms)
_WORD_COUNTS = WordMemo(lambda piece: len(_words(piece)))
_MAIN_STEMS = WordMemo(lambda piece: [_stem(word) for word in _words(piece) if word not in _MINOR])


def share_given(wanted: Terms, given: Terms) -> float:
    asked, found = wanted.counts, given.counts
    shared = [*filter(found.__contains__, asked)]
    common = sum(map(min, map(asked.__getitem__, shared), map(found.__getitem__, shared)))
    return common / max(1, asked.total())
