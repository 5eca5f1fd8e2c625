"""Normalises a question that is used as a join key, so that typing differences still match."""

import unicodedata

import regex

from bertscore_udf.signals.words import UNSPACED

_MARKS = str.maketrans("‘’‚‛`´ʼ“”„‟«»‹›「」，：；（）？！", "'''''''" + '"' * 10 + ",:;()?!")
_QUOTE = regex.compile(r"""(?<!^[^'"]*\d)['"](?!\()|[¿¡\p{Cf}]""")  # but not in 5' or f'(x)
_LETTER = rf"[^\W{UNSPACED}]"
_NEEDLESS_SPACE = regex.compile(rf"(?<!{_LETTER}) | (?!{_LETTER})")
_SENTENCE = regex.compile(rf"\S \S+ \S|\p{{L}}{{2}} \p{{L}}{{2}}|\p{{L}} ?[?？]$|[{UNSPACED}]{{4}}")
_LONGEST = 10_000


def is_sentence(key: str | None) -> bool:
    """Whether the key is a question in words, and not an id."""
    return bool(key and len(key) <= _LONGEST and _SENTENCE.search(" ".join(key.split())))


def loose_key(key: str | None) -> str | None:
    """The key without case, spacing, quotes and closing punctuation.

    None for an id, which must match exactly.
    """
    if key is None or not is_sentence(key):
        return None
    text = unicodedata.normalize("NFC", " ".join(key.split())).casefold().translate(_MARKS)
    text = _QUOTE.sub("", text.rstrip(" ?!.…。؟।,;:'\""))
    return _NEEDLESS_SPACE.sub("", " ".join(text.split()))
