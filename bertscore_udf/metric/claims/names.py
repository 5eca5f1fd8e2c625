"""Whether two English sentences each have a name that the other lacks."""

import re
from difflib import get_close_matches

_NAME = re.compile(r"(?<=[^.!?] )[A-Z][a-z]+")
_WORD = re.compile(r"\w+")
_SAME_NAME = 0.7  # the difflib similarity from which two spellings count as one name


def names_differ(sentence: str, evidence: str) -> bool:
    return _has_extra_name(sentence, evidence) and _has_extra_name(evidence, sentence)


def _has_extra_name(text: str, other_text: str) -> bool:
    words = set(_WORD.findall(other_text.lower()))
    names = set(map(str.lower, _NAME.findall(text))) - words
    return any(not get_close_matches(name, words, 1, _SAME_NAME) for name in names)
