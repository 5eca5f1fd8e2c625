"""Texts as the encoder sees them: normalised, blank or not, within the limits or not."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Literal

import regex

MAX_TOKENS = 100_000
MAX_CHARACTERS = 1_000_000
MAX_REFERENCES = 256

# Any character but white space and zero-width marks. Reads the same in Python and in Spark SQL.
VISIBLE = (
    r"[^\t-\r\x1c-\x20\x85\xa0\xad\u1680\u180e\u2000-\u200f\u2028-\u202f\u205f-\u2064\u3000\ufeff]"
)
_VISIBLE = re.compile(VISIBLE)
_MANY_MARKS = regex.compile(r"\p{M}{30}(?=\p{M})")
_SURROGATE = re.compile("[\ud800-\udfff]")

References = Sequence[str | None]


def has_text(text: str | None) -> bool:
    return text is not None and _VISIBLE.search(text) is not None


def well_formed(text: str) -> str:
    """Lone surrogates become U+FFFD: neither tokenizers nor Arrow take them."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def normalised(text: str, form: Literal["NFC", "NFKC", "NFKD"] = "NFC") -> str:
    if len(text) > 1_000 and not text.isascii():
        # Sorting a run of marks takes quadratic time. This is Unicode's stream-safe format.
        text = _MANY_MARKS.sub("\\g<0>\u034f", text)
    return unicodedata.normalize(form, well_formed(text)).strip()


def surely_too_long(text: str) -> bool:
    """Tells without tokenizing, which takes seconds for a book."""
    if len(text) <= MAX_TOKENS:
        return False
    return len(text) > MAX_CHARACTERS or len(text.split()) > MAX_TOKENS
