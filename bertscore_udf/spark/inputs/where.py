"""--where as Spark runs it: typed columns for a text file, and errors that name the flag."""

from collections.abc import Iterator
from contextlib import contextmanager

from pyspark.errors import AnalysisException, DateTimeException, NumberFormatException
from pyspark.sql import Column
from pyspark.sql import functions as F

from bertscore_udf.errors import InputError, cause_of
from bertscore_udf.rows.column_types import LOOKS, NUMERIC, Type
from bertscore_udf.rows.conditions import is_compared_as_text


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
        fields = (
            f"`{key.replace('`', '``')}`:{_sql(field_type)}" for key, field_type in kind.items()
        )
        return f"struct<{','.join(fields)}>"
    return str(kind or "string")
