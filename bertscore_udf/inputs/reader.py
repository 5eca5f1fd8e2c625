"""From the settings to pairs: open, pick the day, settle retries, join, unwrap and clean."""

import datetime
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as F

from bertscore_udf.config import InputSettings
from bertscore_udf.errors import InputError
from bertscore_udf.inputs import wanted
from bertscore_udf.inputs.conditions import checking_where
from bertscore_udf.inputs.golden import Golden, join_golden, open_golden, with_references
from bertscore_udf.inputs.languages import RowLanguage, row_language
from bertscore_udf.inputs.logs.pair import PairRules
from bertscore_udf.inputs.logs.survey import is_a_response, pair_rules
from bertscore_udf.inputs.nightly import open_day
from bertscore_udf.inputs.own_signals import naming_sql_signals, read_signals
from bertscore_udf.inputs.pairs import make_pairs, settle_duplicates
from bertscore_udf.inputs.paths import NESTED, decoded, outline
from bertscore_udf.inputs.source import NEAR_DAY, PROBLEM, Source
from bertscore_udf.inputs.times import Day, as_iso, parse_time
from bertscore_udf.metric.languages import UNKNOWN_LANGUAGE, language_code
from bertscore_udf.spark.caching import cached

_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 400, 8 * 2**20


@dataclass(frozen=True)
class Logs:
    pairs: DataFrame
    source: Source
    golden: Golden | None
    time: Column | None  # of the source's rows
    rules: PairRules
    language: RowLanguage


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
        _require_answers(sample["candidate"], rules, settings, source, is_whole)
        rows = settle_duplicates(rows, settings.duplicates)
        if table:
            others = [r for r in wanted.descriptive_columns(settings) if r in table.found - found]
            rows, found = join_golden(rows, table, others), found | {*others}
        for role, each in wanted.descriptive_columns(settings).items():
            is_built_in = role.startswith("slice_") and each.path in wanted.BUILT_IN_SLICES
            if role not in found and each.option and not is_built_in and source.columns:
                raise source.missing(each)
        if settings.language_column:
            language = RowLanguage(UNKNOWN_LANGUAGE, True)
        elif settings.names_language:
            language = RowLanguage(language_code(settings.language))
        else:
            language = row_language(sample["language"], sample["references"], usual_language)
        pairs = make_pairs(rows, settings, rules, language, found, source.name)
        yield Logs(stack.enter_context(cached(pairs)), source, table, time, rules, language)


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


def _require_answers(
    answers: Sequence[str],
    rules: PairRules,
    settings: InputSettings,
    source: Source,
    is_whole: bool,
) -> None:
    objects = [decoded(each[1:]) for each in answers if each.startswith(NESTED)]
    if is_whole and objects and not settings.log_format:
        if not rules.log_format or rules.keeps_plain_text or not any(map(is_a_response, objects)):
            raise source.missing(wanted.log_request(settings, True).columns["candidate"])
    elif objects and len(objects) == len(answers) and not rules.log_format:
        path, first = settings.candidate_column, objects[0]
        field = next(iter(first), "FIELD") if isinstance(first, dict) else 0
        raise InputError(
            f'Column "{path}" of {source.name} holds objects or lists, of no known shape. Name '
            f"what is inside, such as {path}.{field}. "
            f"One of them: {outline(first)[:400]}"
        )
