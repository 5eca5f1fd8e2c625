"""From the settings to pairs: open, pick the day, settle retries, join, unwrap and clean."""

import datetime
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from bertscore_udf.config import InputSettings
from bertscore_udf.rows import wanted
from bertscore_udf.rows.golden import Golden, join_golden, open_golden, with_references
from bertscore_udf.rows.languages import RowLanguage, language_of_rows
from bertscore_udf.rows.logs.grading_question import DETECTED_COLUMNS
from bertscore_udf.rows.logs.pair import PairRules
from bertscore_udf.rows.logs.survey import pair_rules, require_answers
from bertscore_udf.rows.own_signals import naming_sql_signals
from bertscore_udf.rows.pairs import make_pairs, settle_duplicates
from bertscore_udf.rows.request import NEAR_DAY, PROBLEM
from bertscore_udf.rows.source import Source
from bertscore_udf.rows.times import Day, as_iso, parse_time
from bertscore_udf.rows.wanted import read_signals
from bertscore_udf.spark.caching import cached
from bertscore_udf.spark.inputs.nightly import open_day
from bertscore_udf.spark.inputs.where import checking_where

_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 400, 8 * 2**20


@dataclass(frozen=True)
class Logs:
    pairs: DataFrame
    source: Source
    golden: Golden | None
    time: Column | None  # of the source's rows
    rules: PairRules
    language: RowLanguage
    detected_columns: list[str]  # that may hold the question


@contextmanager
def read_logs(
    spark: SparkSession,
    settings: InputSettings,
    date: datetime.date,
    need_candidate: bool,
    usual_language: str | None,
) -> Iterator[Logs]:
    with ExitStack() as stack:
        request = wanted.log_request(settings, need_candidate)
        source = stack.enter_context(open_day(spark, settings, request, date))
        found, table, time = set(source.found), None, None
        rows = with_references(source, settings) if "key" not in request.columns else source.frame
        rows = rows.withColumn("id", F.when(F.trim("id") != "", F.col("id")))
        if settings.time_column:
            day = Day(date, settings.timezone)
            written = as_iso(rows.where(NEAR_DAY), day.zone, settings.time_format)
            rows = _of_the_day(rows, day, time := parse_time(written, day.zone), source.name)
        is_whole = "candidate" not in found and "whole_row" in found
        rows = rows.withColumn("candidate", F.col("whole_row" if is_whole else "candidate"))
        rows = rows.drop("whole_row")
        with checking_where(), naming_sql_signals(read_signals(settings)):
            sample = _sample(rows, {"candidate", "references", "language"})
        if settings.reference_table is not None:
            table = stack.enter_context(open_golden(spark, settings, [*found]))
            sample = sample | _sample(table.frame, {"references", "language"} - found)
        rules = pair_rules(sample["candidate"], sample["references"], settings)
        require_answers(sample["candidate"], rules, settings, source, is_whole)
        rows = settle_duplicates(rows, settings.duplicates)
        if table:
            others = [r for r in wanted.descriptive_columns(settings) if r in table.found - found]
            rows, found = join_golden(rows, table, others), found | {*others}
        if source.columns:
            wanted.require_descriptive_columns(settings, found, source.missing)
        language = language_of_rows(
            settings, sample.get("language", []), sample["references"], usual_language
        )
        pairs = make_pairs(rows, settings, rules, language, found, source.name)
        detected = [name for role, name in DETECTED_COLUMNS.items() if role in found]
        pairs = stack.enter_context(cached(pairs))
        yield Logs(pairs, source, table, time, rules, language, detected)


def _of_the_day(rows: DataFrame, day: Day, time: Column, name: str) -> DataFrame:
    shown = F.concat(
        F.lit('has the time "'),
        F.coalesce(F.col("written_time").substr(1, 40), F.lit("")),
        F.lit('", which cannot be read (see --time-format)'),
    )
    unreadable = F.when(
        F.col("time").isNull(), F.concat_ws(" ", F.lit(f"{name}, row"), "id", shown)
    )
    timed = rows.where(NEAR_DAY).withColumns({"written_time": F.col("time"), "time": time})
    chosen = timed.where(day.may_hold(F.col("time")))
    return chosen.withColumn(PROBLEM, F.coalesce(PROBLEM, unreadable)).drop("written_time")


def _sample(rows: DataFrame, roles: set[str]) -> dict[str, list[str]]:
    """Each column's texts in some rows from all over the input, whatever their order."""
    names = [name for name in rows.columns if name in roles]
    lot = F.xxhash64(*(name for name in rows.columns if name in {"id", "key", *names}))
    size = F.length(F.concat_ws("", *names))
    first = rows.select(*names, lot.alias("lot"), size.alias("size")).orderBy("lot")
    before = (
        Window.partitionBy(F.col("size") < 0)
        .orderBy("lot")
        .rowsBetween(Window.unboundedPreceding, -1)
    )
    chosen = first.limit(_SAMPLE_ROWS).withColumn("before", F.sum("size").over(before))
    found = chosen.where(F.coalesce("before", F.lit(0)) < _SAMPLE_CHARACTERS).collect()
    cells = {
        n: [c for row in found for c in (row[n] if n == "references" else [row[n]])] for n in names
    }
    return {name: [each for each in own if each and each.strip()] for name, own in cells.items()}
