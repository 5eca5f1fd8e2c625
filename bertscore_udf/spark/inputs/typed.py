"""An input whose columns have types: a table, a query, a DataFrame, Delta or Parquet."""

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.errors import InputError
from bertscore_udf.rows.logs.grading_question import DETECTED_COLUMNS
from bertscore_udf.rows.paths import WHOLE_ROW, decoded, outline
from bertscore_udf.rows.request import PROBLEM_COLUMNS, Request, Wanted
from bertscore_udf.rows.source import Source
from bertscore_udf.rows.times import Day
from bertscore_udf.spark.dataset import SparkDataset
from bertscore_udf.spark.inputs.columns import Columns
from bertscore_udf.spark.inputs.days import may_be_on
from bertscore_udf.spark.inputs.sql_signals import expression_columns
from bertscore_udf.spark.inputs.where import checking_where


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
            near_day = may_be_on(day, located.column, located.type)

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
