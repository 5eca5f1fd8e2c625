"""Token alignments for a candidate without its Markdown, which the claims check needs.

BERTScore scores a candidate as it was written. To align the text without Markdown as well, a
Markdown-free copy of the pair goes through the scorer just before the pair itself, and is taken
out of the results again.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bertscore_udf.markdown import without_markdown
from bertscore_udf.metric.columns import MATCHES
from bertscore_udf.metric.rows import Pair
from bertscore_udf.metric.statuses import OK


class ScoredChunk(NamedTuple):
    pairs: list[Pair]
    scores: pd.DataFrame
    markdown_free_scores: pd.DataFrame  # the copy's row where a pair has one, else the pair's


def add_markdown_free_copies(pairs: Sequence[Pair]) -> list[Pair]:
    """Inserts a copy before every pair whose candidate has Markdown."""
    with_copies = []
    for pair in pairs:
        candidate = without_markdown(pair.candidate or "", keeps_addresses=False)
        if candidate and candidate != pair.candidate:
            with_copies.append(pair._replace(candidate=candidate, is_markdown_free_copy=True))
        with_copies.append(pair)
    return with_copies


def split_off_copies(chunks: Iterable[tuple[list[Pair], pd.DataFrame]]) -> Iterator[ScoredChunk]:
    """Takes the output of `PairScorer.stream`, and yields the original pairs only."""
    # A chunk can end between a copy and its original. The copy then moves to the next chunk.
    carried_over: tuple[Pair, pd.DataFrame] | None = None
    for pairs, scores in chunks:
        if carried_over:
            copy, copy_scores = carried_over
            pairs = [copy, *pairs]
            scores = pd.concat([copy_scores, scores], ignore_index=True)
        carried_over = (pairs[-1], scores.tail(1)) if pairs[-1].is_markdown_free_copy else None
        is_copy = np.array([pair.is_markdown_free_copy for pair in pairs])
        if not is_copy.any():
            yield ScoredChunk(pairs, scores, scores)
        elif not is_copy.all():
            yield _split(pairs, scores, is_copy)


def _split(pairs: list[Pair], scores: pd.DataFrame, is_copy: np.ndarray) -> ScoredChunk:
    original_rows = np.flatnonzero(~is_copy)
    follows_scored_copy = np.concatenate([[False], is_copy & (scores["status"] == OK)])
    has_copy = follows_scored_copy[original_rows]
    markdown_free_rows = np.where(has_copy, original_rows - 1, original_rows)
    originals = scores.take(original_rows).reset_index(drop=True)
    markdown_free = scores.take(markdown_free_rows).reset_index(drop=True)

    # The copy's matches are stored behind the original's, so that the next run can reuse both.
    has_both = has_copy & originals[MATCHES].notna() & markdown_free[MATCHES].notna()
    joined_matches = originals[MATCHES][has_both] + markdown_free[MATCHES][has_both]
    originals.loc[has_both, MATCHES] = joined_matches
    return ScoredChunk([pairs[row] for row in original_rows], originals, markdown_free)
