"""The body of the scoring UDF, without Spark: batches of pairs in, frames of results out."""

import json
import logging
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bertscore_udf.config import CORRECT
from bertscore_udf.encoder.device_queue import submit
from bertscore_udf.encoder.model import LoadedModel
from bertscore_udf.markdown import without_markdown
from bertscore_udf.metric.alignment import ALIGNMENT
from bertscore_udf.metric.columns import MATCHES, REUSED, TIMINGS
from bertscore_udf.metric.explanation import Explanation, explain
from bertscore_udf.metric.fit import FittedScorer
from bertscore_udf.metric.pair_scorer import PairScorer
from bertscore_udf.metric.rows import Pair
from bertscore_udf.metric.statuses import OK
from bertscore_udf.signals.base import Graded, Measurement, Signal
from bertscore_udf.signals.claims import Claims
from bertscore_udf.signals.pool import MOST_PROCESSES, signal_pool
from bertscore_udf.signals.runner import answers_of, measure_answers, merged, plain_answer

log = logging.getLogger(__name__)

_FEWEST_FOR_A_POOL = 200  # rows in a chunk
_json = json.JSONEncoder(ensure_ascii=False).encode
_Results = list[tuple[int, Measurement]]


class _Measuring(NamedTuple):
    scores: pd.DataFrame
    parts: list[Callable[[], _Results]]


@dataclass
class ScoringTask:
    model: LoadedModel
    scorer: FittedScorer
    signals: Sequence[Signal] = ()
    keep_text: bool = True
    cores: int = 1
    on_rows: Callable[[int], None] | None = None
    keeps_matches: bool = False
    _has_pool: bool = field(default=True, init=False)
    _last_frame_at: float = field(default=0.0, init=False)

    def run(self, batches: Iterable[Sequence[Pair]]) -> Iterator[pd.DataFrame]:
        """A row for each pair, in order. One that equals the pair before it is copied."""
        copies: deque[tuple[int, bool]] = deque()
        for frame in self._run(_without_repeats(batches, copies)):
            counts, is_repeat = map(
                np.array, zip(*(copies.popleft() for _ in frame.index), strict=True)
            )
            if self.on_rows:
                self.on_rows(int(counts.sum()))
            if counts.max() > 1 or is_repeat.any():
                frame[list(TIMINGS)] = frame[list(TIMINGS)].div(counts, axis=0)
                frame = frame.take(frame.index.repeat(counts))
                is_repeat = is_repeat.repeat(counts) | frame.index.duplicated()
                frame = frame.reset_index(drop=True)
                frame.loc[is_repeat & (frame["status"] == OK), [MATCHES, REUSED]] = None, True
            yield frame

    def _run(self, batches: Iterable[Sequence[Pair]]) -> Iterator[pd.DataFrame]:
        self._last_frame_at = time.perf_counter()
        align = any(signal.needs_alignment for signal in self.signals)
        pair_scorer = PairScorer(
            self.model, self.scorer, align=align, keeps_matches=self.keeps_matches
        )
        measuring: deque[_Measuring] = deque()
        for chunk in _apart_from_twins(pair_scorer.stream(map(self._with_twins, batches))):
            measuring.append(self._start_signals(*chunk))
            while len(measuring) > self._processes + self.model.encoder.works_apart:
                yield self._frame(measuring.popleft())
        yield from map(self._frame, measuring)

    @property
    def _pooled(self) -> bool:
        return self.scorer.settings.references == "pooled"

    def _with_twins(self, pairs: Sequence[Pair]) -> list[Pair]:
        """A signal that aligns texts without their Markdown needs those encoded too."""
        if not any(signal.ignores_markdown and signal.needs_alignment for signal in self.signals):
            return list(pairs)
        with_twins = []
        for pair in pairs:
            plain = without_markdown(pair.candidate or "", keeps_addresses=False)
            if plain and plain != pair.candidate:
                with_twins.append(pair._replace(candidate=plain, is_twin=True))
            with_twins.append(pair)
        return with_twins

    @property
    def _processes(self) -> int:
        """On a CPU the encoder has all the cores."""
        is_idle = self.model.encoder.works_apart and self._has_pool
        return min(MOST_PROCESSES, self.cores - 1) if is_idle else 0

    def _start_signals(
        self, pairs: list[Pair], scores: pd.DataFrame, plain_scores: pd.DataFrame
    ) -> _Measuring:
        encoder, parts = self.model.encoder, list[Callable[[], _Results]]()
        written = answers_of(pairs, scores["status"].tolist(), self._pooled) if self.signals else {}
        plain = {at: (plain_answer(own), is_empty) for at, (own, is_empty) in written.items()}
        for signal in self.signals:
            answers, its_scores = (
                (plain, plain_scores) if signal.ignores_markdown else (written, scores)
            )
            if signal.needs_alignment:
                found = its_scores[ALIGNMENT].tolist()
                answers = {
                    at: (a._replace(alignment=found[at]), e) for at, (a, e) in answers.items()
                }
            work = partial(measure_answers, [signal], answers, str(encoder.device))
            if signal.needs_device:
                parts.append(submit(encoder, [work]).result)
            elif signal.is_pure and self._processes and len(answers) >= _FEWEST_FOR_A_POOL:
                parts.append(self._in_the_pool(work))
            else:
                parts.append(work)
        return _Measuring(scores, parts)

    def _in_the_pool(self, work: Callable[[], _Results]) -> Callable[[], _Results]:
        """Where processes cannot be had, or one is lost, the work is done here."""

        def here(error: Exception) -> _Results:
            if self._has_pool:
                log.warning("Signals run in the worker's own process: %r", error)
                signal_pool.cache_clear()
            self._has_pool = False
            return work()

        def result(future: "Future[_Results]") -> _Results:
            try:
                return future.result()
            except Exception as error:  # also a signal that the other process cannot import
                return here(error)

        try:
            return partial(result, signal_pool(self._processes).submit(work))
        except (BrokenExecutor, OSError, RuntimeError, AssertionError) as error:
            return partial(here, error)

    def _frame(self, measuring: _Measuring) -> pd.DataFrame:
        scores, encoder = measuring.scores, self.model.encoder
        rows, flags = len(scores), scores["flags"].tolist()
        columns: dict[str, list[Any]] = {
            "checks": ["{}"] * rows,
            "signals": ["{}"] * rows,
            "bleu_statistics": [None] * rows,
            "backend": [f"{encoder.device.type}, {encoder.forward.name}"] * rows,
            "notices": [encoder.notices] * rows,
        }
        measurements = merged(result for part in measuring.parts for result in part())
        for at, found in measurements.items():
            flags[at].extend(found.flags)
            if self.keep_text and found.flags:
                evidence = {flag: _json(own.stored) for flag, own in found.flags.items() if own}
                columns["checks"][at] = _json(evidence)
            columns["signals"][at] = _json(found.numbers)
            columns["bleu_statistics"][at] = found.bleu_statistics
            columns["notices"][at] = encoder.notices + found.notices
        graded = [measurements[at].graded if at in measurements else None for at in range(rows)]
        columns |= self._grade_columns(graded, scores[MATCHES].tolist())
        now = time.perf_counter()
        seconds, self._last_frame_at = now - self._last_frame_at, now
        return scores.assign(
            **{name: pd.Series(own, dtype=object) for name, own in columns.items()},
            seconds=seconds / max(1, rows),
            grader_seconds=[row.seconds if row else 0.0 for row in graded],
        )

    def _grade_columns(
        self, graded: list[Graded | None], matches: list[bytes | None]
    ) -> dict[str, list[Any]]:
        grades = [row and row.grade for row in graded]
        return {
            "outcome": [grade and grade.outcome for grade in grades],
            "reason": [grade.reason if grade and self.keep_text else None for grade in grades],
            "evidence": [
                [*grade.evidence] if grade and grade.evidence else None for grade in grades
            ],
            MATCHES: [
                kept + row.verdicts if row and isinstance(kept, bytes) else kept
                for kept, row in zip(matches, graded, strict=True)
            ],
        }


