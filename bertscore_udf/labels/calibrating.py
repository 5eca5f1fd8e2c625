"""Labels back in, to rank the metrics, calibrate a threshold and fit `correct`."""

import hashlib
from math import isfinite

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.analysis.measures import MEASURED, oriented, row_value
from bertscore_udf.analysis.slicing import question_of_row
from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.config import PLAIN_CORRECT
from bertscore_udf.errors import InputError, warn
from bertscore_udf.labels import calibration
from bertscore_udf.labels.fitting import Agreement, fit_correct
from bertscore_udf.labels.label_files import LabelFile, read_labels
from bertscore_udf.labels.ranking import advise, rank_by_auc
from bertscore_udf.metric.columns import MEASURES
from bertscore_udf.metric.statuses import OK
from bertscore_udf.signals.correct import UNSURE, grader_in
from bertscore_udf.store.record import Threshold, now, plain_form
from bertscore_udf.store.statistics import save_fit, save_threshold

_FEW_LABELS = 30
_MOST_TO_FIT = 50_000


def calibrate(
    run: StoredRun, file: LabelFile, name: str | None, cost: float, fits: bool
) -> calibration.Calibration:
    if not (isfinite(cost) and cost > 0):
        raise InputError(f"--false-accept-cost is {cost}. It must be above 0.")
    record = run.record
    correct = record.measures.get(PLAIN_CORRECT)
    if fits and not (correct and grader_in(correct.signature)):
        raise InputError(f'"{record.run_id}" is from before this grader. Fit it on a newer run.')
    asked = [record.measure(name)] if name else []
    signals = [signal for signal in record.signals if signal.name != UNSURE]  # no fault to gate on
    ranked = dict.fromkeys([*map(record.measure, MEASURES), *signals, *asked])
    with read_labels(run, file, guesses_cut=True) as (rows, _):
        labelled = rows.withColumn("weight", F.col("weight") / F.coalesce("chance", F.lit(1.0)))
        ranking = rank_by_auc(labelled, list(ranked))
        advised, advice = advise(ranking, [each.name for each in run.config.own_signals])
        name = name or advised or record.metric
        measure, plain = record.measure(name), record.measure(plain_form(name))
        both = labelled.withColumns({MEASURED: oriented(measure), "plain": oriented(plain)})
        accepted, rejected = calibration.class_sizes(both, MEASURED)
        counts = [calibration.step_counts(both, column) for column in (MEASURED, "plain")]
        fit_id, agreement = _fit(run, labelled) if fits else (None, [])
    if min(accepted, rejected) < _FEW_LABELS:
        warn(
            f"With {accepted} accepted and {rejected} rejected rows the threshold is rough. "
            f"Label {_FEW_LABELS} of each."
        )
    sign = -1 if measure.lower_is_better else 1
    value, plain_value = (sign * calibration.best_threshold(each, cost) for each in counts)
    identity = record.model_dump(include={"signature", "signature_parts", "idf_digests"})
    if measure.kind != "score":  # it holds for the signal, whatever the encoder
        identity = {"signature": measure.signature}
    key = (identity["signature"], record.idf_id, name, value, plain_value, cost)
    threshold = Threshold(
        threshold_id=hashlib.sha256(repr(key).encode()).hexdigest()[:16],
        run_id=record.run_id,
        **identity,
        metric=name,
        value=value,
        plain_value=plain_value,
        false_accept_cost=cost,
        created_at=now(),
    )
    run.runs.prepare_to_write()
    save_threshold(run.tables, threshold)
    rates = calibration.held_out_rates(counts[0], cost)
    return calibration.Calibration(
        threshold.threshold_id,
        name,
        value,
        cost,
        accepted,
        rejected,
        {each.name: each.auc for each in ranking},
        *rates,
        measure.lower_is_better,
        ranking,
        advice,
        fit_id,
        agreement,
    )


def _fit(run: StoredRun, labelled: DataFrame) -> tuple[str | None, list[Agreement]]:
    record = run.record
    built_in = row_value(record.measure(PLAIN_CORRECT))
    usable = labelled.where((F.col("status") == OK) & built_in.isNotNull())
    chosen = usable.orderBy(F.xxhash64("id")).limit(_MOST_TO_FIT)
    rows = chosen.select("language", question_of_row(), "weight", "grade", built_in, "evidence")
    columns = ["language", "question", "weight", "grade", "built_in", "evidence"]
    fit, agreement = fit_correct(pd.DataFrame(rows.collect(), columns=columns))
    if fit:
        run.runs.prepare_to_write()
        save_fit(run.tables, fit, record)
    return fit.id if fit else None, agreement
