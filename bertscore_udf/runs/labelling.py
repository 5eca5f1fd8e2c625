"""Labels back in, to rank the metrics and calibrate a threshold."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from math import isfinite

from pyspark.sql import DataFrame, Window
from pyspark.sql import functions as F

from bertscore_udf.aggregates.measures import MEASURED, oriented
from bertscore_udf.errors import InputError, warn
from bertscore_udf.inputs.request import Request, Wanted
from bertscore_udf.inputs.source import PROBLEM
from bertscore_udf.inputs.sources import open_input
from bertscore_udf.labels import calibration
from bertscore_udf.labels.matching import label_rows
from bertscore_udf.labels.ranking import advise, rank_by_auc
from bertscore_udf.metric.columns import MEASURES
from bertscore_udf.metric.statuses import SCORED
from bertscore_udf.record import Threshold, now, plain_form
from bertscore_udf.runs.review import FORM, Form, chosen_rows
from bertscore_udf.runs.stored_run import StoredRun
from bertscore_udf.spark.caching import cached
from bertscore_udf.tables.schemas import SCORES
from bertscore_udf.tables.statistics import save_threshold

_FEW_LABELS = 30
_MOST_FORMS = 20


def calibrate(
    run: StoredRun,
    labels: str | os.PathLike[str] | DataFrame,
    id_column: str,
    label_column: str,
    name: str,
    cost: float,
) -> calibration.Calibration:
    if not (isfinite(cost) and cost > 0):
        raise InputError(f"--false-accept-cost is {cost}. It must be above 0.")
    record = run.record
    measure, plain = record.measure(name), record.measure(plain_form(name))
    ranked = dict.fromkeys([*map(record.measure, MEASURES), *record.signals, measure])
    with (
        _read_labels(run, labels, id_column, label_column) as given,
        cached(_weighted(run, label_rows(run.read(SCORES), given), given)) as labelled,
    ):
        both = labelled.withColumns({MEASURED: oriented(measure), "plain": oriented(plain)})
        accepted, rejected = calibration.class_sizes(both, MEASURED)
        ranking = rank_by_auc(labelled, list(ranked))
        counts = [calibration.step_counts(both, column) for column in (MEASURED, "plain")]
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
        advise(
            ranking, max(each.rows for each in ranking), [s.name for s in run.config.own_signals]
        ),
    )


def _weighted(run: StoredRun, labelled: DataFrame, given: DataFrame) -> DataFrame:
    """From a blind form, a chosen row stands for itself and a random row for all the rest."""
    stated = given.where(F.trim("form") != "").select("form").distinct().head(_MOST_FORMS)
    if not (forms := [Form.parse(row[0]) for row in stated]):
        return labelled
    teams = [run.narrowed(form.only) for form in forms]
    ids = {
        row["id"]
        for team, form in zip(teams, forms, strict=True)
        for row in chosen_rows(team, form)
    }
    stratum = F.col("id").isin(sorted(ids)).alias("is_chosen")
    everyone = (teams[0] if len({form.only for form in forms}) == 1 else run).read(SCORES)
    sizes = (
        everyone.where(F.col("status").isin(*SCORED))
        .groupBy(stratum)
        .agg(F.sum("weight").alias("size"))
    )
    rows = labelled.select("*", stratum).join(sizes, "is_chosen")
    share = F.col("weight") / F.sum("weight").over(Window.partitionBy("is_chosen"))
    return rows.withColumn("weight", F.col("size") * share)


@contextmanager
def _read_labels(
    run: StoredRun, labels: str | os.PathLike[str] | DataFrame, id_column: str, label_column: str
) -> Iterator[DataFrame]:
    given = os.fspath(labels) if isinstance(labels, os.PathLike) else labels
    request = Request(
        {
            "id": Wanted(id_column, "--id-column"),
            "label": Wanted(label_column, "--label-column"),
            "form": Wanted(FORM, "", required=False, if_odd="ignore"),
        }
    )
    with open_input(run.tables.spark, given, request) as source:
        for warning in source.warnings:
            warn(warning)
        if problem := source.frame.agg(F.min(PROBLEM)).collect()[0][0]:
            raise InputError(f"The labels cannot all be read: {problem}. Mend the file.")
        yield source.frame.select("id", "label", "form")
