"""From a row's texts to its status and the pairs of token sequences that need matching."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from bertscore_udf.encoder import texts
from bertscore_udf.encoder.texts import References
from bertscore_udf.encoder.tokens import BLANK, Tokenizer, Tokens
from bertscore_udf.metric import statuses

_BLOCK_ROWS = 1_024
_BLOCK_CHARACTERS = 1_000_000


class Pair(NamedTuple):
    candidate: str | None
    references: References
    language: str
    columns: str | None = None  # for a user's function: the id, the prompt and more, as JSON
    is_twin: bool = False  # the next pair without its Markdown, scored for the signals alone
    lent: bytes | None = None  # matches that an earlier run kept of these texts
    question: str = ""  # for the grader; BERTScore does not read it


class Row(NamedTuple):
    status: str
    language: str
    candidate: Tokens
    references: list[tuple[int | None, Tokens]]  # each with its place in the row's list
    reference_tokens: int
    flags: list[str]
    pair: Pair
    given: list[Tokens]  # of each reference in the pair


def blocks(pairs: Sequence[Pair]) -> Iterator[Sequence[Pair]]:
    """Stretches of pairs that are tokenized at once."""
    start = characters = 0
    for end, pair in enumerate(pairs, start=1):
        characters += len(pair.candidate or "") + sum(len(text or "") for text in pair.references)
        if end - start == _BLOCK_ROWS or characters >= _BLOCK_CHARACTERS or end == len(pairs):
            yield pairs[start:end]
            start, characters = end, 0


def prepare(pairs: Sequence[Pair], tokenizer: Tokenizer, pooled: bool) -> list[Row]:
    tokens = tokenizer.tokenize(
        text
        for pair in pairs
        for text in (pair.candidate, *pair.references[: texts.MAX_REFERENCES])
    )
    return [_row(pair, tokens, pooled) for pair in pairs]


def _row(pair: Pair, tokens: dict[str | None, Tokens], pooled: bool) -> Row:
    candidate = tokens[pair.candidate]
    given = [tokens[text] for text in pair.references[: texts.MAX_REFERENCES]]
    only = given[0] if len(given) == 1 and not pooled else BLANK
    if candidate.size and only.size and not (candidate.flag or only.flag):  # nearly every row
        return Row(statuses.OK, pair.language, candidate, [(0, only)], only.size, [], pair, given)
    real: list[tuple[int | None, Tokens]] = [(at, r) for at, r in enumerate(given) if r.size]
    size = sum(reference.size for reference in given)
    status = _status(pair, candidate, given, size)
    if status != statuses.OK:
        return Row(status, pair.language, candidate, [], size, [], pair, given)
    flags = list({text.flag for text in (candidate, *given) if text.flag})
    if pooled:
        real = [(None, Tokens(tuple(w for text in given for w in text.windows), size))]
    elif len(real) > 1:
        # An equal reference scores 1 on all three, which no other can beat.
        real = [each for each in real if each[1].windows == candidate.windows][:1] or real
    return Row(status, pair.language, candidate, real, size, flags, pair, given)


def _status(pair: Pair, candidate: Tokens, references: list[Tokens], size: int) -> str:
    if pair.candidate is None:
        return statuses.MISSING_CANDIDATE
    too_much = size > texts.MAX_TOKENS or len(pair.references) > texts.MAX_REFERENCES
    if too_much or candidate.too_long or any(reference.too_long for reference in references):
        return statuses.TOO_LONG
    if not size:
        return statuses.MISSING_REFERENCE
    return statuses.OK if candidate.size else statuses.EMPTY_CANDIDATE
