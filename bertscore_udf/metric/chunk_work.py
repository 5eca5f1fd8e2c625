"""Plans the encoding and matching of one chunk of rows, and turns the result into scores.

Both classes work in two phases. The constructor fills `steps`, which the device runs in order.
`read` then takes the last step's result, or None if there were no steps.
"""

from itertools import compress

import numpy as np

from bertscore_udf.encoder.attention import positions_within
from bertscore_udf.encoder.cache import VectorCache
from bertscore_udf.encoder.device_queue import Step, send_to_host
from bertscore_udf.encoder.model import LoadedModel
from bertscore_udf.encoder.tokens import windows_of
from bertscore_udf.metric.alignment import Alignment, align
from bertscore_udf.metric.columns import RawScores
from bertscore_udf.metric.idf import Weights
from bertscore_udf.metric.matching import MatchPlan, match_one_to_many
from bertscore_udf.metric.reuse import MatchCodec
from bertscore_udf.metric.rows import Row
from bertscore_udf.metric.weighting import harmonic_mean, weigh

_MAX_REPEATED_TOKENS = 8_192


def is_wide(row: Row) -> bool:
    """Whether matching pair by pair would repeat too many of the candidate's tokens."""
    return row.candidate.size * (len(row.references) - 1) > _MAX_REPEATED_TOKENS


class PairWork:
    """Matches a row's candidate with its references, one pair at a time.

    A pair skips the encoder if its two texts are equal, or if it has valid cached matches.
    """

    def __init__(
        self,
        rows: list[Row],
        model: LoadedModel,
        cache: VectorCache,
        idf: Weights | None,
        aligns: bool,
        encoder_key: bytes | None,
    ) -> None:
        """Matches are reused and stored only if there is an `encoder_key`."""
        self._rows, self._tokenizer, self._aligns = rows, model.tokenizer, aligns
        self.steps: list[Step] = []
        if not rows:
            return
        row_of_pair = [row for row in rows for _ in row.references]
        candidates = [row.candidate for row in row_of_pair]
        references = [reference for row in rows for _, reference in row.references]
        languages = [row.language for row in row_of_pair]
        # Every array per text or per token has all candidates first, and then all references.
        texts = candidates + references
        self._weighted = weigh(texts, languages * 2, model.tokenizer, idf)
        lengths = self._weighted.lengths

        # [1 or 2, tokens]: the best match's similarity and, to align, its position. The initial
        # values are those of equal texts, where every token matches itself.
        self._values = np.ones((2 if aligns else 1, lengths.sum()))
        if aligns:
            self._values[1] = positions_within(lengths)

        self._codec = None
        self._is_cached = np.zeros(len(candidates), dtype=bool)
        if encoder_key:
            cached_matches = [row.pair.cached_matches for row in row_of_pair]
            values_per_token = len(self._values)
            self._codec = MatchCodec(encoder_key, candidates, references, lengths, values_per_token)
            self._is_cached = self._codec.restore(cached_matches, self._values)

        texts_differ = [
            candidate.windows != reference.windows
            for candidate, reference in zip(candidates, references, strict=True)
        ]
        text_needs_encoder = np.tile(texts_differ & ~self._is_cached, 2)
        self._token_needs_encoder = np.repeat(text_needs_encoder, lengths)
        if text_needs_encoder.any():
            to_encode = compress(texts, text_needs_encoder.tolist())
            vector_rows, self.steps = cache.plan(windows_of(to_encode))
            budget = model.encoder.budget
            self._plan = plan = MatchPlan(vector_rows, lengths[text_needs_encoder], budget, aligns)
            self.steps.append(lambda: send_to_host(plan.run(cache.vectors)))

    def read(self, device_result: np.ndarray | None) -> RawScores:
        if not self._rows:
            return RawScores.empty(self._aligns)
        weighted, values = self._weighted, self._values
        if device_result is not None:
            for all_tokens, encoded in zip(values, self._plan.read(device_result), strict=True):
                all_tokens[self._token_needs_encoder] = encoded
        precision, recall = np.split(weighted.means(values[0]).T, 2)
        has_equal_weights = np.logical_or(*np.split(weighted.has_equal_weights, 2))
        scores, best_pairs = _best_of_references(self._rows, precision, recall, has_equal_weights)
        if self._codec:
            row_bounds = np.cumsum([0] + [len(row.references) for row in self._rows])
            scores = scores._replace(
                matches=self._codec.serialize(values, row_bounds),
                is_reused=np.logical_and.reduceat(self._is_cached, row_bounds[:-1]),
            )
        if self._aligns:
            scores = scores._replace(alignments=self._alignments(scores.best_reference, best_pairs))
        return scores

    def _alignments(
        self, best_references: list[int | None], best_pairs: list[int]
    ) -> list[Alignment]:
        """Aligns every row with its best reference, or with all passages if they are pooled."""
        text_ends = np.cumsum(self._weighted.lengths)
        places_of_text = np.split(self._values[1].astype(np.int64), text_ends[:-1])
        pair_count = len(places_of_text) // 2
        alignments = []
        for row, best_reference, pair in zip(self._rows, best_references, best_pairs, strict=True):
            candidate = [(row.pair.candidate or "", row.candidate)]
            passages = [
                (row.pair.references[index] or "", tokens)
                for index, tokens in enumerate(row.all_references)
                if tokens.size and best_reference in (None, index)
            ]
            places = [places_of_text[pair], places_of_text[pair_count + pair]]
            alignments.append(align([candidate, passages], places, row.language, self._tokenizer))
        return alignments


