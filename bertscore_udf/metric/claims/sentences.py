"""Splits a text into sentences that are short enough for the entailment model."""

import re
from collections.abc import Iterator
from itertools import pairwise

import regex
import sentencex

_BLOCK = 5_000
_LONGEST = 600  # characters; a Chinese one is about a token
# A line break before a lower-case letter is a wrapped line, and does not end a sentence.
_LINE_END = regex.compile(r"\n(?![ \t]*\p{Ll})")
_MARK_ONLY = re.compile(r"[\W_]*(?:(?:\d\d?|[a-z])[.)][\W_]*)?")
_LAST_SPACE = re.compile(r"\s\S*$")


def split_sentences(text: str, language: str) -> list[str]:
    """Splits a stripped text without loss. White space goes to the start of the next piece."""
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
    """Yields where sentences end. It works in blocks, as sentencex can take quadratic time."""
    start = 0
    while start < len(text):
        block, ends = text[start : start + _BLOCK], [0]
        for sentence in map(str.strip, sentencex.segment(language, block)):
            offset = block.find(sentence, ends[-1])
            if offset >= 0:
                ends.append(offset + len(sentence))
        is_last = start + _BLOCK >= len(text)
        ends = ends[1:] if is_last else ends[1:-1]  # the block may end in mid-sentence
        yield from (start + end for end in ends)
        start += _BLOCK if is_last or not ends else max(ends[-1], _BLOCK // 2)


def _within_limit(sentence: str) -> Iterator[str]:
    start = 0
    while len(sentence) - start > _LONGEST:
        rest = len(sentence) - start
        end = start + rest // (rest // _LONGEST + 1)
        space = _LAST_SPACE.search(sentence, end - _LONGEST // 6, end)
        cut = space.start() if space else end
        yield sentence[start:cut]
        start = cut
    yield sentence[start:]
