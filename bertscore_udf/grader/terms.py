"""The terms of a text: its words that carry meaning, whatever their spelling and endings."""

import re
from functools import cache, lru_cache
from itertools import accumulate

import regex
import Stemmer

from bertscore_udf.encoder.texts import normalised
from bertscore_udf.signals.facts import english
from bertscore_udf.signals.words import UNSPACED

# Korean joins its endings to the word, so it is read by character like the scripts without spaces.
_BY_CHARACTER = rf"{UNSPACED}\p{{Hangul}}"
_WORD = regex.compile(
    rf"(?V1)(?:[{_BY_CHARACTER}]\p{{M}}*)+|[[\p{{L}}\p{{M}}\p{{N}}]--[{_BY_CHARACTER}]]+"
)
_CHARACTER = regex.compile(rf"[{_BY_CHARACTER}]\p{{M}}*")
_ACCENT = regex.compile(r"(?<=\p{Latin})\p{M}+")
_FIGURE_DECORATION = re.compile(r"(?<=\d)(?:,(?=\d{3}\b)|(?:st|nd|rd|th)\b|\.0+\b)")
_MISSING_SPACE = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]|\d)|(?<=\d)(?=[a-z]{2})")
_DECIMAL_POINT = re.compile(r"(?<=\d)[.,](?=\d)")
# "Vitamin A" and "the US" name something, although "a" and "us" do not.
_CAPITAL_A = re.compile(r"(?<=\w )A\b")
_DIGITS_OF = {word: str(value) for word, value in (english.CARDINALS | english.ORDINALS).items()}
_STOP_WORDS = english.FUNCTION_WORDS - {"may", "will", "all", "more"}
# A name in another script than the row's language, such as Москва, is stemmed by its script.
_SCRIPT_STEMMERS = [
    (regex.compile(rf"\p{{{script}}}"), language)
    for script, language in {"Cyrillic": "ru", "Arabic": "ar", "Greek": "el"}.items()
]
_LONGEST_CACHED_TEXT = 2_000  # characters
_LONGEST_STEMMED_WORD = 40


def terms_of(text: str, language: str) -> tuple[str, ...]:
    """In the text's order. Stop words count only in a text that has nothing else."""
    read = _cached_terms if len(text) <= _LONGEST_CACHED_TEXT else _terms
    return read(text, language)


def word_count(text: str) -> int:
    """In a script without spaces, two characters count as one word."""
    characters = 0 if text.isascii() else len(_CHARACTER.findall(text))
    return max(len(text.split()), characters // 2)


def spells_out(text: str, name: str) -> bool:
    """Whether the text has the name with other spaces or marks, as "e-mail" has "email"."""
    wanted = "".join(_WORD.findall(name.casefold()))
    if not wanted or wanted in _STOP_WORDS or wanted.isdigit():
        return False
    words = _WORD.findall(text.casefold())
    joined, word_edges = "".join(words), {0, *accumulate(map(len, words))}
    return any(
        joined.startswith(wanted, at) and at + len(wanted) in word_edges for at in word_edges
    )


def _terms(text: str, language: str) -> tuple[str, ...]:
    text = normalised(text, "NFKC")
    if not text.isascii() and language != "vi":  # in Vietnamese, an accent makes another word
        text = normalised(_ACCENT.sub("", normalised(text, "NFKD")), "NFC")
    text = _MISSING_SPACE.sub(" ", _FIGURE_DECORATION.sub("", text))
    words = _WORD.findall(_CAPITAL_A.sub("AA", _DECIMAL_POINT.sub("p", text)))
    content_words = [word for word in words if not _is_stop_word(word)]
    terms = [term for word in content_words or words for term in _terms_of_word(word, language)]
    return tuple(terms or text.split())


_cached_terms = lru_cache(maxsize=4_096)(_terms)


def _is_stop_word(word: str) -> bool:
    return word.lower() in _STOP_WORDS and not (len(word) == 2 and word.isupper())


def _terms_of_word(word: str, language: str) -> list[str]:
    if not word.isascii() and _CHARACTER.match(word):
        characters = _CHARACTER.findall(word)
        return [*characters, *map(str.__add__, characters, characters[1:])]
    return [_stem(word.lower(), language) if len(word) <= _LONGEST_STEMMED_WORD else word.lower()]


@lru_cache(maxsize=65_536)
def _stem(word: str, language: str) -> str:
    if language == "en" and not word.isascii():
        language = next((code for script, code in _SCRIPT_STEMMERS if script.match(word)), "en")
    stemmer = _stemmer(language)
    return _DIGITS_OF.get(word) or (str(stemmer.stemWord(word)) if stemmer else word)


@cache
def _stemmer(language: str) -> "Stemmer.Stemmer | None":
    try:
        return Stemmer.Stemmer(language, 0)
    except KeyError:  # Snowball has about thirty languages
        return None
