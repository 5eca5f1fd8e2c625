"""Reads the input into pairs, checks them, and accounts for every row. Writes nothing."""

import datetime
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import NamedTuple

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from bertscore_udf import locations
from bertscore_udf.config import InputSettings
from bertscore_udf.errors import InputError, listing, warn
from bertscore_udf.job.sampling import count_sample, with_sample_weights
from bertscore_udf.metric.languages import PER_ROW
from bertscore_udf.metric.statuses import MALFORMED, OK, UNMATCHED
from bertscore_udf.rows import golden, profile
from bertscore_udf.rows.languages import encoder_language
from bertscore_udf.rows.logs.question_kinds import question_kind
from bertscore_udf.rows.own_signals import check_values, naming_sql_signals
from bertscore_udf.rows.pairs import with_derived_ids
from bertscore_udf.rows.paths import outline
from bertscore_udf.rows.profile import InputProfile
from bertscore_udf.rows.reader import Logs, read_logs
from bertscore_udf.rows.source import Source
from bertscore_udf.rows.times import Day
from bertscore_udf.rows.wanted import read_signals
from bertscore_udf.spark.inputs.where import checking_where
from bertscore_udf.spark.session import get_session

log = logging.getLogger(__name__)

_MANY = 0.05  # of the answers


class Earlier(NamedTuple):
    """What the series' other nights mean for reading this one."""

    language: str | None = None  # of the last one's encoder
    rows_without_time: Callable[[], DataFrame | None] = lambda: None  # their ids and hashes


