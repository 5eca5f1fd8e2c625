"""The stages that are commands of their own: preview, idf and baseline."""

from dataclasses import dataclass, replace
from typing import Any

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

from bertscore_udf.config import Config
from bertscore_udf.errors import InputError, warn
from bertscore_udf.metric.baseline import FEWEST_REFERENCES
from bertscore_udf.spark.baseline_pass import measure_baselines
from bertscore_udf.spark.idf_pass import fit_idf
from bertscore_udf.spark.pairs import expected_status
from bertscore_udf.spark.placement import place
from bertscore_udf.stages.intake import read_input, session_for
from bertscore_udf.stages.plan import recipe_for
from bertscore_udf.storage import statistics
from bertscore_udf.storage.delta import Tables
from bertscore_udf.storage.runs import Runs

_SHOWN_CHARACTERS = 2_000


@dataclass(frozen=True)
class Preview:
    rows: int
    columns: list[str]
    statuses: dict[str, int]
    languages: dict[str, int]
    derived_ids: int
    malformed: dict[str, int]
    first_rows: list[dict[str, Any]]


def preview(config: Config, rows: int, spark: SparkSession | None = None) -> Preview:
    with read_input(session_for(config, spark), config) as intake:
        first = intake.pairs.limit(rows).select(
            "id",
            expected_status().alias("status"),
            "language",
            F.col("candidate").substr(1, _SHOWN_CHARACTERS).alias("candidate"),
            F.transform("references", lambda text: text.substr(1, _SHOWN_CHARACTERS)).alias(
                "references"
            ),
            "slices",
        )
        found, shown = intake.survey, [row.asDict() for row in first.collect()]
        return Preview(
            found.rows,
            intake.columns,
            found.statuses,
            found.languages,
            found.rows_without_id,
            intake.malformed,
            shown,
        )


def store_idf(config: Config, spark: SparkSession | None = None) -> dict[str, Any]:
    recipe, tables = recipe_for(config), _tables(config, spark)
    with read_input(tables.spark, config, need_candidate=False) as intake:
        idf = fit_idf(intake.pairs, recipe)
    if not idf.languages:
        raise InputError(f"{config.input} has no references to count. Check --reference-column.")
    tables.prepare()
    statistics.save_idf(tables, idf, recipe)
    documents = {language: own.documents for language, own in idf.languages.items()}
    return {"idf_id": idf.id, "model": recipe.checkpoint.name, "documents": documents}


def store_baselines(config: Config, spark: SparkSession | None = None) -> list[dict[str, Any]]:
    recipe, tables = replace(recipe_for(config), idf=False), _tables(config, spark)
    with read_input(tables.spark, config, need_candidate=False) as intake:
        placement = place(tables.spark, intake.survey.rows, config.partitions, config.device)
        measured = measure_baselines(intake.pairs, recipe, list(intake.survey.languages), placement)
    if too_few := [language for language, baseline in measured.items() if baseline is None]:
        message = (
            f"A baseline takes {FEWEST_REFERENCES} distinct references, "
            f"and {', '.join(too_few)} has fewer."
        )
        if len(too_few) == len(measured):
            raise InputError(f"{message} Pass a larger --input.")
        warn(message)
    tables.prepare()
    return [
        {
            "baseline_id": statistics.save_baseline(tables, baseline, recipe, language, None),
            "language": language,
            **vars(baseline),
            "provisional": baseline.provisional,
        }
        for language, baseline in measured.items()
        if baseline
    ]


def _tables(config: Config, spark: SparkSession | None) -> Tables:
    output = config.need("output")
    tables = Tables(session_for(config, spark), output)
    Runs(tables).all(F.lit(False))  # refuses a newer format
    return tables
