"""Tries each user's function on a few rows, before anything is scored."""

from collections.abc import Iterable, Iterator, Sequence

import pandas as pd

from bertscore_udf.engine.dataset import Dataset
from bertscore_udf.errors import InputError
from bertscore_udf.metric.rows import Pair
from bertscore_udf.metric.statuses import OK
from bertscore_udf.signals.base import BadResult, Batch, Signal
from bertscore_udf.signals.functions import OwnFunction
from bertscore_udf.signals.runner import answer_of
from bertscore_udf.spark.dataset import frame_of
from bertscore_udf.spark.udf import row_columns

_ROWS = 5


def try_functions(signals: Sequence[Signal], pairs: Dataset, pooled: bool) -> None:
    """On an executor, which may lack a library that the driver has."""
    if not (functions := [signal for signal in signals if isinstance(signal, OwnFunction)]):
        return

    def faults(batches: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        answers = [
            answer_of(Pair(candidate, tuple(references), language, columns), pooled)
            for batch in batches
            for candidate, references, language, columns in batch.itertuples(index=False)
        ]
        for function in functions if answers else ():
            try:
                function.measure(Batch(answers, None))
            except Exception as error:
                is_ours = isinstance(error, BadResult)
                cause = error if is_ours else f"raised {type(error).__name__}: {str(error)[:300]}"
                own = function.own
                yield pd.DataFrame({"fault": [f'The signal "{own.name}" ({own.source}) {cause}.']})

    few = frame_of(pairs.where(expected_status=[OK])).limit(_ROWS)
    given = few.select("candidate", "references", "language", row_columns().alias("columns"))
    if messages := given.coalesce(1).mapInPandas(faults, "fault string").collect():
        raise InputError(
            f"{messages[0][0]} It takes a pandas DataFrame with the columns id, prompt, candidate, "
            "reference and language, and must return a number for each row."
        )
