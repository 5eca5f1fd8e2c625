"""The user's SQL, of --where and --signal, as Spark runs it. Its errors name the flag."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from pyspark.errors import (
    AnalysisException,
    DateTimeException,
    NumberFormatException,
    PySparkException,
)
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.config import OwnSignal
from bertscore_udf.errors import InputError, cause_of
from bertscore_udf.rows.conditions import LOOKS, NUMERIC, Type, is_compared_as_text
from bertscore_udf.rows.request import Request


@contextmanager
def checking_where(is_being_parsed: bool = False) -> Iterator[None]:
    """Once rows are read, a condition can still fail on a cast."""
    casts = (DateTimeException, NumberFormatException)
    try:
        yield
    except (AnalysisException, *casts) as error:
        if not (is_being_parsed or isinstance(error, casts)):
            raise
        raise InputError(f"--where is not a condition on the input: {cause_of(error)}") from None


def typed_for_where(text: Column, name: str, kind: Type, where: str) -> Column:
    if isinstance(kind, (list, dict)):
        return F.from_json(text, _sql(kind)).alias(name)
    if kind in LOOKS and not (kind == NUMERIC and is_compared_as_text(name, where)):
        return F.when(text.rlike(LOOKS[kind]), text.cast(kind)).alias(name)
    return (F.when(text != "", text) if kind in (None, NUMERIC) else text).alias(name)


def _sql(kind: Type) -> str:
    if isinstance(kind, list):
        return f"array<{_sql(kind[0])}>"
    if isinstance(kind, dict):
        fields = (f"`{key.replace('`', '``')}`:{_sql(inner)}" for key, inner in kind.items())
        return f"struct<{','.join(fields)}>"
    return str(kind or "string")


def expression_columns(frame: DataFrame, request: Request) -> list[Column]:
    columns = []
    for role, signal in request.expressions.items():
        try:
            # Beside another column, an aggregate is refused; inside a cast, a generator is.
            value = F.expr(signal.source).cast("string").alias(role)
            frame.select("*", value).schema  # noqa: B018  Spark Connect analyses lazily
        except AnalysisException as error:
            raise InputError(
                f'The signal "{signal.name}" is not a SQL expression on one row of the '
                f"input: {cause_of(error)}"
            ) from None
        columns.append(value)
    return columns


@contextmanager
def naming_sql_signals(signals: Mapping[str, OwnSignal]) -> Iterator[None]:
    """Once rows are read, an expression can still fail: on a cast, or a division by zero."""
    try:
        yield
    except PySparkException as error:
        names = [f'"{signal.name}"' for signal in signals.values() if signal.kind == "sql"]
        if not names:
            raise
        raise InputError(
            f"The SQL of the signal {' or '.join(names)} failed on a row: {cause_of(error)} "
            "try_cast and try_divide give such a row no value."
        ) from error
