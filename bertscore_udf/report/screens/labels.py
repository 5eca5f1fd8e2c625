"""Estimates and calibrations, as a person reads them in a terminal."""

from typing import TYPE_CHECKING

from bertscore_udf.report.screens.console import MOST_LINES, show, show_table, slice_name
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

if TYPE_CHECKING:
    from bertscore_udf.labels.calibration import Calibration
    from bertscore_udf.labels.estimate import ShareEstimate


def show_estimate(found: "ShareEstimate") -> None:
    show(one_line(share_sentence(found)) + "\n")
    headers = ["slice", "rows", "labels", "right", "95% interval"]
    rows = (
        [slice_name(s.dimension, s.value), f"{s.rows:,}", f"{s.labels:,}", percent(s.share)]
        + [share_interval(s.interval)]
        + [points(s.change), points(*s.change_interval or [None])] * bool(found.against)
        for s in found.slices[:MOST_LINES]
    )
    show_table(headers + ["change, points", "95% interval"] * bool(found.against), rows)
    if len(found.slices) > MOST_LINES:
        show(f"and {len(found.slices) - MOST_LINES:,} more slices: --json lists them all")
    show()
    for note in filter(None, (*found.notes, halving(found))):
        show(one_line(note))


def show_calibration(found: "Calibration") -> None:
    passes = "<=" if found.lower_is_better else ">="
    show(f"{found.accepted:,} accepted and {found.rejected:,} rejected rows\n")
    rows = ([r.name, number(r.auc), interval(r.interval), f"{r.rows:,}"] for r in found.ranking)
    show_table(["metric", "AUC", "95% interval", "rows"], rows)
    show(f"\n{found.advice}")
    show(
        f"\nAccept at {found.metric} {passes} {found.threshold:.4f}, "
        f"if a false accept costs {found.false_accept_cost:g}."
    )
    show(
        f"On held-out questions that accepts {percent(found.false_accept_rate)} of the bad rows "
        f"and rejects {percent(found.false_reject_rate)} of the good."
    )
    show(f"Use it with: --threshold {found.threshold_id}")
    if found.fit:
        show("\nFitting correct, with each row held out by its question:\n")
        lines = (
            [f.language, f"{f.labels:,}", number(f.built_in), number(f.fitted), "used" * f.is_used]
            for f in found.fit
        )
        show_table(["language", "labels", f"{found.fit[0].measure}, built in", "fitted", ""], lines)
        show(
            f"\nThe fit {found.fit_id} is stored. Later runs of the series use it, unless --no-fit."
            if found.fit_id
            else "\nNo fit is clearly better, so none is stored. A language needs 50 labels."
        )
