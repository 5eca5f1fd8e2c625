"""Opens an input of any kind: a DataFrame, a query, a table, a Delta path, or files."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import pandas as pd
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession

from bertscore_udf import locations
from bertscore_udf.engine.dataset import union_of
from bertscore_udf.errors import InputError, NoInput, cause_of, listing
from bertscore_udf.rows.names import require_distinct
from bertscore_udf.rows.request import Request
from bertscore_udf.rows.source import Source, check_files_agree
from bertscore_udf.rows.times import Day
from bertscore_udf.spark.deployment import require_lasting
from bertscore_udf.spark.file_systems import input_path
from bertscore_udf.spark.inputs.folders import files_to_open
from bertscore_udf.spark.inputs.listing import (
    DELTA_LOG,
    PARQUET_FILE,
    File,
    FileSystem,
    delta_table_above,
    file_system,
    list_files,
)
from bertscore_udf.spark.inputs.parquet_files import parquet_sources
from bertscore_udf.spark.inputs.text_files import starts_as_parquet, text_source
from bertscore_udf.spark.inputs.typed import typed_source

_BOOKKEEPING = re.compile(
    r"_SUCCESS|_(committed|started)_.*|_(common_)?metadata|\..*\.crc|\.DS_Store"
)
_HIDDEN_ROWS = re.compile(r"_(?!.*(manifest|metadata|schema|te?mp)).*\.", re.I)
_DATA_FILE = re.compile(f"{locations.TEXT_FILE.pattern}|{PARQUET_FILE.pattern}", re.I)
_STREAM_LOG = "_spark_metadata"
_NOT_DELTA = re.compile(
    r"MISSING_DELTA_TABLE|MISSING_TRANSACTION_LOG|PATH_NOT_FOUND|PATH_DOES_NOT_EXIST"
)


@contextmanager
def open_input(
    spark: SparkSession, given: Any, request: Request, day: Day | None = None
) -> Iterator[Source]:
    """Takes a name or a DataFrame. Refuses an input that lacks a required column."""
    with ExitStack() as stack:
        source = _open(spark, given, request, day, stack)
        source.require_columns(request)
        yield source


def run_query(spark: SparkSession, query: str) -> DataFrame:
    try:
        # As a subquery, so that a statement which would change a table is refused.
        frame = spark.sql(f"SELECT * FROM (\n{query.strip().rstrip(';')}\n)")
        frame.schema  # noqa: B018  Spark Connect analyses lazily
    except AnalysisException as error:
        cause = cause_of(error)
        raise InputError(f"--query is not a SELECT that Spark can run: {cause}") from None
    return frame


def _open(
    spark: SparkSession, given: Any, request: Request, day: Day | None, stack: ExitStack
) -> Source:
    if isinstance(given, pd.DataFrame):
        require_distinct(given.columns)
        given = spark.createDataFrame(given)
    if not isinstance(given, str):
        if given.isStreaming:
            raise InputError("A run cannot read a stream. Use score_pairs(df, like=run).")
        return typed_source(given, "the input", request, day)
    if locations.input_is_table(given):
        return typed_source(_table(spark, given), given, request, day)
    require_lasting(spark, given, "The input")
    path = input_path(spark, given)
    system = file_system(spark, path)
    if (delta := _delta(spark, system, path)) is not None:
        return typed_source(delta, given, request, day)
    if not (listed := list_files(spark, system, path)):
        if system and system.exists(path):
            raise NoInput(f"The input {given} has no rows: the folder is empty.")
        raise locations.no_such_input(given)
    _refuse_part_of_a_delta_table(system, path, listed)
    files, skipped = _data_files(listed, given)
    parquet = [file for file in files if PARQUET_FILE.search(file.name)]
    if not (parquet or _DATA_FILE.search(files[0].name)) and starts_as_parquet(spark, files[0]):
        parquet = files
    if parquet and any(file.name == _STREAM_LOG for file in listed):
        return typed_source(spark.read.parquet(path), given, request, day)  # only committed files
    if not (opened := files_to_open(spark, files, request, day)):
        of_the_day = f" and are of {day.date}" if day else ""
        raise NoInput(
            f"{given} has no rows that meet --where{of_the_day}: its folders' names rule all out."
        )
    for_spark = sorted({file for file in parquet if not file.is_hidden} & {*opened})
    sources, refused = parquet_sources(spark, for_spark, given, request, day)
    if others := sorted({*opened} - {*for_spark} | {*refused}):
        sources[others[0].path] = stack.enter_context(text_source(spark, others, given, request))
    source = together(sources, request)
    not_read = f"Not read, as they are hidden or no data files: {listing(skipped, 10)}."
    counts = {"files_skipped": len(skipped), "files_not_opened": len(files) - len(opened)}
    return replace(
        source,
        warnings=[not_read, *source.warnings] if skipped else source.warnings,
        file_counts=source.file_counts | counts,
    )


def together(by_first_file: dict[str, Source], request: Request) -> Source:
    sources = list(by_first_file.values())
    roles_by_file = {file: source.found_roles for file, source in by_first_file.items()}
    odd = check_files_agree(roles_by_file, request)
    return replace(
        sources[0],
        rows=union_of(source.rows for source in sources),
        rows_near_the_day=union_of(source.rows_near_the_day or source.rows for source in sources),
        found_roles={role for source in sources for role in source.found_roles},
        columns=list(dict.fromkeys(name for source in sources for name in source.columns)),
        count=lambda: sum(source.count() for source in sources),
        warnings=[*(warning for source in sources for warning in source.warnings), *odd],
        file_counts=dict(sum((Counter(source.file_counts) for source in sources), Counter())),
    )


def _table(spark: SparkSession, name: str) -> DataFrame:
    try:
        frame = spark.table(locations.quoted_name(name))
        frame.schema  # noqa: B018
    except AnalysisException as error:
        raise InputError(
            f"The input {name} is no file here, and no table that Spark can read "
            f"({cause_of(error).split('. ')[0]}). Check its name."
        ) from None
    return frame


def _delta(spark: SparkSession, system: FileSystem | None, path: str) -> DataFrame | None:
    if system and not system.exists(f"{path}/{DELTA_LOG}"):
        return None
    try:
        frame = spark.read.format("delta").load(path)
        frame.schema  # noqa: B018
    except Exception as error:  # Delta raises many classes
        if system is None and _NOT_DELTA.search(str(error)):
            return None
        raise InputError(f"The Delta table {path} cannot be opened: {cause_of(error)}") from None
    return frame


def _refuse_part_of_a_delta_table(
    system: FileSystem | None, path: str, listed: Sequence[File]
) -> None:
    inside = (file.path.rpartition("/")[0] for file in listed if file.name == DELTA_LOG)
    table = next(inside, None)
    if table is None and system and any(PARQUET_FILE.search(file.name) for file in listed):
        table = delta_table_above(system, path)
    if table:
        raise InputError(
            f"The input holds files of the Delta table {table}, and read alone they would bring "
            "deleted rows back. Pass that table as the input, and choose rows with --where."
        )


def _data_files(listed: Sequence[File], name: str) -> tuple[list[File], list[str]]:
    """The files to read, and the paths of the others, such as a README or Excel's lock file."""
    listed = [file for file in listed if not _BOOKKEEPING.fullmatch(file.name)]
    visible = [file for file in listed if not (file.is_hidden or file.name.startswith("~$"))]
    data = [file for file in visible if _DATA_FILE.search(file.name)]
    data = [file for file in data if not file.name.lower().endswith(".txt")] or data or visible
    # Spark hides a name that starts with _, but one that is named like the others holds rows too.
    endings = {file.name.partition(".")[2] for file in data}
    data += [
        file
        for file in listed
        if file.is_hidden and _HIDDEN_ROWS.match(file.name) and file.size
        if file.name.partition(".")[2] in endings or not endings
    ]
    skipped = [locations.display_name(file.path) for file in sorted({*listed} - {*data})]
    if not (data := [file for file in data if file.size]):
        cause = f"these are hidden: {listing(skipped, 5)}" if skipped else "it is empty"
        raise NoInput(f"The input {name} has no rows: {cause}.")
    return data, skipped
