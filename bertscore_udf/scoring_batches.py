"""Pass 2 for batches of the `pairs` table. The Spark UDF and `check` both run this."""

import json
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import pandas as pd

from bertscore_udf.metric.rows import Pair
from bertscore_udf.metric.statuses import REFUSED
from bertscore_udf.scoring_task import ScoringTask


class _FromReading(NamedTuple):
    """What reading the input has settled of a row."""

    status: str | None
    flags: str  # joined by spaces
    signals: str  # as JSON


_NOTHING = _FromReading(None, "", "{}")
# A batch has these columns, as `Pair` has them, and those of `_FromReading`.
_OF_A_PAIR = ("candidate", "references", "language", "columns", "cached_matches", "question")


def score_batches(task: ScoringTask, batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """A row of results for each row, in order. A row that has a status already is not scored."""
    waiting: deque[_FromReading] = deque()

    def as_pairs(batch: pd.DataFrame) -> list[Pair]:
        waiting.extend(map(_FromReading, *(batch[name].tolist() for name in _FromReading._fields)))
        pairs = []
        rows = zip(*(batch[name].tolist() for name in ("status", *_OF_A_PAIR)), strict=True)
        for status, candidate, references, language, columns, cached, question in rows:
            if status:
                pairs.append(Pair(None, (), language))
            else:
                texts = candidate, tuple(references), language
                pairs.append(Pair(*texts, columns, cached_matches=cached, question=question))
        return pairs

    for results in task.run(map(as_pairs, batches)):
        from_reading = [waiting.popleft() for _ in range(len(results))]
        is_plain = from_reading.count(_NOTHING) == len(results)
        yield results if is_plain else _merged(results, from_reading)


def _merged(results: pd.DataFrame, from_reading: list[_FromReading]) -> pd.DataFrame:
    names = ("status", "outcome", "flags", "signals", "backend", "notices")
    columns = {name: results[name].tolist() for name in names}
    for position, (status, flags, signals) in enumerate(from_reading):
        if status:
            columns["status"][position] = status
            columns["outcome"][position] = "declined" if status == REFUSED else None
            columns["backend"][position] = columns["notices"][position] = None
        if flags:
            columns["flags"][position] = [*flags.split(), *columns["flags"][position]]
        if signals != _NOTHING.signals:
            numbers = json.loads(signals) | json.loads(columns["signals"][position])
            columns["signals"][position] = json.dumps(numbers)
    merged = {
        name: pd.Series(values, results.index, dtype=object) for name, values in columns.items()
    }
    return results.assign(**merged)
