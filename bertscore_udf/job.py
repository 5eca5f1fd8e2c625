"""The whole job, a line a stage."""

from typing import Any

from pyspark.sql import SparkSession

from bertscore_udf.config import ConfigSource, load_config
from bertscore_udf.mlflow import log_run, require_mlflow
from bertscore_udf.record import COMPLETE
from bertscore_udf.results import Run
from bertscore_udf.stages import finish
from bertscore_udf.stages.claim import claim_run
from bertscore_udf.stages.fitting import fit_metric
from bertscore_udf.stages.intake import read_input, session_for
from bertscore_udf.stages.plan import make_plan, recipe_for
from bertscore_udf.stages.progress import Progress
from bertscore_udf.stages.scoring import score_parts, store_pairs
from bertscore_udf.storage.delta import Tables


def run(
    config: ConfigSource = None,
    *,
    spark: SparkSession | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Run:
    """Scores an input into an output. `config` is a YAML file or a mapping; keywords win."""
    config = load_config(config, settings)
    output = config.need("output")
    if config.mlflow_experiment:
        require_mlflow()
    recipe = None if config.like else recipe_for(config)
    tables = Tables(session_for(config, spark), output)
    plan = make_plan(config, recipe, tables)
    with (
        read_input(tables.spark, config) as intake,
        claim_run(tables, config, plan.recipe, intake) as claim,
    ):
        if claim.record.state != COMPLETE:
            pairs = store_pairs(claim, intake.pairs)
            metric = fit_metric(claim, plan, pairs, list(intake.survey.languages))
            parts = score_parts(claim, metric, pairs, progress)
            finish.check_scores(claim, parts)
            finish.write_slices(claim, plan.threshold)
            finish.complete(claim)
        finish.drop_texts_if_asked(claim)
    result = Run(tables, claim.record, config.gate)
    if config.report:
        result.report(config.report)
    if config.mlflow_experiment:
        log_run(result, config.mlflow_experiment)
    return result
