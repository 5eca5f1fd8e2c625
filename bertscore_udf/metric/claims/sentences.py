"""A text as sentences, each short enough for the entailment model."""

import re
from collections.abc import Iterator
from itertools import pairwise

import regex
import sentencex

_BLOCK = 5_000
_LONGEST = 600  # characters; a Chinese one is about a token
# Before a small letter, a line break is a wrapped line.
_LINE_END = regex.compile(r"\n(?![ \t]*\p{Ll})")
_MARK_ONLY = re.compile(r"[\W_]*(?:(?:\d\d?|[a-z])[.)][\W_]*)?")
_LAST_SPACE = re.compile(r"\s\S*$")


def split_sentences(text: str, language: str) -> list[str]:
    """Takes a stripped text, and gives pieces that join to it. White space leads a piece."""
    cuts = {match.start() for match in _LINE_END.finditer(text)} | {*_ends(text, language)}
    pieces, start = [], 0
    for before, cut in pairwise([0, *sorted(cuts | {len(text)})]):
        # A list's marker, or a rule, belongs to the sentence after it.
        if not _MARK_ONLY.fullmatch(text, before, cut):
            pieces.append(text[start:cut].rstrip())
            start += len(pieces[-1])
    pieces[-1:] = ["".join(pieces[-1:]) + text[start:]]
    return [part for piece in pieces for part in _within_limit(piece)]


def _ends(text: str, language: str) -> Iterator[int]:
    """A block at a time, as sentencex takes quadratic time on some texts."""
    start = 0
    while start < len(text):
        block, ends = text[start : start + _BLOCK], [0]
        for sentence in map(str.strip, sentencex.segment(language, block)):
            if (found := block.find(sentence, ends[-1])) >= 0:
                ends.append(found + len(sentence))
        is_last = start + _BLOCK >= len(text)
        ends = ends[1:] if is_last else ends[1:-1]  # its last sentence may go on
        yield from (start + end for end in ends)
        start += _BLOCK if is_last or not ends else max(ends[-1], _BLOCK // 2)


def _within_limit(sentence: str) -> Iterator[str]:
    start = 0
    while (rest := len(sentence) - start) > _LONGEST:
        end = start + rest // (rest // _LONGEST + 1)
        space = _LAST_SPACE.search(sentence, end - _LONGEST // 6, end)
        yield sentence[start : (cut := space.start() if space else end)]
        start = cut
    yield sentence[start:]