class WideWork:
    """Matches one long candidate with many references, without a copy of it per reference.

    It neither reuses nor stores matches.
    """

    def __init__(
        self, row: Row, model: LoadedModel, cache: VectorCache, idf: Weights | None
    ) -> None:
        references = [reference for _, reference in row.references]
        self._row = row
        self._candidate = weigh([row.candidate], [row.language], model.tokenizer, idf)
        self._references = weigh(references, [row.language] * len(references), model.tokenizer, idf)
        vector_rows, self.steps = cache.plan(windows_of([row.candidate, *references]))
        weights, lengths = self._candidate.weights, self._references.lengths
        self.steps.append(
            lambda: send_to_host(match_one_to_many(cache.vectors, vector_rows, weights, lengths))
        )

    def read(self, device_result: np.ndarray | None) -> RawScores:
        assert device_result is not None
        precision_values = 2 * len(self._row.references)  # with the chosen weights, and without IDF
        precision, similarity = np.split(device_result.astype(np.float64), [precision_values])
        recall = self._references.means(similarity).T
        has_equal_weights = self._references.has_equal_weights | self._candidate.has_equal_weights
        scores, _ = _best_of_references(
            [self._row], precision.reshape(-1, 2), recall, has_equal_weights
        )
        return scores


def _best_of_references(
    rows: list[Row], precision: np.ndarray, recall: np.ndarray, has_equal_weights: np.ndarray
) -> tuple[RawScores, list[int]]:
    """Takes the maximum of P, R and F1 separately over a row's references, as bert-score does.

    `precision` and `recall` are [pairs, 2]. Also returns the index of the pair with the best F1
    in every row.
    """
    scores = np.stack([precision, recall, harmonic_mean(precision, recall)], axis=2)
    reference_of_pair = [index for row in rows for index, _ in row.references]
    counts = np.array([len(row.references) for row in rows])
    starts = np.cumsum(counts) - counts
    by_row_then_f1 = np.lexsort((-scores[:, 0, 2], np.repeat(starts, counts)))
    best_pairs = by_row_then_f1[starts].tolist()
    best_scores = RawScores(
        np.maximum.reduceat(scores, starts),
        [reference_of_pair[pair] for pair in best_pairs],
        np.logical_or.reduceat(has_equal_weights, starts),
    )
    return best_scores, best_pairs
