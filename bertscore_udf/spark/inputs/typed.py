"""An input whose columns have types: a table, a query, a DataFrame, Delta or Parquet."""

import datetime
from functools import reduce
from operator import or_

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql.types import DataType, IntegralType, TimestampType

from bertscore_udf.errors import InputError
from bertscore_udf.rows.logs.grading_question import DETECTED_COLUMNS
from bertscore_udf.rows.paths import WHOLE_ROW, decoded, outline
from bertscore_udf.rows.request import PROBLEM_COLUMNS, Request, Wanted
from bertscore_udf.rows.source import Source
from bertscore_udf.rows.times import MIN_SECONDS, UNITS_PER_SECOND, Day
from bertscore_udf.spark.dataset import SparkDataset
from bertscore_udf.spark.inputs.columns import Columns
from bertscore_udf.spark.inputs.sql import checking_where, expression_columns

_MAX_DAYS_APART = 2  # between the dates that one moment has in two time zones


def typed_source(frame: DataFrame, name: str, request: Request, day: Day | None) -> Source:
    with checking_where(is_being_parsed=True):
        chosen = frame.where(F.expr(request.where)) if request.where else frame
        columns = Columns(chosen, name)
    values, near_day = {}, None
    for role, wanted in request.columns.items():
        if role in DETECTED_COLUMNS and not _may_hold_text(columns, wanted.path):
            continue
        if wanted.instead_of in values or (located := columns.find(wanted.path)) is None:
            continue
        value = columns.value(wanted)
        if located.is_certain or _matches_a_row(chosen, value, wanted):
            values[role] = value
        if day and wanted.kind == "time" and not located.rest:
            near_day = _may_be_on(day, located.column, located.type)

    def sample() -> str | None:
        rows = frame.select(columns.value(Wanted(WHOLE_ROW, "", "json"))).head(1)
        return outline(decoded(rows[0][0])) if rows else None

    selected = [
        *(
            values.get(role, F.lit(None).cast(wanted.type)).alias(role)
            for role, wanted in request.columns.items()
        ),
        *expression_columns(chosen, request),
        *(F.lit(None).cast("string").alias(role) for role in PROBLEM_COLUMNS),
    ]
    rows = SparkDataset.of(chosen.select(*selected))
    near = None if near_day is None else SparkDataset.of(chosen.where(near_day).select(*selected))
    return Source(
        name, rows, set(values), frame.columns, sample, frame.count, rows_near_the_day=near
    )


def is_filled(value: Column, wanted: Wanted) -> Column:
    return F.size(F.array_compact(value)) > 0 if wanted.kind == "texts" else value.isNotNull()


def _may_hold_text(columns: Columns, path: str) -> bool:
    """A column that the user did not name must never stop a run."""
    try:
        column = columns.find(path)
    except InputError:  # two columns have that name
        return False
    kinds = ("string", "array", "struct", "map", "variant")
    return column is not None and column.type.typeName() in kinds


def _matches_a_row(frame: DataFrame, value: Column, wanted: Wanted) -> bool:
    filled = frame.select(value.alias("value")).where(is_filled(F.col("value"), wanted))
    with checking_where():
        return bool(filled.head(1)) or frame.isEmpty()


def _may_be_on(day: Day, times: Column, column_type: DataType) -> Column:
    """False only for a row that is surely of another day. `rows.records` makes the exact test.

    It uses plain comparisons, by which Spark can skip files.
    """
    start, end = (bound // 10**6 for bound in day.bounds)
    if isinstance(column_type, TimestampType):
        first, last = (F.timestamp_seconds(F.lit(bound)) for bound in (start, end))
        return times.isNull() | ((times >= first) & (times < last))
    if isinstance(column_type, IntegralType):
        units = (unit for unit in UNITS_PER_SECOND if end * unit < 2**63)
        ranges = ((times >= start * unit) & (times < end * unit) for unit in units)
        return reduce(or_, ranges, times.isNull() | (times < MIN_SECONDS))
    if not day.has_standard_times:
        return F.lit(True)
    date = F.regexp_extract(times.cast("string"), r"^\d{4}-(0[1-9]|1[0-2])-[0-3]\d(?=[T ]|$)", 0)
    reach = datetime.timedelta(days=_MAX_DAYS_APART)
    return (
        times.isNull() | (date == "") | date.between(str(day.date - reach), str(day.date + reach))
    )
