"""`bertscore idf` and `bertscore baseline`: one half of the fit, stored for later runs."""

from dataclasses import replace
from typing import Any

from pyspark.sql import SparkSession

from bertscore_udf.config import Config, InputSettings, ScorerOptions
from bertscore_udf.config.scorer import settings_for
from bertscore_udf.errors import InputError, warn
from bertscore_udf.job.preflight import try_output
from bertscore_udf.job.reading import read_input, session_for
from bertscore_udf.metric.baseline import FEWEST_REFERENCES
from bertscore_udf.spark.baseline_pass import measure_baselines
from bertscore_udf.spark.dataset import frame_of
from bertscore_udf.spark.idf_pass import count_idf
from bertscore_udf.spark.placement import place
from bertscore_udf.store import statistics
from bertscore_udf.store.tables import Tables


def store_idf(config: Config, spark: SparkSession | None = None) -> dict[str, Any]:
    tables = _tables(config, spark)
    with read_input(
        tables.spark, config.section(InputSettings), config.day, need_candidate=False
    ) as checked:
        settings = settings_for(config.section(ScorerOptions), checked.language)
        idf = count_idf(frame_of(checked.pairs), settings)
    if not idf.languages:
        raise InputError(
            f"{config.source_name} has no references to count. Check --reference-column."
        )
    tables.writer.prepare()
    statistics.save_idf(tables, idf, settings)
    documents = {language: counts.documents for language, counts in idf.languages.items()}
    return {"idf_id": idf.id, "model": settings.checkpoint.name, "documents": documents}


def store_baselines(config: Config, spark: SparkSession | None = None) -> list[dict[str, Any]]:
    tables = _tables(config, spark)
    with read_input(
        tables.spark, config.section(InputSettings), config.day, need_candidate=False
    ) as checked:
        settings = replace(settings_for(config.section(ScorerOptions), checked.language), idf=False)
        placement = place(tables.spark, checked.profile.rows, config.partitions, config.device)
        measured = measure_baselines(
            frame_of(checked.pairs), settings, sorted(checked.profile.languages), placement
        )
    if too_few := [language for language, baseline in measured.items() if baseline is None]:
        message = (
            f"A baseline takes {FEWEST_REFERENCES} distinct references, "
            f"and {', '.join(too_few)} has fewer."
        )
        if len(too_few) == len(measured):
            raise InputError(f"{message} Pass a larger --input.")
        warn(message)
    tables.writer.prepare()
    return [
        {
            "baseline_id": statistics.save_baseline(tables, baseline, settings, language, None),
            "language": language,
            **vars(baseline),
            "provisional": baseline.provisional,
        }
        for language, baseline in measured.items()
        if baseline
    ]


def _tables(config: Config, spark: SparkSession | None) -> Tables:
    output = config.need("output")
    tables = Tables(session_for(config.section(InputSettings), output, spark), output)
    try_output(tables)
    return tables
