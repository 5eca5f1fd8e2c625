"""Parquet files in folders of any shape."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from urllib.parse import unquote

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from bertscore_udf.locations import display_name
from bertscore_udf.rows.files.records import folder_values
from bertscore_udf.rows.request import Request
from bertscore_udf.rows.source import Source, check_files_agree
from bertscore_udf.rows.times import Day
from bertscore_udf.spark.inputs.columns import Columns
from bertscore_udf.spark.inputs.listing import File, file_reader
from bertscore_udf.spark.inputs.typed import is_filled, typed_source

_FILE = "_bertscore_file"
_ABOVE_LAST_PARTITIONS = re.compile(r"(.*?)(?:/[^/=]+=[^/]*)+(?:/[^/=]+)*/[^/]+$")


def parquet_sources(
    spark: SparkSession, files: Sequence[File], name: str, request: Request, day: Day | None
) -> tuple[dict[str, Source], list[File]]:
    """A source for each group of files with the same types, and the files Spark cannot read."""
    # Spark reads only folders of one shape at once. Given a tree, it would leave the others out.
    shapes: dict[tuple[str | None, ...], list[File]] = {}
    for file in files:
        shapes.setdefault((_base(file), *folder_values(file.path)), []).append(file)
    groups: dict[str, DataFrame] = {}
    refused: list[File] = []
    for first, frame in (
        read for of_shape in shapes.values() for read in _read(spark, of_shape, refused)
    ):
        agreeing = next((key for key, other in groups.items() if _types_agree(frame, other)), None)
        if agreeing:
            groups[agreeing] = groups[agreeing].unionByName(frame, allowMissingColumns=True)
        else:
            groups[first] = frame
    sources = {}
    for first, frame in groups.items():
        source = typed_source(frame.drop(_FILE), name, request, day)
        roles_by_file = _columns_by_file(frame, name, request, source) if len(files) > 1 else {}
        sources[first] = replace(source, warnings=check_files_agree(roles_by_file, request))
    return sources, refused


def _base(file: File) -> str | None:
    base = _ABOVE_LAST_PARTITIONS.match(file.path)
    return (base[1] or "/") if base else None


def _read(
    spark: SparkSession, files: Sequence[File], refused: list[File]
) -> Iterator[tuple[str, DataFrame]]:
    """Splits the list in half until Spark can read each part, or a single file fails."""
    first, base = display_name(files[0].path), _base(files[0])
    options = {"mergeSchema": "true"} | ({"basePath": base} if base else {})
    try:
        frame = file_reader(spark).options(**options).parquet(*(file.path for file in files))
        frame.schema  # noqa: B018  Spark Connect analyses lazily
    except Exception as error:  # a bad footer arrives as a Java error
        if len(files) == 1 or "NANOS" in str(error):
            refused += files  # pyarrow reads them, or names the fault
            return
    else:
        yield first, frame.withColumn(_FILE, F.col("_metadata.file_path"))
        return
    yield from _read(spark, files[: len(files) // 2], refused)
    yield from _read(spark, files[len(files) // 2 :], refused)


def _types_agree(one: DataFrame, other: DataFrame) -> bool:
    types = {name.lower(): kind for name, kind in other.dtypes}
    return all(types.get(name.lower(), kind) == kind for name, kind in one.dtypes)


def _columns_by_file(
    frame: DataFrame, name: str, request: Request, source: Source
) -> dict[str, list[str]]:
    """A column that a file lacks reads as null in all its rows."""
    columns = Columns(frame, name)
    wanted = {
        role: column
        for role, column in request.columns.items()
        if role in source.found_roles and column.if_odd != "ignore"
    }
    values = frame.select(
        _FILE, *(columns.value(column).alias(role) for role, column in wanted.items())
    )
    filled = (F.max(is_filled(F.col(role), column)).alias(role) for role, column in wanted.items())
    rows = values.groupBy(_FILE).agg(F.count("*"), *filled).collect()
    return {
        display_name(unquote(row[_FILE])): [role for role in wanted if row[role]] for row in rows
    }
