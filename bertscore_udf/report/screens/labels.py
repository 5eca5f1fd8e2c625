"""Estimates and calibrations, as a person reads them in a terminal."""

from typing import TYPE_CHECKING

from bertscore_udf.report.screens.console import MOST_LINES, show, show_line, show_table
from bertscore_udf.report.text import (
    halving,
    interval,
    number,
    one_line,
    percent,
    points,
    share_interval,
    share_sentence,
)
from bertscore_udf.stats.slices import label

if TYPE_CHECKING:
    from bertscore_udf.labels.calibration import Calibration
    from bertscore_udf.labels.estimate import ShareEstimate


def show_estimate(estimate: "ShareEstimate") -> None:
    show(one_line(share_sentence(estimate)) + "\n")
    headers = ["slice", "rows", "labels", "right", "95% interval"]
    if estimate.against:
        headers += ["change, points", "95% interval"]
    rows = []
    for line in estimate.slices[:MOST_LINES]:
        row = [label(line.dimension, line.value), f"{line.rows:,}", f"{line.labels:,}"]
        row += [percent(line.share), share_interval(line.interval)]
        if estimate.against:
            row += [points(line.change), points(*line.change_interval or [None])]
        rows.append(row)
    show_table(headers, rows)
    if len(estimate.slices) > MOST_LINES:
        show(f"and {len(estimate.slices) - MOST_LINES:,} more slices: --json lists them all")
    show()
    for note in filter(None, (*estimate.notes, halving(estimate))):
        show_line(note)


def show_calibration(calibration: "Calibration") -> None:
    passes = "<=" if calibration.lower_is_better else ">="
    show(f"{calibration.accepted:,} accepted and {calibration.rejected:,} rejected rows\n")
    rows = (
        [metric.name, number(metric.auc), interval(metric.interval), f"{metric.rows:,}"]
        for metric in calibration.ranking
    )
    show_table(["metric", "AUC", "95% interval", "rows"], rows)
    show(f"\n{calibration.advice}")
    show(
        f"\nAccept at {calibration.metric} {passes} {calibration.threshold:.4f}, "
        f"if a false accept costs {calibration.false_accept_cost:g}."
    )
    show(
        f"On held-out questions that accepts {percent(calibration.false_accept_rate)} of the bad "
        f"rows and rejects {percent(calibration.false_reject_rate)} of the good."
    )
    show(f"Use it with: --threshold {calibration.threshold_id}")
    if calibration.fit:
        show("\nFitting correct, with each row held out by its question:\n")
        headers = ["language", "labels", f"{calibration.fit[0].measure}, built in", "fitted", ""]
        lines = []
        for fit in calibration.fit:
            agreements = number(fit.built_in), number(fit.fitted)
            lines.append([fit.language, f"{fit.labels:,}", *agreements, "used" * fit.is_used])
        show_table(headers, lines)
        show(
            f"\nThe fit {calibration.fit_id} is stored. "
            "Later runs of the series use it, unless --no-fit."
            if calibration.fit_id
            else "\nNo fit is clearly better, so none is stored. A language needs 50 labels."
        )
