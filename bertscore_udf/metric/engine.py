"""A loaded encoder, and the stream of work that scores pairs with it."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from bertscore_udf.errors import RunError
from bertscore_udf.metric.baseline import Baseline, unrelated_pairs
from bertscore_udf.metric.cache import VectorCache
from bertscore_udf.metric.columns import MEASURES, RawScores, score_columns
from bertscore_udf.metric.encoder.device import choose_device, exact_arithmetic
from bertscore_udf.metric.encoder.loading import PROBE_TEXTS, build_encoder
from bertscore_udf.metric.encoder.stock import load_model
from bertscore_udf.metric.idf import Weights
from bertscore_udf.metric.matching import Side, best_matches
from bertscore_udf.metric.recipe import Recipe
from bertscore_udf.metric.rows import Pair, Row, blocks, prepare
from bertscore_udf.metric.signature import Metric
from bertscore_udf.metric.texts import OK
from bertscore_udf.metric.tokens import Tokenizer, Tokens
from bertscore_udf.metric.weighting import harmonic_mean, weigh

log = logging.getLogger(__name__)


class Engine:
    def __init__(self, recipe: Recipe, device: str | torch.device | None = None) -> None:
        self.recipe = recipe
        target = choose_device(device)
        self.tokenizer = Tokenizer(recipe.checkpoint, recipe.long_text)
        probe = self.tokenizer.tokenize(PROBE_TEXTS).values()
        self.encoder = build_encoder(
            load_model(recipe.checkpoint, recipe.layer),
            [window for text in probe for window in text.windows],
            target,
            getattr(torch, recipe.dtype),
        )

    def measure_baseline(self, references: Iterable[str | None]) -> Baseline | None:
        pairs = [Pair(one, (other,), "") for one, other in unrelated_pairs(references)]
        scores = Stream(self, Metric(replace(self.recipe, idf=False, rescale=False))).score(pairs)
        scores = scores[scores["status"] == OK]
        precision, recall, f1 = (round(float(scores[name].mean()), 6) for name in MEASURES)
        # Not under 1 when there are no pairs, or when the texts differ only in what is not read.
        if not max(precision, recall, f1) < 1:
            return None
        return Baseline(precision, recall, f1, "measured", len(scores))


class Stream:
    """Scores batch after batch, and remembers recent texts from one to the next."""

    def __init__(
        self,
        engine: Engine,
        metric: Metric,
        on_rows: Callable[[int], None] | None = None,
        weights: Weights | None = None,
    ) -> None:
        self._engine, self._metric, self._on_rows = engine, metric, on_rows
        self._weights = weights or metric.idf
        self._cache = VectorCache(engine.encoder)

    def score(self, pairs: Sequence[Pair]) -> pd.DataFrame:
        frames = []
        for rows in self._prepared(pairs):
            for chunk in self._chunks(rows):
                frames.append(score_columns(chunk, self._within_memory(chunk), self._metric))
                if self._on_rows:
                    self._on_rows(len(chunk))
        empty = [] if frames else [score_columns([], self._raw_scores([]), self._metric)]
        return pd.concat(frames + empty, ignore_index=True)

    def _prepared(self, pairs: Sequence[Pair]) -> Iterator[list[Row]]:
        """Tokenizes the next block while the encoder works on this one."""
        pooled = self._metric.recipe.references == "pooled"
        with ThreadPoolExecutor(1) as thread:
            ready = None
            for block in blocks(pairs):
                coming = thread.submit(prepare, block, self._engine.tokenizer, pooled)
                if ready:
                    yield ready.result()
                ready = coming
            if ready:
                yield ready.result()

    def _chunks(self, rows: list[Row]) -> Iterator[list[Row]]:
        """As many rows as half the cache holds, so that the other half can keep earlier texts."""
        start = tokens = 0
        for end, row in enumerate(rows, start=1):
            tokens += row.candidate.size + row.reference_tokens
            if tokens >= self._cache.capacity // 2 or end == len(rows):
                yield rows[start:end]
                start, tokens = end, 0

    def _within_memory(self, rows: list[Row]) -> RawScores:
        encoder = self._engine.encoder
        while True:
            try:
                with exact_arithmetic(encoder.device):
                    return self._raw_scores([row for row in rows if row.status == OK])
            except torch.cuda.OutOfMemoryError as error:
                if not encoder.halve_budget():
                    raise RunError(
                        f"{encoder.device} is out of memory at {encoder.budget} tokens a batch. "
                        "Run one task per GPU, or use --dtype float16 or a smaller --model."
                    ) from error
            self._cache.clear()
            torch.cuda.empty_cache()
            log.warning("Out of GPU memory: going on at %d tokens a batch", encoder.budget)

    def _raw_scores(self, rows: list[Row]) -> RawScores:
        if not rows:
            return RawScores(np.empty((0, 2, 3)), [], np.empty(0, dtype=bool))
        places = [place for row in rows for place, _ in row.references]
        texts = [row.candidate for row in rows for _ in row.references]
        texts += [reference for row in rows for _, reference in row.references]
        languages = [row.language for row in rows for _ in row.references] * 2
        weighted = weigh(texts, languages, self._engine.tokenizer, self._weights)
        means = weighted.means(self._best_matches(texts, weighted.lengths))
        precision, recall = np.split(means.T, 2)  # each [pairs, 2]
        scores = np.stack([precision, recall, harmonic_mean(precision, recall)], axis=2)

        counts = np.array([len(row.references) for row in rows])
        starts = np.cumsum(counts) - counts
        by_f1 = np.lexsort((-scores[:, 0, 2], np.repeat(starts, counts)))
        return RawScores(
            np.maximum.reduceat(scores, starts),
            [places[pair] for pair in by_f1[starts].tolist()],
            np.logical_or.reduceat(weighted.fell_back.reshape(2, -1).any(axis=0), starts),
        )

    def _best_matches(self, texts: list[Tokens], lengths: np.ndarray) -> np.ndarray:
        """Takes all candidates and then all references. Equal texts skip the encoder."""
        pairs = len(texts) // 2
        differs = [texts[at].windows != texts[pairs + at].windows for at in range(pairs)] * 2
        best = np.ones(int(lengths.sum()))
        if any(differs):
            chosen = (text for text, wanted in zip(texts, differs, strict=True) if wanted)
            rows = self._cache.rows([window for text in chosen for window in text.windows])
            left, right = np.split(lengths[differs], 2)
            sides = Side(rows[: left.sum()], left), Side(rows[left.sum() :], right)
            budget = self._engine.encoder.budget
            best[np.repeat(differs, lengths)] = best_matches(self._cache.vectors, *sides, budget)
        if not np.isfinite(best).all():
            raise RunError(
                f"The encoder overflowed in {self._engine.recipe.dtype}. Use --dtype float32."
            )
        return best
