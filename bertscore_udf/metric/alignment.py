"""Token alignments between a candidate and its best reference: which token matched which."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bertscore_udf.encoder.tokens import Tokenizer, Tokens, lengths_of, windows_of

ALIGNMENT = "alignment"  # the column that PairScorer(align=True) adds


class AlignedText(NamedTuple):
    """One side of an alignment, without its start and end tokens."""

    passages: list[str]  # one, unless the references are pooled
    sizes: list[int]  # the number of tokens per passage
    place: np.ndarray  # per token: the index of its best match in the other text, or -1


class Alignment(NamedTuple):
    candidate: AlignedText
    reference: AlignedText
    language: str
    tokenizer: Tokenizer


def align(
    passages: Sequence[list[tuple[str, Tokens]]],
    places: Sequence[np.ndarray],
    language: str,
    tokenizer: Tokenizer,
) -> Alignment:
    """`passages` and `places` have two items: the candidate's, and then the reference's.

    `places` counts start and end tokens. In the result, a match with one of those becomes -1.
    """
    in_body = []
    for side_passages in passages:
        windows = windows_of(tokens for _, tokens in side_passages)
        in_body.append(tokenizer.in_body(lengths_of(windows)))

    def text(side: int) -> AlignedText:
        other_body = in_body[1 - side]
        index_in_other_body = np.where(other_body, np.cumsum(other_body) - 1, -1)
        return AlignedText(
            [passage for passage, _ in passages[side]],
            [tokens.size for _, tokens in passages[side]],
            index_in_other_body[places[side][in_body[side]]],
        )

    return Alignment(text(0), text(1), language, tokenizer)
