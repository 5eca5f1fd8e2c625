"""`bertscore preview`: what a run would read, without the encoder."""

import datetime
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F

from bertscore_udf.config import InputSettings
from bertscore_udf.errors import InputError
from bertscore_udf.job.bill import Bill, estimate_bill
from bertscore_udf.job.reading import read_input, session_for
from bertscore_udf.metric.statuses import UNMATCHED
from bertscore_udf.rows.logs.recognition import suggest_flags
from bertscore_udf.rows.paths import WHOLE_ROW, decoded
from bertscore_udf.rows.request import Request, Wanted
from bertscore_udf.spark.inputs.nightly import open_day
from bertscore_udf.spark.texts import expected_status
from bertscore_udf.store.delta import Tables

_SHOWN_CHARACTERS = 2_000
_ROWS_TO_TELL, _LONGEST_ROW = 50, 100_000


@dataclass(frozen=True)
class Preview:
    rows: int
    columns: list[str]
    statuses: dict[str, int]
    languages: dict[str, int]
    derived_ids: int
    malformed: dict[str, int]
    first_rows: list[dict[str, Any]]
    counts: dict[str, int]
    suggested_flags: list[str]
    done: list[str]
    bill: Bill


def preview(
    settings: InputSettings,
    date: datetime.date,
    rows: int,
    spark: SparkSession | None = None,
    output: str | None = None,
    judge_rows: int = 0,
) -> Preview:
    spark = session_for(settings, output or "", spark)
    flags = []
    with suppress(InputError):  # the read below names the fault
        flags = suggest_flags(_first_rows(spark, settings, date), settings)
    try:
        tables = Tables(spark, output) if output else None
        found = _preview(spark, settings, date, rows, tables, judge_rows)
    except InputError as error:
        if not flags:
            raise
        raise InputError(f"{error}\nThis log's shape is known. Try: {' '.join(flags)}") from None
    return replace(found, suggested_flags=[*flags, *found.suggested_flags])


def _first_rows(spark: SparkSession, settings: InputSettings, date: datetime.date) -> list[Any]:
    if "candidate_column" in settings.model_fields_set:
        return []
    # The id only tells the file's rows from what wraps them.
    columns = {
        "row": Wanted(WHOLE_ROW, "", "json", if_odd="ignore"),
        "id": Wanted("id", "", "json", False, "warn"),
    }
    request = Request(columns, None, settings.encoding, settings.delimiter, settings.sheet)
    with open_day(
        spark, settings.model_copy(update={"time_column": None}), request, date
    ) as source:
        short = source.frame.where(F.length("row") <= _LONGEST_ROW).select("row")
        return [
            row for each in short.head(_ROWS_TO_TELL) if isinstance(row := decoded(each[0]), dict)
        ]


def _preview(
    spark: SparkSession,
    settings: InputSettings,
    date: datetime.date,
    rows: int,
    tables: Tables | None,
    judge_rows: int,
) -> Preview:
    def cut(text: Column) -> Column:
        return text.substr(1, _SHOWN_CHARACTERS)

    with read_input(spark, settings, date) as checked:
        pairs, found = checked.pairs, checked.profile
        if UNMATCHED in found.statuses:  # the rows that will be scored come first
            pairs = pairs.orderBy(F.col("status").isNotNull(), "id")
        first = pairs.limit(rows).select(
            "id",
            expected_status().alias("status"),
            "language",
            cut(F.col("candidate")).alias("candidate"),
            F.transform("references", cut).alias("references"),
            "slices",
            cut(F.col("prompt")).alias("prompt"),
            "kept",
            "flags",
        )
        return Preview(
            found.rows,
            checked.columns,
            found.statuses,
            found.languages,
            found.rows_without_id,
            checked.malformed,
            [row.asDict() for row in first.collect()],
            checked.counts,
            ["--clean markdown"] * any("--clean markdown" in each for each in checked.warnings),
            checked.done,
            estimate_bill(checked.pairs, tables, judge_rows),
        )