@dataclass(frozen=True)
class CheckedInput:
    pairs: DataFrame
    profile: InputProfile
    columns: list[str]
    malformed: dict[str, int]
    counts: dict[str, int]  # read = pairs + filtered + other_day + duplicate
    warnings: list[str]
    done: list[str]  # without a flag
    seconds: float
    question_kind: str
    language: str  # to choose an encoder by
    golden_fingerprint: str | None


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
    spark: SparkSession,
    settings: InputSettings,
    date: datetime.date,
    need_candidate: bool = True,
    earlier: Earlier | None = None,
) -> Iterator[CheckedInput]:
    """The input is read once, so what is stored is what was checked."""
    start, earlier = time.perf_counter(), earlier or Earlier()
    day = Day(date, settings.timezone) if settings.time_column else None
    with (
        read_logs(spark, settings, date, need_candidate, earlier.language) as logs,
        ExitStack() as stack,
    ):
        pairs, source = logs.pairs, logs.source
        with checking_where(), naming_sql_signals(read_signals(settings)):
            found = profile.profile_pairs(pairs)
        if found.rows == found.statuses.get(MALFORMED, 0):
            raise _no_rows(logs, day, found.rows, settings.where)
        counts = _count_rows(source, settings, found) | _count_golden(logs, settings, found)
        if found.rows_without_id < found.rows and settings.duplicates == "error":
            profile.require_unique_ids(pairs, settings.id_column)
        pairs = with_derived_ids(pairs) if found.rows_without_id else pairs
        if found.without_time and counts["other_day"]:
            pairs = _without_rows_of_other_nights(pairs, earlier)
            own = replace(profile.profile_pairs(pairs), rows_without_id=found.rows_without_id)
            counts |= {"pairs": own.rows, "other_day": counts["other_day"] + found.rows - own.rows}
            found = own
        warnings = [*source.warnings, *(logs.golden.warnings if logs.golden else ())]
        warnings += check_values(pairs, settings)
        malformed: dict[str, int] = {}
        if count := found.statuses.get(MALFORMED):
            malformed, examples = profile.malformed_lines(pairs)
            warn(f"Malformed lines, counted as unscored rows: {count:,}. {'; '.join(examples)}.")
        if "markdown" not in settings.clean and found.markdown > _MANY * found.statuses.get(OK, 0):
            warnings.append(
                f"{found.markdown:,} of {found.statuses.get(OK, 0):,} answers hold Markdown. "
                "That lowers F1, but not `correct`. To take it out, pass --clean markdown."
            )
        for warning in (warnings := [*warnings, *filter(None, [logs.language.warning])]):
            warn(warning)
        if found.rows > profile.MAX_SLICE_VALUES:
            profile.require_few_slices(pairs, settings.dimensions)
        kind = question_kind(settings, found.rows, found.distinct, found.longest)
        language = logs.language.language
        if logs.language.is_in_column and not settings.language_column:
            language = encoder_language(found.languages, earlier.language)
            if language != PER_ROW and (strays := sorted({*found.languages} - {language})):
                warnings.append(
                    f"The series keeps its encoder for {language}, "
                    f"which also scores a few rows in {listing(strays)}."
                )
                warn(warnings[-1])
        if settings.sample:
            weighted = with_sample_weights(pairs, settings.dimensions, settings.sample)
            pairs = stack.enter_context(weighted)
            sampled, of_sample = count_sample(pairs, settings.sample)
            counts, warnings = counts | sampled, [*warnings, *of_sample]
            for warning in of_sample:
                warn(warning)
        seconds = time.perf_counter() - start
        done = _what_was_done(logs, settings, found)
        log.info(
            "read: %s",
            " ".join([f"{found.rows:,} rows in {seconds:.1f} s{'.' * bool(done)}", *done]),
        )
        yield CheckedInput(
            pairs,
            found,
            [*source.columns],
            malformed,
            counts,
            warnings,
            done,
            seconds,
            kind,
            language,
            logs.golden.fingerprint if logs.golden else None,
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


def _without_rows_of_other_nights(pairs: DataFrame, earlier: Earlier) -> DataFrame:
    """A row with no time that can be read belongs to the first night that met it."""
    counted = earlier.rows_without_time()
    return pairs.join(counted, ["id", "row_hash"], "left_anti") if counted else pairs


def _what_was_done(logs: Logs, settings: InputSettings, found: InputProfile) -> list[str]:
    tags = ", ".join(found.languages)
    sources = [f"the column `{name}`" for name in logs.detected_columns]
    if settings.question_column:
        sources.insert(0, "--question-column")
    if logs.golden and logs.golden.has_sentences:
        sources.append("the golden key")
    questions = f"The grader reads {found.with_question:,} rows' questions"
    done = {
        "The answers were unwrapped from logged responses.": logs.rules.log_format,
        'Texts were taken out of objects such as {"answer": …}.': logs.rules.has_wrapped_answers,
        f"Reasoning, end tokens or Markdown came off {found.cleaned:,} answers.": found.cleaned
        and "markdown" in settings.clean,
        f"Reasoning or end tokens came off {found.cleaned:,} answers.": found.cleaned
        and "markdown" not in settings.clean,
        f"{questions} from {' or '.join(sources)}.": found.with_question
        and not settings.prompt_column,
        f"The language ({tags}) is from the column `language`.": logs.language.is_in_column
        and not settings.names_language,
        f"The references are in {tags}.": not (
            logs.language.is_in_column or settings.names_language or tags == "en"
        ),
    }
    return [sentence for sentence, was_done in done.items() if was_done]


def _no_rows(logs: Logs, day: Day | None, malformed: int, where: str | None) -> InputError:
    name, rows = logs.source.name, logs.source.frame
    if day and logs.time is not None:
        time = F.unix_seconds(logs.time)
        first, last = rows.select(time.alias("time")).agg(F.min("time"), F.max("time")).collect()[0]
        start, end = day.seconds
        if first is not None and (not malformed or last < start or first >= end):
            return InputError(
                f"{name} has no rows of {day.date} ({day.zone}). Its rows are from "
                f"{day.date_of(first)} to {day.date_of(last)}. Pass --date."
            )
    if malformed:
        row = logs.pairs.orderBy("problem").select("problem", "candidate").head(1)[0]
        keys = outline(row[1])[:300]
        held = f" It holds: {keys}" if logs.rules.log_format and len(keys) > 1 else ""
        return InputError(f"No row of {name} could be read. The first: {row[0]}.{held}")
    way_out = "that meet --where. Loosen it" if where else "to score. Check --input"
    return InputError(f"{name} has no rows {way_out}.")
