"""Rows as pairs: the columns of the `pairs` table, and which row of several with one id stays."""

from collections.abc import Collection
from itertools import repeat

import pandas as pd
from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from bertscore_udf.config import InputSettings
from bertscore_udf.metric.languages import KNOWN_CODES
from bertscore_udf.metric.statuses import MALFORMED, UNMATCHED
from bertscore_udf.rows.golden import MATCHED
from bertscore_udf.rows.languages import RowLanguage
from bertscore_udf.rows.logs.grading_question import (
    DETECTED_COLUMNS,
    GRADING_QUESTION,
    GRADING_QUESTION_HASH,
    grading_question,
)
from bertscore_udf.rows.logs.pair import PairRules, Texts, to_pair, without_secrets
from bertscore_udf.rows.logs.shapes import BESIDE
from bertscore_udf.rows.names import fold
from bertscore_udf.rows.own_signals import signal_columns
from bertscore_udf.rows.request import PROBLEM, PROBLEM_FILE, RAW
from bertscore_udf.rows.wanted import LENGTHS, LONGEST
from bertscore_udf.spark.inputs.columns import language_of
from bertscore_udf.spark.texts import characters, map_of, reference_hash, slice_value

COPIES = "copies"  # the input rows that a pair stands for: itself, and its duplicates
DERIVED_ID = r"^row-[0-9a-f]{20}(-\d+)?$"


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
    rows: DataFrame,
    settings: InputSettings,
    rules: PairRules,
    rows_in: RowLanguage,
    found: Collection[str],
    name: str,
) -> DataFrame:
    """`id` is null where the input has none."""
    rows = _with_texts(rows, rules, found)
    references, is_golden = F.col("references"), rules.is_golden
    language = language_of(F.col("language")) if rows_in.is_in_column else F.lit(rows_in.language)
    if rows_in.is_in_column and not settings.language_column:
        language = F.when(language.isin(*KNOWN_CODES), language).otherwise(rows_in.language)

    def sliced(at: int, column: str) -> Column:
        if f"slice_{at}" in found:
            return slice_value(F.col(f"slice_{at}"))
        is_language = fold(column) in (fold(settings.language_column or ""), "language")
        return language if is_language else _length_class(references)

    status = F.when(F.col(PROBLEM).isNotNull(), MALFORMED)
    if is_golden:
        status = status.when(F.col(MATCHED).isNull(), UNMATCHED)
    status = status.otherwise(F.col("made.status"))
    odd_body = F.concat(F.concat_ws(" ", F.lit(f"{name}, row"), "id"), F.lit(" "), "made.problem")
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
        F.coalesce(RAW, "made.candidate").alias("candidate"),
        F.coalesce(
            "made.logged",
            F.when(
                F.lit(bool(settings.clean)) & F.col("made.status").isNull(), F.col("made.candidate")
            ),
        ).alias("logged_candidate"),
        "references",
        map_of({c: sliced(at, c) for at, c in enumerate(settings.slice_columns)})
        .cast("map<string,string>")
        .alias("slices"),
        (map_of(kept) if kept else F.lit(None)).cast("map<string,string>").alias("kept"),
        prompt.alias("prompt"),
        question.alias("question"),
        F.when(status.isNull(), F.col("made")[GRADING_QUESTION]).alias(GRADING_QUESTION),
        (F.col("time") if settings.time_column else F.lit(None)).cast("timestamp").alias("time"),
        (F.col("key") if is_golden else F.lit(None)).cast("string").alias("key"),
        status.alias("status"),
        F.when(F.col("made.is_cut_off"), F.array(F.lit("cut_off")))
        .otherwise(F.array())
        .cast("array<string>")
        .alias("flags"),
        F.coalesce(PROBLEM, odd_body).alias(PROBLEM),
        F.coalesce(PROBLEM_FILE, F.lit(name)).alias(PROBLEM_FILE),
        COPIES,
        *(value.alias(name) for name, value in signal_columns(settings).items()),
    )
    return pairs.withColumns(
        {
            "reference_hash": reference_hash(references),
            "candidate_hash": F.sha2("candidate", 256).substr(1, 16),
            GRADING_QUESTION_HASH: F.sha2(GRADING_QUESTION, 256).substr(1, 16),
            "row_hash": F.xxhash64(content(references)),
            "weight": F.lit(1.0),
            **dict.fromkeys(["sample_chance", "sample_draw"], F.lit(None).cast("double")),
        }
    )


def _with_texts(rows: DataFrame, rules: PairRules, found: Collection[str]) -> DataFrame:
    """Adds `made`, from `to_pair`. The columns that describe a row lose any secret."""
    beside = {f"beside_{at}": path for at, path in enumerate(BESIDE) if f"beside_{at}" in found}
    beside = beside if rules.log_format else {}
    described = sorted(role for role in found if role.startswith(("prompt", "kept_", "slice_")))
    question_roles = [role for role in ("question", "key", *DETECTED_COLUMNS) if role in found]

    def convert(batch: pd.DataFrame) -> pd.DataFrame:
        signs = batch[list(beside)].rename(columns=beside).to_dict("records") or repeat({})
        made = map(to_pair, batch["candidate"], batch["references"], signs, repeat(rules))
        safe = {
            role: [without_secrets(each, role == "prompt") for each in batch[role]]
            for role in described
        }
        cells = batch.assign(**safe).filter(["prompt", *question_roles]).to_dict("index")
        questions = [grading_question(row, "prompt" in found) for row in cells.values()]
        texts = pd.DataFrame(list(made), columns=Texts._fields)
        return texts.assign(**safe, **{GRADING_QUESTION: pd.Series(questions, dtype=object)})

    kinds = {"references": "array<string>", "is_cut_off": "boolean"}
    schema = ", ".join(
        f"`{name}` {kinds.get(name, 'string')}"
        for name in (*Texts._fields, *described, GRADING_QUESTION)
    )
    udf = F.pandas_udf(convert, schema).asNondeterministic()  # type: ignore[call-overload]
    given = F.struct("candidate", "references", *beside, *described, *question_roles)
    made = rows.withColumn("made", udf(given))
    return made.withColumns({name: F.col("made")[name] for name in ("references", *described)})


def content(references: Column, with_signals: bool = True) -> Column:
    """A row as one string. Where it came from is left out, so a moved file is the same input.

    Nulls are left out too, so a row that uses nothing of format 2 reads as it did in format 1.
    So is a detected question: ids and labels go by this string, and it must not move them.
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
    number = F.row_number().over(
        Window.partitionBy("_hash").orderBy(PROBLEM, GRADING_QUESTION_HASH)
    )
    derived = F.concat_ws("-", F.lit("row"), "_hash", F.when(number > 1, number))
    return hashed.withColumn("id", F.coalesce("id", derived)).drop("_hash")


def _length_class(references: Column) -> Column:
    length = characters(references)
    classes = (F.when(length < bound, name) for bound, name in LENGTHS.items())
    return F.coalesce(*classes, F.lit(LONGEST))
