"""`--signal` from a SQL expression."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.config import OwnSignal
from bertscore_udf.errors import InputError, cause_of
from bertscore_udf.rows.request import Expression, Request


def expression_columns(frame: DataFrame, request: Request) -> list[Column]:
    def checked(role: str, expression: Expression) -> Column:
        try:
            # Beside another column, an aggregate is refused; inside a cast, a generator is.
            value = F.expr(expression.sql).cast("string").alias(role)
            frame.select("*", value).schema  # noqa: B018  Spark Connect analyses lazily
        except AnalysisException as error:
            raise InputError(
                f'The signal "{expression.signal}" is not a SQL expression on one row of the '
                f"input: {cause_of(error)}"
            ) from None
        return value

    return [checked(role, expression) for role, expression in request.expressions.items()]


@contextmanager
def naming_sql_signals(signals: Mapping[str, OwnSignal]) -> Iterator[None]:
    """Once rows are read, an expression can still fail: on a cast, or a division by zero."""
    try:
        yield
    except PySparkException as error:
        if not (
            names := [f'"{signal.name}"' for signal in signals.values() if signal.kind == "sql"]
        ):
            raise
        raise InputError(
            f"The SQL of the signal {' or '.join(names)} failed on a row: {cause_of(error)} "
            "try_cast and try_divide give such a row no value."
        ) from error