def _without_repeats(
    batches: Iterable[Sequence[Pair]], copies: deque[tuple[int, bool]]
) -> Iterator[list[Pair]]:
    """Notes for each pair how many rows it stands for, and if its texts are those before it."""
    before = None
    for pairs in batches:
        distinct = []
        for pair, equal in groupby(pairs):
            distinct.append(pair)
            texts = pair.candidate, pair.references, pair.question
            copies.append((len([*equal]), texts == before))
            before = texts
        yield distinct


def _apart_from_twins(
    chunks: Iterable[tuple[list[Pair], pd.DataFrame]],
) -> Iterator[tuple[list[Pair], pd.DataFrame, pd.DataFrame]]:
    """The real pairs, their scores, and those of their twins where they have one."""
    waiting = None  # a twin that ended the chunk before
    for pairs, scores in chunks:
        if waiting:
            pairs, scores = [waiting[0], *pairs], pd.concat([waiting[1], scores], ignore_index=True)
        waiting = (pairs[-1], scores.tail(1)) if pairs[-1].is_twin else None
        is_twin = np.array([pair.is_twin for pair in pairs])
        if not is_twin.any():
            yield pairs, scores, scores
        elif len(real := np.flatnonzero(~is_twin)):
            has_twin = np.r_[False, is_twin & (scores["status"] == OK)][real]
            own, plain = (scores.take(at).reset_index(drop=True) for at in (real, real - has_twin))
            both = has_twin & own[MATCHES].notna() & plain[MATCHES].notna()
            own.loc[both, MATCHES] = own[MATCHES][both] + plain[MATCHES][both]
            yield [pairs[at] for at in real], own, plain


def explained(task: ScoringTask, pair: Pair) -> Explanation:
    """With `correct`, as the task's signals give it."""
    checker = next((each.checker for each in task.signals if isinstance(each, Claims)), None)
    explanation = explain(task.model, task.scorer, pair, checker)
    row = next(task.run([[pair]])).iloc[0]
    correct = json.loads(row["signals"]).get(CORRECT)
    return replace(explanation, correct=correct, correct_reason=row["reason"])
