"""Language codes, from a tag or detected in a text. A code selects an IDF table and a baseline."""

import re

import pycld2

UNKNOWN_LANGUAGE = "und"
PER_ROW = "per-row"  # in place of a language, where each row has its own
# Spark SQL uses the same pattern.
PRIMARY_TAG = r"^\s*([^-_\s]*)"
_RENAMED = {"iw": "he", "jw": "jv"}
KNOWN_CODES = {code.partition("-")[0] for _, code in pycld2.LANGUAGES} - {"xx", "un"}
KNOWN_CODES |= {*_RENAMED.values(), "nb", "fil", "yue"}
_ALIKE = {"nn": "no", "nb": "no", "da": "no", "bs": "hr", "sr": "hr", "ms": "id", "gl": "es"}
_ALIKE |= {"sk": "cs", "sco": "en"}
FEWEST_WORDS, _FEWEST_BYTES, _SURE_PERCENT = 5, 30, 90


def language_code(tag: object) -> str:
    """`EN`, `en-US` and `en_GB` are `en`; a missing tag is `und`."""
    match = re.match(PRIMARY_TAG, tag) if isinstance(tag, str) else None
    return (match and match[1].lower()) or UNKNOWN_LANGUAGE


def detect_language(text: str, expected: str | None = None) -> str | None:
    """Returns None unless CLD2 is sure. `expected` is a hint that makes CLD2 favour it."""
    if text.istitle() or (text.isascii() and len(text.split()) < FEWEST_WORDS):
        return None
    try:
        is_sure, size, guesses = pycld2.detect(text, isPlainText=True, hintLanguage=expected)
    except pycld2.error:  # it refuses control characters, and a language that it does not know
        return None
    _, tag, percent, _ = guesses[0]
    code = tag.partition("-")[0]
    is_sure = is_sure and size >= _FEWEST_BYTES and percent >= _SURE_PERCENT
    return str(_RENAMED.get(code, code)) if is_sure and code not in ("un", "xx") else None


def family(language: str | None) -> str | None:
    """Maps languages that CLD2 confuses, such as Danish and Norwegian, to one code."""
    return language and _ALIKE.get(language, language)
