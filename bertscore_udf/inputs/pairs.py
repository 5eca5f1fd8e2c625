"""Rows as pairs: the columns of the `pairs` table, and which row of several with one id stays."""

from collections.abc import Collection

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from bertscore_udf.config import InputSettings
from bertscore_udf.inputs.cleaning import cleaned
from bertscore_udf.inputs.columns import language_of
from bertscore_udf.inputs.extraction import MOST_RAW_CHARACTERS
from bertscore_udf.inputs.golden import MATCHED
from bertscore_udf.inputs.names import fold
from bertscore_udf.inputs.own_signals import signal_columns
from bertscore_udf.inputs.source import PROBLEM, PROBLEM_FILE, RAW
from bertscore_udf.metric.languages import language_code
from bertscore_udf.metric.statuses import ERROR, MALFORMED, UNMATCHED
from bertscore_udf.spark.texts import characters, map_of, reference_hash, slice_value

COPIES = "copies"  # the input rows that a pair stands for: itself, and its duplicates
DERIVED_ID = r"^row-[0-9a-f]{20}(-\d+)?$"
_LENGTHS = {100: "under 100", 300: "100 to 299", 1_000: "300 to 999"}
_LONGEST = "1,000 or more"


def settle_duplicates(rows: DataFrame, rule: str) -> DataFrame:
    if rule == "error":
        return rows.withColumn(COPIES, F.lit(1))
    # Rows without an id get a partition each. Equal times are settled by content, so always alike.
    has_id, content = F.col("id").isNotNull(), F.xxhash64(F.to_json(F.struct(*rows.columns)))
    same_id = Window.partitionBy("id", F.when(~has_id, content))
    time = F.col("time").asc_nulls_last() if rule == "first" else F.col("time").desc_nulls_last()
    is_first = F.row_number().over(same_id.orderBy(time, content)) == 1
    counted = rows.withColumns({"_first": is_first, COPIES: F.count("time").over(same_id)})
    # A row without a time cannot be placed among its id's rows. It stays, under a derived id.
    stands_alone = ~has_id | F.col("time").isNull()
    return counted.where(F.col("_first") | stands_alone).withColumns(
        {
            "id": F.when(F.col("_first"), F.col("id")),
            COPIES: F.when(stands_alone, 1).otherwise(F.col(COPIES)),
        }
    )


def make_pairs(
    rows: DataFrame, settings: InputSettings, found: Collection[str], name: str
) -> DataFrame:
    """`id` is null where the input has none."""
    references, is_golden = F.col("references"), settings.reference_table is not None
    language = (
        language_of(F.col("language"))
        if settings.language_column
        else F.lit(language_code(settings.language))
    )

    def sliced(at: int, column: str) -> Column:
        if f"slice_{at}" in found:
            return slice_value(F.col(f"slice_{at}"))
        is_language = fold(column) in (fold(settings.language_column or ""), "language")
        return language if is_language else _length_class(references)

    outcome = F.col("log_outcome") if settings.log_format else F.lit(None).cast("string")
    status = F.when(F.col(PROBLEM).isNotNull(), MALFORMED)
    if is_golden:
        status = status.when(F.col(MATCHED).isNull(), UNMATCHED)
    odd_body = F.concat_ws(
        " ", F.lit(f"{name}, row"), "id", F.lit("has a body that is not JSON, or of no known shape")
    )
    logged = F.coalesce(RAW, "candidate")
    is_cut = F.col("cut_off") if settings.log_format else F.lit(False)
    kept = {column: F.col(f"kept_{at}") for at, column in enumerate(settings.kept_columns)}
    question = (
        slice_value(F.col("question")) if settings.question_column else F.lit(None).cast("string")
    )
    # A question that is a sentence, and no id, serves as the prompt.
    prompt = (
        F.col("prompt")
        if settings.prompt_column
        else F.when(question.rlike(r"\S \S+ \S"), question)
    )
    pairs = rows.select(
        "id",
        language.alias("language"),
        F.when(outcome.isin(ERROR, MALFORMED), logged.substr(1, MOST_RAW_CHARACTERS))
        .otherwise(logged)
        .alias("candidate"),
        "references",
        map_of({c: sliced(at, c) for at, c in enumerate(settings.slice_columns)})
        .cast("map<string,string>")
        .alias("slices"),
        (map_of(kept) if kept else F.lit(None)).cast("map<string,string>").alias("kept"),
        prompt.alias("prompt"),
        question.alias("question"),
        (F.col("time") if settings.time_column else F.lit(None)).cast("timestamp").alias("time"),
        (F.col("key") if is_golden else F.lit(None)).cast("string").alias("key"),
        status.otherwise(outcome).alias("status"),
        F.when(is_cut, F.array(F.lit("cut_off")))
        .otherwise(F.array())
        .cast("array<string>")
        .alias("flags"),
        F.coalesce(PROBLEM, F.when(outcome == MALFORMED, odd_body)).alias(PROBLEM),
        F.coalesce(PROBLEM_FILE, F.lit(name)).alias(PROBLEM_FILE),
        COPIES,
        *(value.alias(name) for name, value in signal_columns(settings).items()),
    )
    to_clean = F.when(F.col("status").isNull(), F.col("candidate"))
    texts = {"logged_candidate": to_clean if settings.clean else F.lit(None).cast("string")}
    if settings.clean:
        texts["candidate"] = F.coalesce(cleaned(to_clean, settings.clean), "candidate")
    return pairs.withColumns(texts).withColumns(
        {
            "reference_hash": reference_hash(references),
            "candidate_hash": F.sha2("candidate", 256).substr(1, 16),
            "row_hash": F.xxhash64(content(references)),
            "weight": F.lit(1.0),
            **dict.fromkeys(["sample_chance", "sample_draw"], F.lit(None).cast("double")),
        }
    )


def content(references: Column, with_signals: bool = True) -> Column:
    """A row as one string. Where it came from is left out, so a moved file is the same input.

    Nulls are left out too, so a row that uses nothing of format 2 reads as it did in format 1.
    """
    outcome = F.when(~F.col("status").isin(MALFORMED, UNMATCHED), F.col("status"))
    added = {
        "time": F.unix_micros("time"),
        "outcome": outcome,
        "flags": F.when(F.size("flags") > 0, F.col("flags")),
    }
    if with_signals:
        added["signals"] = F.when(F.size("signals") > 0, F.col("signals"))
    first = (
        "id",
        "language",
        "candidate",
        references.alias("references"),
        "slices",
        "kept",
        "prompt",
    )
    return F.to_json(F.struct(*first, *(value.alias(name) for name, value in added.items())))


def with_derived_ids(pairs: DataFrame) -> DataFrame:
    """A missing id becomes a hash of the row, numbered if the very same row comes again."""
    # By its key where it has one, so that a row keeps its id when its golden answer is edited.
    asked = F.when(F.col("key").isNull(), F.col("references")).otherwise(F.array("key"))
    hashed = pairs.withColumn(
        "_hash", F.sha2(content(asked, with_signals=False), 256).substr(1, 20)
    )
    repeat = F.row_number().over(Window.partitionBy("_hash").orderBy(PROBLEM))
    derived = F.concat_ws("-", F.lit("row"), "_hash", F.when(repeat > 1, repeat))
    return hashed.withColumn("id", F.coalesce("id", derived)).drop("_hash")


def _length_class(references: Column) -> Column:
    """By the references' characters, so that a row keeps its class when the model changes."""
    length = characters(references)
    classes = (F.when(length < bound, name) for bound, name in _LENGTHS.items())
    return F.coalesce(*classes, F.lit(_LONGEST))
