"""The columns of a scored row."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bertscore_udf.metric.alignment import ALIGNMENT, Alignment
from bertscore_udf.metric.fit import FittedScorer
from bertscore_udf.metric.rows import Row
from bertscore_udf.metric.statuses import EMPTY_CANDIDATE, OK

MEASURES = ("precision", "recall", "f1")
SCORES = tuple(f"{kind}{measure}" for kind in ("", "raw_", "plain_") for measure in MEASURES)
MATCHES, REUSED = "matches", "reused"
TIMINGS = ("seconds", "grader_seconds")  # a chunk's time, divided among its rows


class RawScores(NamedTuple):
    """Scores before rescaling, for the rows of a chunk whose status is ok."""

    scores: np.ndarray  # [rows, 2, 3]: with the chosen weights and without IDF; P, R and F1
    best_reference: list[int | None]
    has_equal_weights: np.ndarray
    alignments: list[Alignment] | None = None
    matches: list[bytes] | None = None  # for the next run to reuse; see reuse.py
    is_reused: np.ndarray | bool = False

    @classmethod
    def empty(cls, aligns: bool) -> "RawScores":
        return cls(np.empty((0, 2, 3)), [], np.empty(0, dtype=bool), [] if aligns else None)


def score_columns(rows: Sequence[Row], raw_scores: RawScores, scorer: FittedScorer) -> pd.DataFrame:
    """Rescales the scores, and returns a frame that also has the rows that were not scored."""
    status = np.array([row.status for row in rows], dtype=object)
    is_ok, is_empty = status == OK, status == EMPTY_CANDIDATE

    def for_all_rows(ok_values: object, default: object) -> np.ndarray:
        column = np.full(len(rows), default)
        column[is_ok] = np.array(ok_values, dtype=column.dtype)
        return column

    raw = np.full((len(rows), 2, 3), np.nan)
    raw[is_ok], raw[is_empty] = raw_scores.scores, 0.0
    baselines = _baselines(rows, scorer)
    no_baseline = np.isnan(baselines[:, 0, 0]) & (is_ok | is_empty)
    rescaled = (raw - baselines) / (1 - baselines)
    # An empty candidate stays at 0. Rescaled, it would be about -5 and dominate every mean.
    rescaled[is_empty & ~no_baseline] = 0.0
    values = np.hstack([rescaled[:, 0], raw[:, 0], rescaled[:, 1]])

    flags = [list(row.flags) for row in rows]
    has_equal_weights = for_all_rows(raw_scores.has_equal_weights, False)
    for flag, is_set in (("equal_weights", has_equal_weights), ("no_baseline", no_baseline)):
        for index in np.flatnonzero(is_set):
            flags[index].append(flag)

    alignment_column = {}
    if raw_scores.alignments is not None:
        remaining = iter(raw_scores.alignments)
        alignments = [next(remaining) if row_is_ok else None for row_is_ok in is_ok]
        alignment_column[ALIGNMENT] = _object_column(alignments)
    best_reference = for_all_rows(raw_scores.best_reference, np.nan)
    return pd.DataFrame(
        {
            **alignment_column,
            "status": status,
            "flags": _object_column(flags),
            **dict(zip(SCORES, values.T, strict=True)),
            MATCHES: for_all_rows(raw_scores.matches, None),
            REUSED: for_all_rows(raw_scores.is_reused, False),
            "best_reference": pd.array(best_reference, dtype="Int32"),
            "candidate_tokens": np.array([row.candidate.size for row in rows], dtype=np.int32),
            "reference_tokens": np.array([row.reference_tokens for row in rows], dtype=np.int32),
        }
    )


def _baselines(rows: Sequence[Row], scorer: FittedScorer) -> np.ndarray:
    """[rows, 1, 3]. It is 0 without rescaling, and NaN for a language that has no baseline."""
    if not scorer.settings.rescale:
        return np.zeros((len(rows), 1, 3))
    languages = np.array([row.language for row in rows], dtype=object)
    values = np.full((len(rows), 1, 3), np.nan)
    for language in set(languages):
        baseline = scorer.baselines.get(language)
        if baseline:
            values[languages == language] = baseline.values
    return values


def _object_column(items: Sequence[object]) -> np.ndarray:
    """An item per row. `np.array` would turn items that are lists into a second dimension."""
    return np.fromiter(items, dtype=object, count=len(items))
