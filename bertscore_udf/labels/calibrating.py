"""Labels back in, to rank the metrics, calibrate a threshold and fit `correct`."""

import hashlib
from math import isfinite

import pandas as pd

from bertscore_udf.analysis.measures import oriented_values, row_values
from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.config import PLAIN_CORRECT
from bertscore_udf.engine.hashing import xxhash64
from bertscore_udf.errors import InputError, warn
from bertscore_udf.labels import calibration
from bertscore_udf.labels.fitting import Agreement, fit_correct
from bertscore_udf.labels.label_files import LabelFile, read_labels
from bertscore_udf.labels.ranking import advise, rank_by_auc
from bertscore_udf.metric.columns import MEASURES
from bertscore_udf.metric.statuses import OK
from bertscore_udf.signals.correct import UNSURE, grader_in
from bertscore_udf.store.record import Threshold, now, plain_form
from bertscore_udf.store.schemas import SCORES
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
    rows, _ = read_labels(run, file, guesses_cut=True)
    labelled = rows.assign(weight=rows["weight"] / rows["chance"].fillna(1.0))
    ranking = rank_by_auc(labelled, list(ranked))
    advised, advice = advise(ranking, [signal.name for signal in run.config.own_signals])
    name = name or advised or record.metric
    measure, plain = record.measure(name), record.measure(plain_form(name))
    values = [oriented_values(labelled, form) for form in (measure, plain)]
    accepted, rejected = calibration.class_sizes(labelled, values[0])
    counts = [calibration.step_counts(labelled, of_form) for of_form in values]
    fit_id, agreement = _fit_grader(run, labelled) if fits else (None, [])
    if min(accepted, rejected) < _FEW_LABELS:
        warn(
            f"With {accepted} accepted and {rejected} rejected rows the threshold is rough. "
            f"Label {_FEW_LABELS} of each."
        )
    sign = -1 if measure.lower_is_better else 1
    value, plain_value = (sign * calibration.best_threshold(steps, cost) for steps in counts)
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
    run.tables.writer.prepare()
    save_threshold(run.tables, threshold)
    rates = calibration.held_out_rates(counts[0], cost)
    return calibration.Calibration(
        threshold.threshold_id,
        name,
        value,
        cost,
        accepted,
        rejected,
        {metric.name: metric.auc for metric in ranking},
        *rates,
        measure.lower_is_better,
        ranking,
        advice,
        fit_id,
        agreement,
    )


def _fit_grader(run: StoredRun, labelled: pd.DataFrame) -> tuple[str | None, list[Agreement]]:
    record = run.record
    rows = labelled.assign(
        built_in=row_values(labelled, record.measure(PLAIN_CORRECT)),
        lot=list(map(xxhash64, labelled["id"])),
    )
    rows = rows[(rows["status"] == OK) & rows["built_in"].notna()].nsmallest(_MOST_TO_FIT, "lot")
    evidence = run.runs.rows(SCORES, record, ["id", "evidence"], id=set(rows["id"])).collect()
    fit, agreement = fit_correct(rows.merge(evidence, on="id"))
    if fit:
        run.tables.writer.prepare()
        save_fit(run.tables, fit, record)
    return fit.id if fit else None, agreement
