"""A tag's or a text's language, as the code that chooses an IDF table and a baseline."""

import re

import pycld2

UNKNOWN_LANGUAGE = "und"
PER_ROW = "per-row"  # in place of a language, where each row has its own
# Reads the same in Python and in Spark SQL.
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
    """Only where CLD2 is sure. With the language that is expected, another needs more evidence."""
    if text.istitle() or (text.isascii() and len(text.split()) < FEWEST_WORDS):
        return None
    try:
        is_sure, size, found = pycld2.detect(text, isPlainText=True, hintLanguage=expected)
    except pycld2.error:  # it refuses control characters, and a language that it does not know
        return None
    code = found[0][1].partition("-")[0]
    is_sure = is_sure and size >= _FEWEST_BYTES and found[0][2] >= _SURE_PERCENT
    return str(_RENAMED.get(code, code)) if is_sure and code not in ("un", "xx") else None


def family(language: str | None) -> str | None:
    """One name for the languages that CLD2 takes for each other."""
    return language and _ALIKE.get(language, language)
