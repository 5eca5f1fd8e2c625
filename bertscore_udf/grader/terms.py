"""The terms of a text: its words that carry meaning, whatever their spelling and endings."""

import re
from functools import cache
from itertools import accumulate, chain, repeat

import regex
import Stemmer

from bertscore_udf.encoder.texts import normalised
from bertscore_udf.memo import text_cache
from bertscore_udf.signals.facts import english
from bertscore_udf.signals.words import UNSPACED, words_of

# Korean joins its endings to the word, so it is read by character like the scripts without spaces.
_BY_CHARACTER = rf"{UNSPACED}\p{{Hangul}}"
_WORD = regex.compile(
    rf"(?V1)(?:[{_BY_CHARACTER}]\p{{M}}*)+|[[\p{{L}}\p{{M}}\p{{N}}]--[{_BY_CHARACTER}]]+"
)
_CHARACTER = regex.compile(rf"[{_BY_CHARACTER}]\p{{M}}*")
# Those scripts all lie in these ranges, which `re` finds far faster than `regex` finds a script.
_MAY_BE_BY_CHARACTER = re.compile("[\u0e00-\u1fff\u2e80-\U0010ffff]")
_ACCENT = regex.compile(r"(?<=\p{Latin})\p{M}+")
_FIGURE_DECORATION = re.compile(r"(?<=\d)(?:,(?=\d{3}\b)|(?:st|nd|rd|th)\b|\.0+\b)")
_MISSING_SPACE = re.compile(r"(?<=[a-z]{2})(?=[A-Z][a-z]|\d)|(?<=\d)(?=[a-z]{2})")
_DECIMAL_POINT = re.compile(r"(?<=\d)[.,](?=\d)")
# "Vitamin A" and "the US" name something, although "a" and "us" do not.
_CAPITAL_A = re.compile(r"A(?<=\w A)\b")
_DIGITS_OF = {word: str(value) for word, value in (english.CARDINALS | english.ORDINALS).items()}
_STOP_WORDS = english.FUNCTION_WORDS - {"may", "will", "all", "more"}
# A name in another script than the row's language, such as Москва, is stemmed by its script.
_SCRIPT_STEMMERS = [
    (regex.compile(rf"\p{{{script}}}"), language)
    for script, language in {"Cyrillic": "ru", "Arabic": "ar", "Greek": "el"}.items()
]
_MAX_STEMMED_CHARACTERS = 40


@text_cache(max_characters=500_000)
def terms_of(text: str, language: str) -> tuple[str, ...]:
    """In the text's order. Stop words count only in a text that has nothing else."""
    text = normalised(text, "NFKC")
    if not text.isascii() and language != "vi":  # in Vietnamese, an accent makes another word
        text = normalised(_ACCENT.sub("", normalised(text, "NFKD")), "NFC")
    tokens = _CAPITAL_A.sub("AA", text).split()
    terms = tuple(chain.from_iterable(map(_content_terms, tokens, repeat(language))))
    if terms:
        return terms
    stop_words = [word for token in tokens for word in _words_in(token)]
    return tuple([_stem(word, language) for word in stop_words] or tokens)


def word_count(text: str) -> int:
    """In a script without spaces, two characters count as one word."""
    words = len(text.split())
    if text.isascii() or not _MAY_BE_BY_CHARACTER.search(text):
        return words
    return max(words, len(_CHARACTER.findall(text)) // 2)


def spells_out(text: str, name: str) -> bool:
    """Whether the text has the name with other spaces or marks, as "e-mail" has "email"."""
    wanted = "".join(_folded_words(name))
    if not wanted or wanted in _STOP_WORDS or wanted.isdigit():
        return False
    words = _folded_words(text)
    joined, word_edges = "".join(words), {0, *accumulate(map(len, words))}
    return wanted in joined and any(
        joined.startswith(wanted, start) and start + len(wanted) in word_edges
        for start in word_edges
    )


def _folded_words(text: str) -> list[str]:
    return words_of(text) if text.isascii() else _WORD.findall(text.casefold())


@text_cache(max_characters=2_000_000)
def _content_terms(token: str, language: str) -> tuple[str, ...]:
    """A token is what lies between two spaces. Texts seldom repeat, but their tokens do."""
    terms: list[str] = []
    for word in _words_in(token):
        if not word.isascii() and _CHARACTER.match(word):
            characters = _CHARACTER.findall(word)
            terms += [*characters, *map(str.__add__, characters, characters[1:])]
        elif not _is_stop_word(word):
            terms.append(_stem(word, language))
    return tuple(terms)


def _words_in(token: str) -> list[str]:
    word = token.strip('.,;:!?()"')
    if word.isalpha() and word.isascii() and word[1:].islower():  # as in most tokens
        return [word]
    token = _MISSING_SPACE.sub(" ", _FIGURE_DECORATION.sub("", token))
    return _WORD.findall(_DECIMAL_POINT.sub("p", token))


def _is_stop_word(word: str) -> bool:
    return word.lower() in _STOP_WORDS and not (len(word) == 2 and word.isupper())


def _stem(word: str, language: str) -> str:
    if len(word) > _MAX_STEMMED_CHARACTERS:
        return word.lower()
    word = word.lower()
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
