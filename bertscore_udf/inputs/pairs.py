"""Input rows as pairs: the few columns that the job needs, under its own names."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from bertscore_udf.config import InputSettings
from bertscore_udf.inputs.columns import Columns
from bertscore_udf.inputs.names import PROBLEM, fold
from bertscore_udf.metric import statuses
from bertscore_udf.metric.languages import language_code
from bertscore_udf.spark.texts import characters, reference_hash

_LENGTHS = {100: "under 100", 300: "100 to 299", 1_000: "300 to 999"}
_LONGEST = "1,000 or more"
_PLURAL = "references"


def wanted_columns(settings: InputSettings) -> tuple[list[str], list[str]]:
    """The input's columns to read: single values, and those that may hold a list."""
    single = [settings.id_column, settings.candidate_column, settings.language_column]
    default = "reference_column" not in settings.model_fields_set
    lists = [settings.reference_column, *[_PLURAL] * default]
    return [name for name in (*single, *settings.slice_columns) if name], lists


def make_pairs(
    frame: DataFrame, columns: Columns, settings: InputSettings, need_candidate: bool
) -> DataFrame:
    """id (null where the input has none), language, candidate, references, slices, problem."""

    def optional(name: str, option: str, is_needed: bool) -> Column:
        is_there = is_needed or columns.find(name) is not None
        return columns.text(name, option) if is_there else F.lit(None).cast("string")

    candidate = optional(settings.candidate_column, "--candidate-column", need_candidate)
    lists = wanted_columns(settings)[1]
    reference_column = next((name for name in lists if columns.find(name)), lists[0])
    references = columns.texts(reference_column, "--reference-column")
    row_id = optional(settings.id_column, "--id-column", "id_column" in settings.model_fields_set)
    default = language_code(settings.language)
    language = columns.language(settings.language_column, default, "--language-column")

    def slice_value(name: str) -> Column:
        if fold(name) == fold(settings.language_column or ""):
            return language
        built_in = {"language": language, "length": _length_class(references)}
        if name in built_in and columns.find(name) is None:
            return built_in[name]
        value = F.trim(columns.text(name, "--slice"))
        return F.when(value != "", value)

    slices = [part for name in settings.slice_columns for part in (F.lit(name), slice_value(name))]
    return frame.select(
        F.when(F.trim(row_id) != "", row_id).alias("id"),
        language.alias("language"),
        candidate.alias("candidate"),
        references.alias("references"),
        F.create_map(*slices).cast("map<string,string>").alias("slices"),
        (F.col(PROBLEM) if PROBLEM in frame.columns else F.lit(None).cast("string")).alias(
            "problem"
        ),
    ).withColumns(
        {
            "reference_hash": reference_hash(F.col("references")),
            "candidate_hash": F.sha2("candidate", 256).substr(1, 16),
            "row_hash": F.xxhash64(content()),
            "status": F.when(F.col("problem").isNotNull(), statuses.MALFORMED),
            "flags": F.array().cast("array<string>"),
            "signals": F.create_map().cast("map<string,double>"),
            "weight": F.lit(1.0),
            **dict.fromkeys(["prompt", "logged_candidate"], F.lit(None).cast("string")),
            "time": F.lit(None).cast("timestamp"),
            "kept": F.create_map().cast("map<string,string>"),
        }
    )


def content() -> Column:
    """A row as one string. Where it came from is left out, so a moved file is the same input."""
    return F.to_json(F.struct("id", "language", "candidate", "references", "slices"))


def with_derived_ids(pairs: DataFrame) -> DataFrame:
    """A missing id becomes a hash of the row, numbered if the very same row comes again."""
    hashed = pairs.withColumn("_hash", F.sha2(content(), 256).substr(1, 20))
    repeat = F.row_number().over(Window.partitionBy("_hash").orderBy("problem"))
    derived = F.concat_ws("-", F.lit("row"), "_hash", F.when(repeat > 1, repeat))
    return hashed.withColumn("id", F.coalesce("id", derived)).drop("_hash")


def _length_class(references: Column) -> Column:
    """By the references' characters, so that a row keeps its class when the model changes."""
    length = characters(references)
    classes = (F.when(length < bound, name) for bound, name in _LENGTHS.items())
    return F.coalesce(*classes, F.lit(_LONGEST))
