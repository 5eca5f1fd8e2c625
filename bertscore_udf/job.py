"""The whole job, a line a stage."""

from typing import Any

from pyspark.sql import SparkSession

from bertscore_udf.config import (
    ConfigSource,
    ExecutionSettings,
    InputSettings,
    ScorerOptions,
    SignalSettings,
    load_config,
    with_date,
)
from bertscore_udf.mlflow import log_run, require_mlflow
from bertscore_udf.record import COMPLETE
from bertscore_udf.results import Run
from bertscore_udf.signals import enabled_signals
from bertscore_udf.stages import finish
from bertscore_udf.stages.fitting import fit_scorer
from bertscore_udf.stages.progress import Progress
from bertscore_udf.stages.reading import read_input, session_for
from bertscore_udf.stages.run_writer import new_record, write_run
from bertscore_udf.stages.scorer_choice import choose_scorer, choose_threshold
from bertscore_udf.stages.scoring import score_parts, store_pairs
from bertscore_udf.tables.delta import Tables


def run(
    config: ConfigSource = None,
    *,
    spark: SparkSession | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Run:
    """Scores an input into an output, and returns the complete run.

    Args:
        config: The path of a YAML file, or a mapping, of settings.
        spark: The session to use. The default is the active one, or else a new local one.
        progress: Called now and then with the rows done and the rows in all.
        settings: Any config key. These win over `config`. `input` and `reference_table` also take
            a Spark or pandas DataFrame.
    """
    config = load_config(config, settings)
    inputs, execution = config.section(InputSettings), config.section(ExecutionSettings)
    if config.mlflow_experiment:
        require_mlflow()
    output = config.need("output")
    tables = Tables(session_for(inputs, output, spark), output)
    start = choose_scorer(tables, config.section(ScorerOptions), config.series)
    threshold = choose_threshold(tables, config.threshold, start)
    signals = enabled_signals(config.section(SignalSettings), start.settings.references == "pooled")
    with (
        read_input(
            tables.spark, inputs.model_copy(update={"clean": start.settings.clean}), config.day
        ) as checked,
        write_run(
            tables, new_record(config, start.settings, signals, checked), config.overwrite
        ) as writer,
    ):
        if writer.record.state != COMPLETE:
            store_pairs(writer, checked.pairs)
            scorer = fit_scorer(writer, start, list(checked.profile.languages), execution)
            if threshold:
                threshold.rule_for(writer.record)  # refuses another baseline before the scoring
            parts = score_parts(writer, scorer, signals, execution, progress)
            finish.check_scores(writer, parts, config.max_unscored)
            finish.write_slices(writer, inputs.dimensions, threshold)
            finish.complete(writer)
        finish.drop_texts_if_asked(writer, config.keep_text)
    result = Run(tables, writer.record, config.gate)
    if config.report:
        result.report(with_date(config.report, result.record.date))
    if config.mlflow_experiment:
        log_run(result, config.mlflow_experiment)
    return result
