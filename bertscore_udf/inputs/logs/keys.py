"""A question as people type it."""

import unicodedata

import regex

from bertscore_udf.signals.words import UNSPACED

_MARKS = str.maketrans("‘’‚‛`´ʼ“”„‟«»‹›「」，：；（）？！", "'''''''" + '"' * 10 + ",:;()?!")
_QUOTE = regex.compile(r"""(?<!^[^'"]*\d)['"](?!\()|[¿¡\p{Cf}]""")  # but not in 5' or f'(x)
_LETTER = rf"[^\W{UNSPACED}]"
_NEEDLESS_SPACE = regex.compile(rf"(?<!{_LETTER}) | (?!{_LETTER})")
_SENTENCE = regex.compile(rf"\S \S+ \S|\p{{L}}{{2}} \p{{L}}{{2}}|\p{{L}} ?[?？]$|[{UNSPACED}]{{4}}")
_LONGEST = 10_000


def loose_key(key: str | None) -> str | None:
    """Without case, spacing, quotes and closing punctuation. None for an id, which is exact."""
    text = " ".join(key.split()) if key and len(key) <= _LONGEST else ""
    if not _SENTENCE.search(text):
        return None
    text = unicodedata.normalize("NFC", text).casefold().translate(_MARKS)
    text = _QUOTE.sub("", text.rstrip(" ?!.…。؟।,;:'\""))
    return _NEEDLESS_SPACE.sub("", " ".join(text.split()))
