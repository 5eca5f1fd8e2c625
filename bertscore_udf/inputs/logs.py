"""From the settings to pairs: open, pick the day, settle retries, unwrap, join, clean."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from bertscore_udf.config import InputSettings
from bertscore_udf.errors import InputError
from bertscore_udf.inputs import golden, references, wanted
from bertscore_udf.inputs.log_formats import unwrap
from bertscore_udf.inputs.pairs import make_pairs, settle_duplicates
from bertscore_udf.inputs.request import Request
from bertscore_udf.inputs.source import NEAR_DAY, PROBLEM, Source
from bertscore_udf.inputs.sources import open_input, run_query
from bertscore_udf.inputs.times import Day, parse_time
from bertscore_udf.spark.caching import cached


class Golden(NamedTuple):
    frame: DataFrame
    keys: int
    warnings: list[str]


@dataclass(frozen=True)
class Logs:
    pairs: DataFrame
    source: Source
    golden: Golden | None


@contextmanager
def open_source(
    spark: SparkSession, settings: InputSettings, request: Request, day: Day | None
) -> Iterator[Source]:
    given = run_query(spark, settings.query) if settings.query else settings.input
    with open_input(spark, given, request, day) as source:
        yield source


@contextmanager
def read_logs(
    spark: SparkSession, settings: InputSettings, day: Day | None, need_candidate: bool
) -> Iterator[Logs]:
    with ExitStack() as stack:
        request = wanted.log_request(settings, need_candidate)
        source = stack.enter_context(open_source(spark, settings, request, day))
        rows = source.frame.withColumn("id", F.when(F.trim("id") != "", F.col("id")))
        if day:
            rows = _of_the_day(rows, day, source.name)
        rows, found = settle_duplicates(rows, settings.duplicates), set(source.found)
        if settings.log_format:
            if "candidate" not in found and "whole_row" in found:
                rows = rows.withColumn("candidate", F.col("whole_row"))
            rows = unwrap(rows.drop("whole_row"), settings.log_format)
        table = None
        if settings.reference_table is None:
            rows = _with_references(rows, rows, source, settings)
        else:
            request = wanted.golden_request(settings, found)
            own = stack.enter_context(open_input(spark, settings.reference_table, request))
            table = _golden(own, request, rows, settings, stack)
            others = [
                role
                for role in wanted.descriptive_columns(settings)
                if role in {*own.found} - found
            ]
            keyed = rows.drop(*others).withColumn("key", golden.tidy_key(F.col("key")))
            rows = keyed.join(golden.by_key(table.frame, others), "key", "left")
            rows = rows.withColumn("references", F.coalesce("references", F.array()))
            found |= {*others}
        for role, each in wanted.descriptive_columns(settings).items():
            is_built_in = role.startswith("slice_") and each.path in wanted.BUILT_IN_SLICES
            if role not in found and not is_built_in and source.columns:
                raise source.missing(each)
        pairs = stack.enter_context(cached(make_pairs(rows, settings, found, source.name)))
        yield Logs(pairs, source, table)


def _of_the_day(rows: DataFrame, day: Day, name: str) -> DataFrame:
    time = parse_time(F.col("time"), day.zone)
    shown = F.concat(
        F.lit('has the time "'),
        F.coalesce(F.col("written_time").substr(1, 40), F.lit("")),
        F.lit('", which is neither ISO 8601 nor a Unix time'),
    )
    unreadable = F.when(
        F.col("time").isNull(), F.concat_ws(" ", F.lit(f"{name}, row"), "id", shown)
    )
    timed = rows.where(NEAR_DAY).withColumns({"written_time": F.col("time"), "time": time})
    chosen = timed.where(day.may_hold(F.col("time")))
    return chosen.withColumn(PROBLEM, F.coalesce(PROBLEM, unreadable)).drop("written_time")


def _with_references(
    rows: DataFrame, answers: DataFrame, source: Source, settings: InputSettings
) -> DataFrame:
    if not {"references", "plural"} & {*source.found} and source.columns:
        raise source.missing(wanted.reference_columns(settings)["references"])
    if "references" not in source.found and "plural" in rows.columns:
        rows = rows.withColumn("references", F.col("plural"))
    unpack: Column | None = None
    if references.has_lists_in_cells(rows, answers):
        unpack = (
            references.is_no_list(F.col("candidate"))
            if "candidate" in rows.columns
            else F.lit(True)
        )
    split = references.split_references(
        F.col("references"), unpack, settings.reference_separator, settings.clean
    )
    return rows.withColumn("references", split)


def _golden(
    source: Source, request: Request, answers: DataFrame, settings: InputSettings, stack: ExitStack
) -> Golden:
    if not source.columns:
        raise InputError(f"The reference table {source.name} has no rows that can be read.")
    if not {"key", "short_key"} & {*source.found}:
        raise source.missing(request.columns["key"])
    key = golden.tidy_key(F.col("key" if "key" in source.found else "short_key"))
    frame = _with_references(source.frame.withColumn("key", key), answers, source, settings)
    frame = stack.enter_context(cached(frame))
    keys, without_key = golden.check_golden(frame, source.name)
    warnings = [*source.warnings]
    if without_key:
        warnings.append(
            f"{without_key:,} rows of the reference table have no key, and are not used."
        )
    return Golden(frame, keys, warnings)
