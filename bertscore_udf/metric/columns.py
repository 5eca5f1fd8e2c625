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
TIMINGS = ("seconds", "grader_seconds")  # a row's part of its batch's time


class RawScores(NamedTuple):
    """For the rows whose status is ok."""

    scores: np.ndarray  # [rows, 2, 3]: as asked for and without IDF; P, R and F1
    best_reference: list[int | None]
    fell_back: np.ndarray
    alignments: list[Alignment] | None = None
    matches: list[bytes] | None = None  # to keep for the next night
    is_reused: np.ndarray | bool = False


def score_columns(rows: Sequence[Row], found: RawScores, scorer: FittedScorer) -> pd.DataFrame:
    status = np.array([row.status for row in rows], dtype=object)
    ok, empty = status == OK, status == EMPTY_CANDIDATE
    raw = np.full((len(rows), 2, 3), np.nan)
    raw[ok], raw[empty] = found.scores, 0.0
    best, fell_back = np.full(len(rows), np.nan), np.zeros(len(rows), dtype=bool)
    best[ok], fell_back[ok] = np.array(found.best_reference, dtype=float), found.fell_back

    base = np.zeros((len(rows), 1, 3))
    if scorer.settings.rescale:
        known = {language: b.values for language, b in scorer.baselines.items() if b}
        base[:, 0] = np.reshape([known.get(row.language, (np.nan,) * 3) for row in rows], (-1, 3))
    no_baseline = np.isnan(base[:, 0, 0]) & (ok | empty)
    rescaled = (raw - base) / (1 - base)
    rescaled[empty & ~no_baseline] = 0.0  # rescaled, a 0 would be about -5 and swamp every mean

    values = np.hstack([rescaled[:, 0], raw[:, 0], rescaled[:, 1]])
    flags = [list(row.flags) for row in rows]
    for flag, is_set in (("equal_weights", fell_back), ("no_baseline", no_baseline)):
        for at in np.flatnonzero(is_set):
            flags[at].append(flag)
    matches, is_reused = np.full(len(rows), None), np.zeros(len(rows), dtype=bool)
    matches[ok], is_reused[ok] = np.array(found.matches, dtype=object), found.is_reused
    aligned = {}
    if found.alignments is not None:
        each = iter(found.alignments)
        aligned[ALIGNMENT] = pd.Series([next(each) if own else None for own in ok], dtype=object)
    return pd.DataFrame(
        {
            **aligned,
            "status": status,
            "flags": pd.Series(flags, dtype=object),
            **dict(zip(SCORES, values.T, strict=True)),
            MATCHES: matches,
            REUSED: is_reused,
            "best_reference": pd.array(best, dtype="Int32"),
            "candidate_tokens": np.array([row.candidate.size for row in rows], dtype=np.int32),
            "reference_tokens": np.array([row.reference_tokens for row in rows], dtype=np.int32),
        }
    )
