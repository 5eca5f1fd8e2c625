"""The whole job, a line a stage."""

from typing import Any

from pyspark.sql import SparkSession

from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.config import (
    Config,
    ConfigSource,
    ExecutionSettings,
    GateRules,
    InputSettings,
    JudgeSettings,
    RunSettings,
    ScorerOptions,
    load_config,
)
from bertscore_udf.job import finish
from bertscore_udf.job.fitting import fit_scorer
from bertscore_udf.job.grader_choice import choose_signals, choose_threshold
from bertscore_udf.job.preflight import models_of, try_destinations, try_executors
from bertscore_udf.job.progress import Progress
from bertscore_udf.job.publishing import publish
from bertscore_udf.job.reading import read_input, session_for
from bertscore_udf.job.run_identity import earlier_nights, identify, new_record, with_settings_of
from bertscore_udf.job.run_writer import write_run
from bertscore_udf.job.scorer_choice import choose_scorer, for_the_rows, is_known_unread
from bertscore_udf.job.scoring import score_parts
from bertscore_udf.job.signal_trial import try_functions
from bertscore_udf.job.storing import store_pairs
from bertscore_udf.labels.judge import Judge
from bertscore_udf.labels.judging import judge_run
from bertscore_udf.mlflow import require_mlflow
from bertscore_udf.report.alerts.errors import ErrorAlerts
from bertscore_udf.report.screens.progress import notebook_progress
from bertscore_udf.runs import Run
from bertscore_udf.spark.placement import rows_a_part
from bertscore_udf.store.delta import Tables
from bertscore_udf.store.files import fetch_config
from bertscore_udf.store.record import COMPLETE
from bertscore_udf.store.runs import Runs


def run(
    config: ConfigSource = None,
    *,
    spark: SparkSession | None = None,
    progress: Progress | None = None,
    **settings: Any,
) -> Run:
    """Scores an input into an output, and returns the complete run.

    Args:
        config: The path or URL of a YAML file, or a mapping, of settings.
        spark: The session to use. The default is the active one, or else a new local one.
        progress: Called now and then with the rows done and the rows in all. In a notebook the
            default prints them.
        settings: Any config key. These win over `config`. `input` and `reference_table` also take
            a Spark or pandas DataFrame.
    """
    config = load_config(fetch_config(config, spark), settings)
    if config.mlflow_experiment:
        require_mlflow()
    if config.judge:
        Judge(config.section(JudgeSettings))  # names a missing package or key before any work
    with (
        ErrorAlerts(config.notify, config.output, config.series, config.run_id, spark),
        notebook_progress(progress) as progress,
    ):
        output = config.need("output")
        tables = Tables(session_for(config.section(InputSettings), output, spark), output)
        try_destinations(tables, config.section(RunSettings), config.day)
        result = _score(tables, config, progress)
        publish(tables, result, config.section(RunSettings), is_gated=config.gate is not None)
    return result


def _score(tables: Tables, config: Config, progress: Progress | None) -> Run:
    identity = identify(Runs(tables), config)
    of_kept_columns: list[str] = []
    if to_update := identity.to_update:
        config, of_kept_columns = with_settings_of(to_update, config)
    options, inputs = config.section(ScorerOptions), config.section(InputSettings)
    # A fault in the encoder is named before the input is read, unless the rows choose it.
    given = choose_scorer(tables, options, identity) if is_known_unread(options, identity) else None
    try_executors(tables.spark, [given.settings.checkpoint] if given else [])
    inputs = inputs.model_copy(update={"clean": given.settings.clean}) if given else inputs
    earlier = earlier_nights(Runs(tables), identity, given if options.like or to_update else None)
    execution = config.section(ExecutionSettings)
    with read_input(tables.spark, inputs, identity.date, earlier=earlier) as checked:
        start = for_the_rows(tables, options, identity, given, checked.language)
        signals = choose_signals(tables, config, identity, start.settings)
        threshold = choose_threshold(tables, config.threshold, start, signals)
        if (models := models_of(start.settings, signals)) != [given and given.settings.checkpoint]:
            try_executors(tables.spark, models)
        part_rows = rows_a_part(tables.spark, execution.part_rows)
        record = new_record(identity, config, start.settings, signals, checked, part_rows)
        try_functions(signals, checked.pairs, start.settings.references == "pooled")
        with write_run(tables, record, checked.pairs) as writer:
            if writer.record.state != COMPLETE:
                languages = store_pairs(writer, checked, part_rows)
                scorer = fit_scorer(writer, start, languages, execution, threshold)
                parts = score_parts(writer, checked, scorer, signals, execution, progress)
                finish.summarise_run(writer, parts, config.max_unscored, threshold)
                finish.complete(writer)
            if config.judge:  # while the texts are there
                judge_run(
                    StoredRun(tables, writer.record, GateRules()), config.section(JudgeSettings)
                )
            finish.tidy_up(writer)
    result = Run(tables, writer.record, config.gate)
    if of_kept_columns:
        result.add_slices(of_kept_columns)
    return result
