"""`calibrate`: from people's labels, ranks the metrics and chooses a threshold for the best."""

import hashlib
from dataclasses import dataclass, field
from math import isfinite

import numpy as np
import pandas as pd

from bertscore_udf.analysis.measures import oriented_values, row_values
from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.config import PLAIN_CORRECT
from bertscore_udf.display import Displayed
from bertscore_udf.engine.hashing import xxhash64
from bertscore_udf.errors import InputError, warn
from bertscore_udf.labels.grader_fit import Agreement, fit_grader
from bertscore_udf.labels.label_files import LabelFile, read_labels
from bertscore_udf.labels.ranking import Ranked, advise, rank_by_auc
from bertscore_udf.metric.columns import MEASURES
from bertscore_udf.metric.statuses import OK
from bertscore_udf.signals.correct import UNSURE, grader_in
from bertscore_udf.store.record import Threshold, now, plain_form
from bertscore_udf.store.schemas import SCORES
from bertscore_udf.store.statistics import save_fit, save_threshold

_FEW_LABELS = 30
_MOST_TO_FIT = 50_000
_FOLDS = 5
_STEPS = 10_000  # a threshold has four decimals
_NEVER = -(10**9)  # the step of an empty answer, which passes no threshold


@dataclass(frozen=True)
class Calibration(Displayed):
    threshold_id: str
    metric: str
    threshold: float
    false_accept_cost: float
    accepted: int
    rejected: int
    auc: dict[str, float]
    # Cross-validated: each row meets a threshold that was chosen without its question.
    false_accept_rate: float  # of the rejected rows
    false_reject_rate: float  # of the accepted rows
    lower_is_better: bool = False
    ranking: list[Ranked] = field(default_factory=list)  # the best first
    advice: str = ""
    fit_id: str | None = None  # with --fit, if one was stored
    fit: list[Agreement] = field(default_factory=list)


def calibrate(
    run: StoredRun, file: LabelFile, name: str | None, cost: float, fits: bool
) -> Calibration:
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
    accepted, rejected = class_sizes(labelled, values[0])
    counts = [step_counts(labelled, of_form) for of_form in values]
    fit_id, agreement = _fit_and_store(run, labelled) if fits else (None, [])
    if min(accepted, rejected) < _FEW_LABELS:
        warn(
            f"With {accepted} accepted and {rejected} rejected rows the threshold is rough. "
            f"Label {_FEW_LABELS} of each."
        )
    sign = -1 if measure.lower_is_better else 1
    value, plain_value = (sign * best_threshold(steps, cost) for steps in counts)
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
    rates = held_out_rates(counts[0], cost)
    return Calibration(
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


def _fit_and_store(run: StoredRun, labelled: pd.DataFrame) -> tuple[str | None, list[Agreement]]:
    record = run.record
    rows = labelled.assign(
        built_in=row_values(labelled, record.measure(PLAIN_CORRECT)),
        lot=list(map(xxhash64, labelled["id"])),
    )
    rows = rows[(rows["status"] == OK) & rows["built_in"].notna()].nsmallest(_MOST_TO_FIT, "lot")
    evidence = run.runs.rows(SCORES, record, ["id", "evidence"], id=set(rows["id"])).collect()
    fit, agreement = fit_grader(rows.merge(evidence, on="id"))
    if fit:
        run.tables.writer.prepare()
        save_fit(run.tables, fit, record)
    return fit.id if fit else None, agreement


def class_sizes(labelled: pd.DataFrame, values: pd.Series) -> tuple[int, int]:
    is_accepted = labelled["accept"][values.notna()]
    accepted, rejected = int(is_accepted.sum()), int((~is_accepted).sum())
    if not (accepted and rejected):
        raise InputError(
            f"Of the rows with a score, {accepted:,} are labelled accept and {rejected:,} reject. "
            "A threshold needs some of each: label more rows."
        )
    return accepted, rejected


def step_counts(labelled: pd.DataFrame, values: pd.Series) -> pd.DataFrame:
    """Rows per fold, class and step of the score. A question's rows share a fold."""
    rows = labelled.assign(
        fold=[xxhash64(question) % _FOLDS for question in labelled["question"]],
        step=np.floor(values * _STEPS).where(labelled["status"] == OK, _NEVER),
        rows=labelled["weight"],
    )[values.notna()]
    return rows.groupby(["fold", "accept", "step"], as_index=False)["rows"].sum()


def best_threshold(counts: pd.DataFrame, false_accept_cost: float) -> float:
    return _best_step(counts, false_accept_cost) / _STEPS


def held_out_rates(counts: pd.DataFrame, false_accept_cost: float) -> tuple[float, float]:
    folds = counts["fold"].unique()
    steps = {fold: _best_step(counts[counts["fold"] != fold], false_accept_cost) for fold in folds}
    wrong = counts["rows"] * ((counts["step"] >= counts["fold"].map(steps)) != counts["accept"])
    rates = wrong.groupby(counts["accept"]).sum() / counts.groupby("accept")["rows"].sum()
    return float(rates[False]), float(rates[True])


def _best_step(counts: pd.DataFrame, false_accept_cost: float) -> int:
    counts = counts[counts["step"] != _NEVER]
    if counts.empty:
        return _STEPS + 1
    # The change in total cost when the threshold moves above each step.
    costs = counts["rows"] * np.where(counts["accept"], 1.0, -false_accept_cost)
    by_step = costs.groupby(counts["step"]).sum()
    steps = by_step.index.to_list()
    cut = int(np.argmin([0.0, *by_step.cumsum()]))
    if cut in (0, len(steps)):
        return int(steps[0] if cut == 0 else steps[-1] + 1)
    return int(steps[cut - 1] + steps[cut] + 1) // 2  # midway, so that new rows have a margin
