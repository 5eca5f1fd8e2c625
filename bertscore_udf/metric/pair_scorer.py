"""Scores pairs with a loaded model. The host prepares the next chunks while the device works."""

import gc
import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch

from bertscore_udf.encoder.cache import VectorCache
from bertscore_udf.encoder.device_queue import feeding, submit
from bertscore_udf.encoder.model import LoadedModel
from bertscore_udf.errors import RunError
from bertscore_udf.metric.chunk_work import PairWork, WideWork, is_wide
from bertscore_udf.metric.columns import MATCHES, REUSED, RawScores, score_columns
from bertscore_udf.metric.fit import FittedScorer
from bertscore_udf.metric.idf import Weights
from bertscore_udf.metric.rows import Pair, Row, blocks, prepare
from bertscore_udf.metric.signature import encoder_key
from bertscore_udf.metric.statuses import OK

log = logging.getLogger(__name__)

_CHUNKS_AHEAD = 2  # that the device has in hand while the host reads one


class _Queued(NamedTuple):
    rows: list[Row]
    work: PairWork | WideWork
    result: "Future[Any]"


class PairScorer:
    """Scores batch after batch, and remembers recent texts from one to the next."""

    def __init__(
        self,
        model: LoadedModel,
        scorer: FittedScorer,
        weights: Weights | None = None,
        align: bool = False,
        keeps_matches: bool = False,
    ) -> None:
        self._model, self._scorer, self._align = model, scorer, align
        self._weights = weights or scorer.idf
        self._key = encoder_key(scorer.settings) if keeps_matches else None
        self._cache = VectorCache(model.encoder)
        self._queue: deque[_Queued] = deque()

    def stream(
        self, batches: Iterable[Sequence[Pair]]
    ) -> Iterator[tuple[list[Pair], pd.DataFrame]]:
        """The pairs with their scores, in order and in chunks of its own choosing."""
        encoder, pooled = self._model.encoder, self._scorer.settings.references == "pooled"
        ahead = _CHUNKS_AHEAD if encoder.works_apart else 0
        with feeding(encoder):
            for block in (block for pairs in batches for block in blocks(pairs)):
                for chunk in self._chunks(prepare(block, self._model.tokenizer, pooled)):
                    self._queue.append(self._start(chunk))
                    while len(self._queue) > ahead:
                        yield self._finish()
            while self._queue:
                yield self._finish()

    def score(self, pairs: Sequence[Pair]) -> pd.DataFrame:
        frames = [scores for _, scores in self.stream([pairs])]
        empty = [] if frames else [score_columns([], self._read(self._start([])), self._scorer)]
        return pd.concat(frames + empty, ignore_index=True).drop(columns=[MATCHES, REUSED])

    def score_grouped(self, pairs: Sequence[Pair]) -> pd.DataFrame:
        """The same result. Rows of one reference are scored together, while it is cached."""
        keys = np.fromiter((hash(pair.references) for pair in pairs), np.int64, len(pairs))
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        order = np.argsort(first[group], kind="stable")
        scores = self.score([pairs[at] for at in order])
        return scores.take(np.argsort(order)).reset_index(drop=True)

    def _chunks(self, rows: list[Row]) -> Iterator[list[Row]]:
        """As many rows as half the cache holds, so that the other half can keep earlier texts."""
        start, tokens, most = 0, 0, self._cache.capacity // 2
        is_alone = [*map(is_wide, rows), True]
        for end, row in enumerate(rows, start=1):
            tokens += row.candidate.size + row.reference_tokens
            if tokens >= most or is_alone[end - 1] or is_alone[end]:
                yield rows[start:end]
                start, tokens = end, 0

    def _start(self, rows: list[Row]) -> _Queued:
        shared = self._model, self._cache, self._weights
        work: PairWork | WideWork
        if rows and is_wide(rows[0]):
            work = WideWork(rows[0], *shared)
        else:
            work = PairWork(
                [row for row in rows if row.status == OK], *shared, self._align, self._key
            )
        steps = [partial(self._cache.take_step, step) for step in work.steps]
        return _Queued(rows, work, submit(self._model.encoder, steps))

    def _finish(self) -> tuple[list[Pair], pd.DataFrame]:
        while True:
            try:
                found = self._read(self._queue[0])
                break
            except torch.cuda.OutOfMemoryError:
                pass  # outside this block, the error no longer holds the failed batch's memory
            self._start_again_smaller()
        rows = self._queue.popleft().rows
        if not np.isfinite(found.scores).all():
            raise RunError(
                f"The encoder overflowed in {self._scorer.settings.dtype}. Use --dtype float32."
            )
        return [row.pair for row in rows], score_columns(rows, found, self._scorer)

    def _read(self, queued: _Queued) -> RawScores:
        arriving = queued.result.result()
        found = queued.work.read(arriving.wait() if arriving else None)
        if (
            self._align and found.alignments is None
        ):  # a wide row is aligned with its best reference
            (row,) = queued.rows
            best = [each for each in row.references if each[0] == found.best_reference[0]]
            narrow = self._read(self._start([row._replace(references=best)]))
            return found._replace(alignments=narrow.alignments)
        return found

    def _start_again_smaller(self) -> None:
        encoder, chunks = self._model.encoder, [each.rows for each in self._queue]
        wait([each.result for each in self._queue])
        self._queue.clear()
        self._cache.clear()
        gc.collect()
        torch.cuda.empty_cache()
        if not encoder.halve_budget():
            raise RunError(
                f"{encoder.device} is out of memory at {encoder.budget} tokens a batch. "
                "Run one task per GPU, or use --dtype float16 or a smaller --model."
            )
        log.warning("Out of GPU memory: going on at %d tokens a batch", encoder.budget)
        self._queue.extend(map(self._start, chunks))
