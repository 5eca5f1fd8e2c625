"""Folders named like day=2031-01-05 are columns. Files that they rule out are never opened."""

import json
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce

from pyspark.errors import AnalysisException
from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from bertscore_udf.rows.conditions import column_names, conjuncts, merged, type_of
from bertscore_udf.rows.files.records import folder_values
from bertscore_udf.rows.names import fold
from bertscore_udf.rows.request import Request
from bertscore_udf.rows.times import Day, parse_time
from bertscore_udf.spark.inputs.listing import File
from bertscore_udf.spark.inputs.sql import checking_where, typed_for_where


def files_to_open(
    spark: SparkSession, files: Sequence[File], request: Request, day: Day | None
) -> list[File]:
    values = {file.path.rpartition("/")[0]: folder_values(file.path) for file in files}
    # A folder that lacks a key may have it as a column in its files, so it is never ruled out.
    groups: dict[tuple[str, ...], list[str]] = {}
    for folder, values_by_key in values.items():
        groups.setdefault(tuple(values_by_key), []).append(folder)
    kept = set()
    for keys, folders in groups.items():
        rows = [list(values[folder].values()) for folder in folders]
        kept |= {folders[position] for position in _possible_rows(spark, keys, rows, request, day)}
    return [file for file in files if file.path.rpartition("/")[0] in kept]


def _possible_rows(
    spark: SparkSession,
    keys: Sequence[str],
    rows: list[list[str | None]],
    request: Request,
    day: Day | None,
) -> Sequence[int]:
    where = request.where or ""
    times = {fold(column.path) for column in request.columns.values() if column.kind == "time"}
    folded_keys = {*map(fold, keys)}
    if not (folded_keys & {*map(fold, column_names(where))} or (day and folded_keys & times)):
        return range(len(rows))
    parsed = F.from_json(F.lit(json.dumps(rows)), "array<array<string>>")
    frame = spark.range(0, 1, 1, 1).select(F.posexplode(parsed).alias("_at", "_values"))
    columns = []
    for position, key in enumerate(keys):
        text = F.col("_values")[position]
        kind = reduce(merged, (type_of(row[position], True) for row in rows))
        columns.append(typed_for_where(text, key, kind, where))
        if day and fold(key) in times:
            other_days = [at for at, row in enumerate(rows) if _is_other_day(row[position], day)]
            frame = frame.where(~F.col("_at").isin(other_days))
    frame = frame.select("_at", *columns)
    for part in conjuncts(where) if where else ():
        if folded_keys & {*map(fold, column_names(part))}:
            with suppress(AnalysisException):  # it names a column inside the files too
                narrowed = frame.where(F.expr(part))
                narrowed.schema  # noqa: B018  Spark Connect analyses lazily
                frame = narrowed
    with checking_where():
        return [row[0] for row in frame.select("_at").collect()]


def _is_other_day(text: str | None, day: Day) -> bool:
    start, end = day.bounds
    time = parse_time(text, day.zone) if day.has_standard_times else None
    return time is not None and not start <= time < end
