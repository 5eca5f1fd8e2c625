"""Reads the input into pairs, checks them, and accounts for every row. Writes nothing."""

import datetime
import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from bertscore_udf import locations
from bertscore_udf.config import InputSettings
from bertscore_udf.errors import InputError, warn
from bertscore_udf.inputs import golden, profile
from bertscore_udf.inputs.conditions import checking_where
from bertscore_udf.inputs.logs import Logs, read_logs
from bertscore_udf.inputs.own_signals import check_values, naming_sql_signals, read_signals
from bertscore_udf.inputs.pairs import with_derived_ids
from bertscore_udf.inputs.profile import InputProfile
from bertscore_udf.inputs.questions import question_kind
from bertscore_udf.inputs.source import Source
from bertscore_udf.inputs.times import Day, parse_time
from bertscore_udf.metric.statuses import MALFORMED, OK, UNMATCHED
from bertscore_udf.spark.caching import cached
from bertscore_udf.spark.session import get_session
from bertscore_udf.stages.sampling import count_sample, with_sample_weights

log = logging.getLogger(__name__)

_MANY = 0.05  # of the answers
_ADVICE = {
    "reasoning": ("hold a reasoning block", "--clean reasoning"),
    "markdown": ("hold Markdown", "--clean markdown"),
    "response": ("are whole API responses", "--log-format auto"),
}


@dataclass(frozen=True)
class CheckedInput:
    pairs: DataFrame
    profile: InputProfile
    columns: list[str]
    malformed: dict[str, int]
    counts: dict[str, int]  # read = pairs + filtered + other_day + duplicate
    warnings: list[str]
    advised_flags: list[str]
    seconds: float
    question_kind: str


def session_for(settings: InputSettings, output: str, spark: SparkSession | None) -> SparkSession:
    settings.require_a_source()
    given = [each for each in (settings.input, settings.reference_table) if each is not None]
    names = [each for each in given if isinstance(each, str)]
    spark = spark or next(
        (each.sparkSession for each in given if hasattr(type(each), "sparkSession")), None
    )
    for name in (*names, output):
        locations.absolute(name)  # refuses a credential before Spark can log it
    for name in names if spark is None else ():
        locations.require_relative_path_exists(name)
    has_table = bool(settings.query) or any(map(locations.input_is_table, names))
    return get_session(spark, catalog=has_table or locations.output_is_schema(output))


@contextmanager
def read_input(
    spark: SparkSession, settings: InputSettings, date: datetime.date, need_candidate: bool = True
) -> Iterator[CheckedInput]:
    """The input is read once, so what is stored is what was checked."""
    start, settings = time.perf_counter(), settings.on(date)
    day = Day(date, settings.timezone) if settings.time_column else None
    with read_logs(spark, settings, day, need_candidate) as logs, ExitStack() as stack:
        pairs, source = logs.pairs, logs.source
        with checking_where(), naming_sql_signals(read_signals(settings)):
            found = profile.profile_pairs(pairs)
        if found.rows == found.statuses.get(MALFORMED, 0):
            raise _no_rows(logs, settings, day, found.rows)
        counts = _count_rows(source, settings, found) | _count_golden(logs, settings, found)
        warnings = [*source.warnings, *(logs.golden.warnings if logs.golden else ())]
        warnings += check_values(pairs, settings)
        malformed: dict[str, int] = {}
        if count := found.statuses.get(MALFORMED):
            malformed, examples = profile.malformed_lines(pairs)
            warn(f"Malformed lines, counted as unscored rows: {count:,}. {'; '.join(examples)}.")
        advice = _advice(found, settings)
        for warning in (warnings := [*warnings, *advice.values()]):
            warn(warning)
        if found.rows_without_id < found.rows and settings.duplicates == "error":
            profile.require_unique_ids(pairs, settings.id_column)
        if found.rows > profile.MAX_SLICE_VALUES:
            profile.require_few_slices(pairs, settings.dimensions)
        kind = question_kind(settings, found)
        pairs = with_derived_ids(pairs) if found.rows_without_id else pairs
        if settings.sample:
            weighted = with_sample_weights(pairs, settings.dimensions, settings.sample)
            pairs = stack.enter_context(cached(weighted))
            sampled, of_sample = count_sample(pairs, settings.sample)
            counts, warnings = counts | sampled, [*warnings, *of_sample]
            for warning in of_sample:
                warn(warning)
        seconds = time.perf_counter() - start
        log.info("read: %s rows in %.1f s", f"{found.rows:,}", seconds)
        yield CheckedInput(
            pairs, found, [*source.columns], malformed, counts, warnings, [*advice], seconds, kind
        )


def _count_rows(source: Source, settings: InputSettings, found: InputProfile) -> dict[str, int]:
    of_the_day = found.rows + found.duplicates
    with checking_where():
        chosen = source.frame.count() if settings.time_column else of_the_day
    read = source.count() if settings.where else chosen
    return {
        "read": read,
        "pairs": found.rows,
        "filtered": read - chosen,
        "other_day": chosen - of_the_day,
        "duplicate": found.duplicates,
        **source.file_counts,
    }


def _count_golden(logs: Logs, settings: InputSettings, found: InputProfile) -> dict[str, int]:
    if logs.golden is None:
        return {}
    asked = logs.golden.frame.select("key").join(logs.pairs, "key", "left_semi").distinct().count()
    if not asked:
        raise golden.no_match(logs.pairs, logs.golden.frame, settings.key_columns)
    return {
        "golden_keys": logs.golden.keys,
        "golden_keys_asked": asked,
        UNMATCHED: found.statuses.get(UNMATCHED, 0),
    }


def _advice(found: InputProfile, settings: InputSettings) -> dict[str, str]:
    """A warning for each flag that the answers seem to need."""
    answers = found.statuses.get(OK, 0)
    return {
        flag: f"{count:,} of {answers:,} answers {what}, which lowers their scores. Pass {flag}."
        for name, (what, flag) in _ADVICE.items()
        if name not in settings.clean and (count := found.looks[name]) > _MANY * answers
    }


def _no_rows(logs: Logs, settings: InputSettings, day: Day | None, malformed: int) -> InputError:
    name, rows = logs.source.name, logs.source.frame
    if day:
        time = F.unix_seconds(parse_time(F.col("time"), day.zone))
        first, last = rows.select(time.alias("time")).agg(F.min("time"), F.max("time")).collect()[0]
        start, end = day.seconds
        if first is not None and (not malformed or last < start or first >= end):
            return InputError(
                f"{name} has no rows of {day.date} ({day.zone}). Its rows are from "
                f"{day.date_of(first)} to {day.date_of(last)}. Pass --date."
            )
    if malformed:
        row = (
            logs.pairs.orderBy("problem")
            .select("problem", F.col("candidate").substr(1, 300))
            .head(1)[0]
        )
        held = f" It holds: {' '.join(row[1].split())}" if settings.log_format and row[1] else ""
        return InputError(f"No row of {name} could be read. The first: {row[0]}.{held}")
    way_out = "that meet --where. Loosen it" if settings.where else "to score. Check --input"
    return InputError(f"{name} has no rows {way_out}.")
