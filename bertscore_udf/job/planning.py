"""All that is chosen before a run writes anything: its name, encoder, grader and record."""

from math import ceil
from typing import NamedTuple

from bertscore_udf.config import Config, ExecutionSettings, InputSettings, ScorerOptions
from bertscore_udf.job.grader_choice import choose_signals, choose_threshold
from bertscore_udf.job.preflight import models_of, try_executors
from bertscore_udf.job.run_identity import earlier_nights, identify, with_settings_of
from bertscore_udf.job.scorer_choice import choose_scorer, for_the_rows, is_known_unread
from bertscore_udf.job.signal_trial import try_functions
from bertscore_udf.metric.fit import FittedScorer
from bertscore_udf.rows.checking import CheckedInput, Earlier
from bertscore_udf.signals.base import Signal
from bertscore_udf.signals.correct import correct_of
from bertscore_udf.spark.placement import rows_a_part
from bertscore_udf.store.new_record import RunIdentity, new_record
from bertscore_udf.store.record import RunRecord, Threshold
from bertscore_udf.store.runs import Runs
from bertscore_udf.store.tables import Tables


class EarlyChoices(NamedTuple):
    identity: RunIdentity
    config: Config  # for an update, completed from the run's own
    inputs: InputSettings
    scorer: FittedScorer | None  # None where the rows' language chooses the encoder
    earlier: Earlier
    slices_to_add: list[str]  # by columns that the updated run has kept


class Plan(NamedTuple):
    record: RunRecord
    scorer: FittedScorer  # with whatever IDF and baselines were given
    signals: tuple[Signal, ...]
    threshold: Threshold | None
    execution: ExecutionSettings
    part_rows: int


def choose_before_reading(tables: Tables, config: Config) -> EarlyChoices:
    """So that a fault in the encoder is named before a large input is read."""
    identity, slices_to_add = identify(Runs(tables), config), list[str]()
    if identity.to_update:
        config, slices_to_add = with_settings_of(identity.to_update, config)
    options, inputs = config.section(ScorerOptions), config.section(InputSettings)
    scorer = (
        choose_scorer(tables, options, identity) if is_known_unread(options, identity) else None
    )
    try_executors(tables.spark, [scorer.settings.checkpoint] if scorer else [])
    if scorer:
        inputs = inputs.model_copy(update={"clean": scorer.settings.clean})
    copied = scorer if options.like or identity.to_update else None
    earlier = earlier_nights(Runs(tables), identity, copied)
    return EarlyChoices(identity, config, inputs, scorer, earlier, slices_to_add)


def plan_run(tables: Tables, early: EarlyChoices, checked: CheckedInput) -> Plan:
    identity, config, spark = early.identity, early.config, tables.spark
    options, execution = config.section(ScorerOptions), config.section(ExecutionSettings)
    scorer = for_the_rows(tables, options, identity, early.scorer, checked.language)
    signals = choose_signals(tables, config, identity, scorer.settings)
    threshold = choose_threshold(tables, config.threshold, scorer, signals)

    tried = {model.checkpoint for model in correct_of(signals).grader.models}
    tried |= {early.scorer.settings.checkpoint} if early.scorer else set()
    untried = [model for model in models_of(scorer.settings, signals) if model not in tried]
    if untried:
        try_executors(spark, untried)

    part_rows = rows_a_part(spark, execution.part_rows)
    record = new_record(identity, config, scorer.settings, signals, checked)
    versions = record.versions | {"spark": spark.version}
    record = record.changed(parts=ceil(record.stored_rows / part_rows), versions=versions)
    try_functions(signals, checked.pairs, scorer.settings.references == "pooled")
    return Plan(record, scorer, signals, threshold, execution, part_rows)
