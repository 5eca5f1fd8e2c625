"""The signals of a run, with the grader, the fit and the threshold that suit its series."""

from bertscore_udf.config import CORRECT, Config, SignalSettings
from bertscore_udf.errors import InputError, warn
from bertscore_udf.gate.stored_series import Series
from bertscore_udf.grader.models import ENTAILMENT, WORDS
from bertscore_udf.grader.team_fit import TeamFit, without_fit
from bertscore_udf.job.preflight import try_executors
from bertscore_udf.job.scorer_choice import run_to_copy
from bertscore_udf.metric.fit import FittedScorer
from bertscore_udf.metric.settings import ScorerSettings
from bertscore_udf.signals import enabled_signals
from bertscore_udf.signals.base import Signal
from bertscore_udf.signals.correct import correct_of, grader_in, with_fit, words_instead
from bertscore_udf.store import statistics
from bertscore_udf.store.new_record import RunIdentity
from bertscore_udf.store.record import RunRecord, Threshold, require_one_scorer
from bertscore_udf.store.runs import Runs
from bertscore_udf.store.tables import Tables


def choose_signals(
    tables: Tables, config: Config, identity: RunIdentity, scorer: ScorerSettings
) -> tuple[Signal, ...]:
    """A run that is resumed, updated or copied keeps its grader and its fit, or its lack of one."""
    runs, settings = Runs(tables), config.section(SignalSettings)
    copied = None if config.overwrite else runs.find(identity.run_id)
    copied = copied or (run_to_copy(runs, config.like, identity) if config.like else None)
    grader = settings.grader or (_grader_of(copied) if copied else None)
    signals = _signals(tables, settings, grader, scorer, identity)
    signature = correct_of(signals).signature
    if copied and CORRECT in copied.measures:
        is_same_grader = without_fit(copied.measure(CORRECT).signature) == signature
        return with_fit(signals, statistics.fit_of(tables, copied) if is_same_grader else None)
    return with_fit(signals, _fit_of_series(tables, identity, signature) if config.fit else None)


def _signals(
    tables: Tables,
    settings: SignalSettings,
    grader: str | None,
    scorer: ScorerSettings,
    identity: RunIdentity,
) -> tuple[Signal, ...]:
    """By words if the model cannot be loaded, but only where nobody relies on the model."""

    def with_grader(name: str | None) -> tuple[Signal, ...]:
        return enabled_signals(settings.model_copy(update={"grader": name}), scorer)

    baseline = None if grader else _last_accepted(tables, identity)
    if baseline and _grader_of(baseline) not in (None, WORDS):
        grader = ENTAILMENT
    signals = with_grader(grader)
    if models := correct_of(signals).grader.models:
        try:
            try_executors(tables.spark, [model.checkpoint for model in models])
        except InputError as error:
            if grader:
                raise
            warn(words_instead(error))
            return with_grader(WORDS)
    return signals


def _grader_of(run: RunRecord) -> str | None:
    kind = grader_in(run.measure(CORRECT).signature) if CORRECT in run.measures else None
    return (run.config.grader or kind) if kind == ENTAILMENT else kind


def _last_accepted(tables: Tables, identity: RunIdentity) -> RunRecord | None:
    """In a series that was never gated, the last night."""
    series = Series(tables, identity.series)
    accepted = [night.night.run_id for night in series.history.state().accepted]
    run_ids = [run_id for run_id in accepted if run_id in series.records] or [*series.records]
    return series.records[run_ids[-1]] if run_ids else None


def _fit_of_series(tables: Tables, identity: RunIdentity, signature: str) -> TeamFit | None:
    fit = statistics.latest_fit(tables, series=identity.series, signature=signature)
    if fit is None and statistics.latest_fit(tables, series=identity.series):
        warn(
            "The series' fit of `correct` was made for another grader, so it is not applied. Make "
            f"it again with `bertscore calibrate {identity.run_id} --labels FILE --fit`, or pass "
            "--no-fit."
        )
    return fit


def choose_threshold(
    tables: Tables, threshold_id: str | None, start: FittedScorer, signals: tuple[Signal, ...]
) -> Threshold | None:
    if threshold_id is None:
        return None
    threshold = statistics.load_threshold(tables, threshold_id)
    require_one_scorer(start.parts, threshold.signature_parts, f"the threshold {threshold_id}")
    if threshold.is_of_another_grader(correct_of(signals).signature):
        warn(f"{threshold.how_to_make_again} Until then, runs have no pass rate.")
        return None
    return threshold
