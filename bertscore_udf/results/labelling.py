"""Rows out to be labelled, and labels back in to calibrate a threshold."""

import hashlib
import os
from math import isfinite
from typing import Any, get_args

import pandas as pd
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf.analysis import calibration, selection
from bertscore_udf.analysis.labels import label_rows
from bertscore_udf.errors import InputError, warn
from bertscore_udf.names import PROBLEM
from bertscore_udf.record import Threshold, now
from bertscore_udf.report.files import write_sheet
from bertscore_udf.results.decisions import StoredRun
from bertscore_udf.spark.columns import Columns
from bertscore_udf.storage.delta import kept
from bertscore_udf.storage.formats.records import Request
from bertscore_udf.storage.inputs import open_input
from bertscore_udf.storage.schemas import PAIRS, SCORES
from bertscore_udf.storage.statistics import load_threshold, save_threshold

MOST_ROWS = 10_000
_CELL_CHARACTERS = 32_000  # a spreadsheet's cell holds 32,767
_FEW_LABELS = 30
_COLUMNS = ["id", "label", "candidate", "reference", "precision", "recall", "f1", "status", "flags"]


def review(
    run: StoredRun,
    out: str | os.PathLike[str] | None,
    kind: selection.Kind,
    rows: int,
    against: str,
) -> pd.DataFrame:
    if kind not in get_args(selection.Kind) or not 1 <= rows <= MOST_ROWS:
        kinds = ", ".join(get_args(selection.Kind))
        raise InputError(f"A review takes 1 to {MOST_ROWS:,} rows of one of these kinds: {kinds}.")
    require_texts(run)
    column, earlier, line = str(run.rules.metric), None, 0.0
    if kind == "regressed":
        if (other := run.other(against)) is None:
            raise InputError("This run has no earlier one to have regressed from. Pass --against.")
        column, earlier = run.column_against(other, column), run.read(SCORES, other)
    elif kind == "borderline" and run.config.threshold:
        column, line = load_threshold(run.tables, run.config.threshold).rule_for(run.record)
    elif kind == "borderline":
        line = run.views(column)[0].median or 0.0
    names = run.config.slice_columns
    chosen = selection.first_rows(
        selection.ranked(run.read(SCORES), kind, column, earlier, line), rows, names
    )
    texts = selection.texts_of(run.read(PAIRS), [row["id"] for row in chosen], _CELL_CHARACTERS)
    headers = {
        name: f"slice_{name}" if name.lower() in (*_COLUMNS, "change") else name for name in names
    }

    def cells(row: dict[str, Any]) -> dict[str, Any]:
        own = texts[row["id"]]
        return {
            **row,
            **{header: row["slices"][name] for name, header in headers.items()},
            "label": "",
            "candidate": own["candidate"],
            "reference": "\n\n".join(filter(None, own["references"]))[:_CELL_CHARACTERS],
            "flags": " ".join(row["flags"]),
        }

    columns = [*_COLUMNS, *["change"] * (kind == "regressed"), *headers.values()]
    table = pd.DataFrame(list(map(cells, chosen)), columns=columns)
    if out is not None:
        write_sheet(out, table)
    return table


def calibrate(
    run: StoredRun,
    labels: str | os.PathLike[str] | DataFrame,
    id_column: str,
    label_column: str,
    measure: str,
    cost: float,
) -> calibration.Calibration:
    if not (isfinite(cost) and cost > 0):
        raise InputError(f"--false-accept-cost is {cost}. It must be above 0.")
    with (
        kept(_read_labels(run, labels, id_column, label_column)) as given,
        kept(label_rows(run.read(SCORES), given)) as labelled,
    ):
        accepted, rejected = calibration.class_sizes(labelled, measure)
        areas = calibration.areas_under_curve(labelled)
        counts, plain = (
            calibration.step_counts(labelled, c) for c in (measure, f"plain_{measure}")
        )
    if min(accepted, rejected) < _FEW_LABELS:
        warn(
            f"With {accepted} accepted and {rejected} rejected rows the threshold is rough. "
            f"Label {_FEW_LABELS} of each."
        )
    value, plain_value = (calibration.best_threshold(each, cost) for each in (counts, plain))
    key = (run.record.signature, run.record.idf_id, measure, value, plain_value, cost)
    threshold = Threshold(
        threshold_id=hashlib.sha256(repr(key).encode()).hexdigest()[:16],
        **run.record.model_dump(include={"run_id", "signature", "signature_parts", "idf_digests"}),
        metric=measure,
        value=value,
        plain_value=plain_value,
        false_accept_cost=cost,
        created_at=now(),
    )
    run.tables.prepare()
    save_threshold(run.tables, threshold)
    rates = calibration.held_out_rates(counts, cost)
    return calibration.Calibration(
        threshold.threshold_id, measure, value, cost, accepted, rejected, areas, *rates
    )


def require_texts(run: StoredRun) -> None:
    if not run.record.text_kept:
        raise InputError(
            f'The texts of "{run.record.run_id}" were not kept. Score it again with --keep-text '
            "and --overwrite."
        )


def _read_labels(
    run: StoredRun, labels: str | os.PathLike[str] | DataFrame, id_column: str, label_column: str
) -> DataFrame:
    if isinstance(labels, (str, os.PathLike)):
        source = open_input(run.tables.spark, os.fspath(labels), Request([id_column, label_column]))
        frame, columns = source.frame, Columns(source.frame, os.fspath(labels), source.columns)
    else:
        frame, columns = labels, Columns(labels, "the labels")
    ids, words = (
        columns.text(id_column, "--id-column"),
        columns.text(label_column, "--label-column"),
    )
    if PROBLEM in frame.columns and (problem := frame.agg(F.min(PROBLEM)).collect()[0][0]):
        raise InputError(f"The labels cannot all be read: {problem}. Mend the file.")
    return frame.select(ids.alias("id"), words.alias("label"))
