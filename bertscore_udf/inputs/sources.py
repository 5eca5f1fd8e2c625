"""Opens the input: a table, a Delta path, Parquet, or files of text."""

import os
from dataclasses import dataclass

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from bertscore_udf import locations
from bertscore_udf.errors import InputError, cause_of, listing, warn
from bertscore_udf.inputs.formats.detection import PARQUET
from bertscore_udf.inputs.formats.records import Request
from bertscore_udf.inputs.text_files import TextFiles


@dataclass(frozen=True)
class Source:
    frame: DataFrame  # has the requested columns that exist, and perhaps others
    columns: list[str]  # all that the input has


def open_input(
    spark: SparkSession,
    name: str,
    request: Request,
    where: str | None = None,
    raw_column: str | None = None,
) -> Source:
    if locations.input_is_table(name):
        return _typed(_table(spark, name), where)
    path = locations.absolute(name)
    if (delta := _delta(spark, path)) is not None:
        return _typed(delta, where)
    pattern = locations.literal_path(path) if os.path.exists(path) else path
    files = _list_files(spark, pattern, name)
    if not any(file.lower().endswith(".parquet") for file in files):
        text = TextFiles(spark, _data_files(files), request)
        if not text.sample.startswith(PARQUET):
            return Source(*text.read(where, raw_column))
    return _typed(spark.read.option("mergeSchema", "true").parquet(pattern), where)


def _typed(frame: DataFrame, where: str | None) -> Source:
    try:
        chosen = frame.where(F.expr(where)) if where else frame
        return Source(chosen, chosen.columns)
    except AnalysisException as error:
        raise InputError(f"--where is not a condition on the input: {cause_of(error)}") from None


def _table(spark: SparkSession, name: str) -> DataFrame:
    try:
        frame = spark.table(locations.quoted_name(name))
        frame.schema  # noqa: B018  Spark Connect looks only when asked
    except AnalysisException as error:
        raise InputError(
            f"The input {name} is no file here, and no table that Spark can read "
            f"({cause_of(error).split('. ')[0]}). Check the name given to --input."
        ) from None
    return frame


def _delta(spark: SparkSession, path: str) -> DataFrame | None:
    local = locations.on_this_machine(path)
    if local and local.exists() and not (local / "_delta_log").is_dir():
        return None
    try:
        frame = spark.read.format("delta").load(path)
        frame.schema  # noqa: B018
    except Exception:
        if local and local.exists():
            raise
        return None
    return frame


def _list_files(spark: SparkSession, pattern: str, name: str) -> list[str]:
    try:
        found = spark.read.format("binaryFile").option("recursiveFileLookup", "true").load(pattern)
        files = sorted(row[0] for row in found.select("path").collect())
    except AnalysisException:
        raise locations.no_such_input(name) from None
    if not files:
        raise InputError(
            f"The input {name} has no rows: it is empty, or its name starts with _ or a dot, which "
            "Spark skips. Check the path given to --input."
        )
    return files


def _data_files(files: list[str]) -> list[str]:
    """Leaves out what else lies in a folder of data, such as a README or Excel's lock file."""
    data = [file for file in files if locations.TEXT_FILE.search(file) and "/~$" not in file]
    data = [file for file in data if not file.lower().endswith(".txt")] or data or files
    if skipped := sorted(set(files) - set(data)):
        warn(f"Not read, as they are no data files: {listing(map(os.path.basename, skipped), 5)}.")
    return data
