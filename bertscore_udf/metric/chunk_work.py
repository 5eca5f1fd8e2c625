"""The work on one chunk of rows: steps for the device, and how to read what comes back."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from bertscore_udf.encoder.attention import positions_within
from bertscore_udf.encoder.cache import VectorCache
from bertscore_udf.encoder.device_queue import Step, send_to_host
from bertscore_udf.encoder.model import LoadedModel
from bertscore_udf.encoder.tokens import Tokens, Window
from bertscore_udf.metric.alignment import Alignment, align
from bertscore_udf.metric.columns import RawScores
from bertscore_udf.metric.idf import Weights
from bertscore_udf.metric.matching import MatchPlan, Side, match_with_each
from bertscore_udf.metric.reuse import KeptMatches
from bertscore_udf.metric.rows import Row
from bertscore_udf.metric.weighting import harmonic_mean, weigh

_WIDE = 8_192  # candidate tokens that pair-by-pair matching would repeat


def is_wide(row: Row) -> bool:
    return row.candidate.size * (len(row.references) - 1) > _WIDE


class PairWork:
    """Each candidate with each of its references. Equal texts skip the encoder, as do pairs
    whose matches were kept.
    """

    def __init__(
        self,
        rows: list[Row],
        model: LoadedModel,
        cache: VectorCache,
        idf: Weights | None,
        aligns: bool,
        key: bytes | None,
    ) -> None:
        self._rows, self._tokenizer, self._aligns = rows, model.tokenizer, aligns
        self.steps: list[Step] = []
        if not rows:
            return
        ours = [row.candidate for row in rows for _ in row.references]
        theirs = [reference for row in rows for _, reference in row.references]
        languages = [row.language for row in rows for _ in row.references]
        self._weighted = weigh(ours + theirs, languages * 2, model.tokenizer, idf)
        lengths, pairs = self._weighted.lengths, [*zip(ours, theirs, strict=True)]
        # [similarity and perhaps place, tokens], as they are for equal texts
        self._values = np.stack([np.ones(lengths.sum()), positions_within(lengths)][: 1 + aligns])
        self._kept, self._is_lent = None, np.zeros(len(pairs), dtype=bool)
        if key:
            self._kept = KeptMatches(key, pairs, lengths, len(self._values))
            lent = [row.pair.lent for row in rows for _ in row.references]
            self._is_lent = self._kept.take(lent, self._values)
        differs = np.tile([a.windows != b.windows for a, b in pairs] & ~self._is_lent, 2)
        self._is_matched = np.repeat(differs, lengths)
        if differs.any():
            chosen = [text for text, wanted in zip(ours + theirs, differs, strict=True) if wanted]
            located, self.steps = cache.plan(_windows(chosen))
            left, right = np.split(lengths[differs], 2)
            sides = Side(located[: left.sum()], left), Side(located[left.sum() :], right)
            self._plan = plan = MatchPlan(*sides, model.encoder.budget, aligns)
            self.steps.append(lambda: send_to_host(plan.run(cache.vectors)))

    def read(self, found: np.ndarray | None) -> RawScores:
        if not self._rows:
            return RawScores(
                np.empty((0, 2, 3)), [], np.empty(0, bool), [] if self._aligns else None
            )
        weighted, values = self._weighted, self._values
        if found is not None:
            values[:, self._is_matched] = self._plan.read(found)[: len(values)]
        precision, recall = np.split(weighted.means(values[0]).T, 2)
        fell_back = np.logical_or(*np.split(weighted.fell_back, 2))
        scores, best_pairs = _best_of_references(self._rows, precision, recall, fell_back)
        if self._kept:
            entries = self._kept.entries(values)
            bounds = np.cumsum([0, *(len(row.references) for row in self._rows)]).tolist()
            scores = scores._replace(
                matches=[b"".join(entries[start:end]) for start, end in pairwise(bounds)],
                is_reused=np.logical_and.reduceat(self._is_lent, bounds[:-1]),
            )
        if not self._aligns:
            return scores
        place = values[1].astype(np.int64)
        ours, theirs = np.split(np.cumsum(weighted.lengths) - weighted.lengths, 2)
        sizes = weighted.lengths.reshape(2, -1)
        alignments = [
            self._alignment(
                row,
                reference,
                [
                    place[starts[pair] :][: size[pair]]
                    for starts, size in zip((ours, theirs), sizes, strict=True)
                ],
            )
            for row, reference, pair in zip(
                self._rows, scores.best_reference, best_pairs, strict=True
            )
        ]
        return scores._replace(alignments=alignments)

    def _alignment(self, row: Row, reference: int | None, places: list[np.ndarray]) -> Alignment:
        given = enumerate(zip(row.pair.references, row.given, strict=True))
        passages = [
            (text or "", own) for at, (text, own) in given if own.size and reference in (None, at)
        ]
        texts = [[(row.pair.candidate or "", row.candidate)], passages]
        return align(texts, places, row.language, self._tokenizer)


class WideWork:
    """One long candidate with many references. It is weighed once and matched once."""

    def __init__(
        self, row: Row, model: LoadedModel, cache: VectorCache, idf: Weights | None
    ) -> None:
        references = [reference for _, reference in row.references]
        self._row, self._ours = row, weigh([row.candidate], [row.language], model.tokenizer, idf)
        self._theirs = weigh(references, [row.language] * len(references), model.tokenizer, idf)
        located, self.steps = cache.plan(_windows([row.candidate, *references]))
        candidate, others = np.split(located, self._ours.lengths)
        sides = candidate, self._ours.weights, Side(others, self._theirs.lengths)
        self.steps.append(lambda: send_to_host(match_with_each(cache.vectors, *sides)))

    def read(self, found: np.ndarray | None) -> RawScores:
        assert found is not None
        precision, best = np.split(found.astype(np.float64), [2 * len(self._row.references)])
        fell_back = self._theirs.fell_back | self._ours.fell_back
        recall = self._theirs.means(best).T
        return _best_of_references([self._row], precision.reshape(-1, 2), recall, fell_back)[0]


def _windows(texts: Sequence[Tokens]) -> list[Window]:
    return [window for text in texts for window in text.windows]


def _best_of_references(
    rows: list[Row], precision: np.ndarray, recall: np.ndarray, fell_back: np.ndarray
) -> tuple[RawScores, list[int]]:
    """Takes [pairs, 2]. Also gives each row's pair with the best F1."""
    scores = np.stack([precision, recall, harmonic_mean(precision, recall)], axis=2)
    places = [place for row in rows for place, _ in row.references]
    counts = np.array([len(row.references) for row in rows])
    starts = np.cumsum(counts) - counts
    best = np.lexsort((-scores[:, 0, 2], np.repeat(starts, counts)))[starts].tolist()
    highest, fell = np.maximum.reduceat(scores, starts), np.logical_or.reduceat(fell_back, starts)
    return RawScores(highest, [places[pair] for pair in best], fell), best
