"""`--signal` from a column or a SQL expression: the values, as numbers."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from pyspark.errors import AnalysisException, PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.config import InputSettings, OwnSignal
from bertscore_udf.errors import InputError, cause_of
from bertscore_udf.rows.request import Expression, Request
from bertscore_udf.rows.wanted import NUMBER, read_signals
from bertscore_udf.spark.texts import map_of

ODD_VALUES = "odd_values"  # by signal, a value that is no number
_NO_VALUE = r"(?i)^\s*(|null|none|nan|na|n/a|<na>)\s*$"


def expression_columns(frame: DataFrame, request: Request) -> list[Column]:
    def checked(role: str, expression: Expression) -> Column:
        try:
            # Beside another column, an aggregate is refused; inside a cast, a generator is.
            value = F.expr(expression.sql).cast("string").alias(role)
            frame.select("*", value).schema  # noqa: B018  Spark Connect looks only when asked
        except AnalysisException as error:
            raise InputError(
                f'The signal "{expression.signal}" is not a SQL expression on one row of the '
                f"input: {cause_of(error)}"
            ) from None
        return value

    return [checked(role, each) for role, each in request.expressions.items()]


def signal_columns(settings: InputSettings) -> dict[str, Column]:
    """`signals`, and ODD_VALUES. true and false are 1 and 0."""

    def number(text: Column) -> Column:
        truth = F.when(F.lower(F.trim(text)) == "true", 1.0).when(
            F.lower(F.trim(text)) == "false", 0.0
        )
        return F.when(text.rlike(NUMBER), text.cast("double")).otherwise(truth)

    def filled(values: dict[str, Column], kind: str) -> Column:
        typed = map_of(values).cast(f"map<string,{kind}>")
        return F.map_filter(typed, lambda _, value: value.isNotNull()) if values else typed

    texts = {own.name: F.col(role) for role, own in read_signals(settings).items()}
    odd = {n: F.when(number(t).isNull() & ~t.rlike(_NO_VALUE), t) for n, t in texts.items()}
    return {
        "signals": filled({name: number(text) for name, text in texts.items()}, "double"),
        ODD_VALUES: filled(odd, "string"),
    }


def check_values(pairs: DataFrame, settings: InputSettings) -> list[str]:
    """Returns warnings. Refuses a signal that has values, and none that is a number."""
    if not (names := [own.name for own in read_signals(settings).values()]):
        return []
    counts = (
        F.struct(
            F.count(F.col("signals")[name]).alias("numbers"),
            F.count(odd := F.col(ODD_VALUES)[name]).alias("odd"),
            F.min(odd.substr(1, 40)).alias("example"),
        )
        for name in names
    )
    warnings = []
    for name, (numbers, others, example) in zip(
        names, pairs.agg(*counts).collect()[0], strict=True
    ):
        if others and not numbers:
            raise InputError(
                f'The signal "{name}" holds no numbers, but values such as "{example}". Make '
                f"numbers of them with SQL: --signal \"{name}=IF(column = 'good', 1, 0)\"."
            )
        if others:
            warnings.append(
                f'The signal "{name}" is no number in {others:,} rows, which get no value.'
            )
        elif not numbers:
            warnings.append(f'The signal "{name}" has no value in any row.')
    return warnings


@contextmanager
def naming_sql_signals(signals: Mapping[str, OwnSignal]) -> Iterator[None]:
    """Once rows are read, an expression can still fail: on a cast, or a division by zero."""
    try:
        yield
    except PySparkException as error:
        if not (names := [f'"{own.name}"' for own in signals.values() if own.kind == "sql"]):
            raise
        raise InputError(
            f"The SQL of the signal {' or '.join(names)} failed on a row: {cause_of(error)} "
            "try_cast and try_divide give such a row no value."
        ) from error
