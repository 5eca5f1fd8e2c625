"""Slices, comparisons, verdicts and causes, as a person reads them in a terminal."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bertscore_udf.report.screens.console import MOST_LINES, show, show_table, slice_name
from bertscore_udf.report.text import (
    PAIRING,
    interval,
    metric_name,
    number,
    one_line,
    percent,
)

if TYPE_CHECKING:
    from bertscore_udf.causes.result import Example, Why
    from bertscore_udf.gate.verdict import Verdict
    from bertscore_udf.report.check import Check
    from bertscore_udf.stats.comparison import Comparison
    from bertscore_udf.stats.views import Trend

_MOST_NIGHTS = 7
_EXAMPLES = 3


def show_views(views: Sequence[Mapping[str, Any]]) -> None:
    headers = [
        "slice",
        "change",
        "rows",
        "mean",
        "95% interval",
        "median",
        "5th pct",
        "worst 5%",
        "P − R",
        "",
        "vs rest",
    ]
    rows = (
        [
            slice_name(v["dimension"], v["value"]),
            number(v["change"], True),
            f"{v['rows']:,}",
            number(v["mean"]),
            interval(v["mean_interval"]),
        ]
        + [number(v[name]) for name in ("median", "p05", "tail_mean")]
        + [number(v["precision_minus_recall"], True), v["leaning"]]
        + [number(v["against_rest"], True)]
        for v in sorted(views, key=lambda v: (v["dimension"] != "all", v["change"] or 0))
    )
    show_table(headers, rows)


def show_comparison(comparison: "Comparison") -> None:
    beside = (
        {(c.dimension, c.keys): c.difference for c in comparison.f1.slices} if comparison.f1 else {}
    )
    if comparison.disagreement:
        show(comparison.disagreement)
    if comparison.against is not None:
        show(
            one_line(f"{comparison.metric} of {comparison.run_id} against {comparison.against}")
            + "\n"
        )
        headers = [
            "slice",
            "questions",
            "before",
            "now",
            "difference",
            "95% interval",
            "p",
            "wins/ties/losses",
            "could show",
            *["F1"] * bool(beside),
        ]
        rows = (
            [
                slice_name(c.dimension, c.value),
                f"{c.clusters:,}",
                number(c.before),
                number(c.after),
                number(c.difference, True),
                interval(c.interval, True),
                "–" if c.p_value is None else "<0.001" if c.p_value < 0.001 else number(c.p_value),
                f"{c.wins}/{c.ties}/{c.losses}" if c.paired else "unpaired",
                number(c.detectable_drop),
                *[number(beside.get((c.dimension, c.keys)), True)] * bool(beside),
            ]
            for c in comparison.slices
        )
        show_table(headers, rows)
        show(f"\n{PAIRING}")
        show("`could show` is the smallest drop that the slice would find four times in five.")
    for split in comparison.splits:
        total, within, mix = (number(each, True) for each in (split.total, split.within, split.mix))
        show(
            one_line(
                f"The mean of rows, not of questions, moved by {total}: {within} within each "
                f"{split.dimension}, and {mix} from their mix."
            )
        )
    if comparison.note:
        show(one_line(comparison.note))


def show_verdict(verdict: "Verdict") -> None:
    show(one_line(f"{verdict.verdict.upper()}: {verdict.reason}"))
    _show_findings(verdict)
    if verdict.comparison.against is not None:
        show(
            one_line(f"Compared with {verdict.comparison.against}. {verdict.comparison.note or ''}")
        )


def _show_findings(verdict: "Verdict") -> None:
    from bertscore_udf.report.findings import distinct_findings

    distinct = distinct_findings(verdict)
    for title, findings in (
        ("Worse", [each for each in distinct if each in verdict.regressions]),
        ("Still open", [each for each in distinct if each in verdict.still_open]),
        ("Suspect", [each for each in distinct if each in verdict.suspects]),
        ("Inconclusive", verdict.inconclusive),
    ):
        for finding in findings[:MOST_LINES]:
            show(f"  {title}: {one_line(finding)}")
            if finding.reference:
                show(f"    That reference: {one_line(finding.reference)}")
        if len(findings) > MOST_LINES:
            show(f"  and {len(findings) - MOST_LINES:,} more: --json lists them all")


def show_check(check: "Check") -> None:
    from bertscore_udf.report.findings import slice_lines

    show(one_line(f"{check.verdict.upper()}: {check.reason}"))
    _show_findings(check)
    if check.changes:
        show(one_line(f"The answers: {'; '.join(each.description for each in check.changes)}."))
    rows = (
        [
            slice_name(c.dimension, c.value),
            state,
            f"{c.clusters:,}",
            number(c.before),
            number(c.after),
            number(c.difference, True),
            interval(c.interval, True),
        ]
        for c, state in slice_lines(check)[:MOST_LINES]
    )
    headers = ["questions", "before", "now", "change", "95% interval"]
    show()
    show_table([metric_name(check.comparison.metric), "", *headers], rows, left=2)
    _show_examples(check.examples if check.regressions or check.suspects else [])
    show(check.accounting)


def show_trend(trend: "Trend") -> None:
    show(one_line(f"Mean {trend.metric} over {len(trend.nights)} runs of {trend.series}") + "\n")
    dates = [
        night.date[5:] + ("*" if night.scorer_change else "")
        for night in trend.nights[-_MOST_NIGHTS:]
    ]
    rows = (
        [
            slice_name(s.dimension, s.value),
            *map(number, s.means[-_MOST_NIGHTS:]),
            number(s.change, True),
            "SLIDING" if s.sliding else f"a step on {s.step_on}" if s.step_on else "",
        ]
        for s in sorted(trend.slices, key=lambda s: not (s.sliding or s.step_on))
    )
    f1 = (
        [
            ["F1, all rows", *map(number, s.means[-_MOST_NIGHTS:]), number(s.change, True)]
            for s in trend.f1.slices[:1]
        ]
        if trend.f1
        else []
    )
    show_table(["slice", *dates, "change", ""], [*rows, *f1])
    for night in trend.nights[-_MOST_NIGHTS:]:
        if night.is_accepted or night.verdict == "fail":
            show(one_line(f"{night.date}: {'accepted' if night.is_accepted else night.verdict}"))
    for night in trend.nights:
        if night.scorer_change:
            show(one_line(f"* The scorer changed with {night.run_id}: {night.scorer_change}."))


def show_why(why: "Why") -> None:
    from bertscore_udf.causes.result import name_of

    def show_changes(changes: Sequence[Any]) -> None:
        if changes:
            show(one_line(f"The answers: {'; '.join(each.description for each in changes)}."))

    if why.disagreement:
        show(why.disagreement)
    if not why.causes:
        show(one_line(why.summary))
        show_changes(why.changes)
    for cause in why.causes:
        show(one_line(cause.description))
        show_changes(cause.changes)
        _show_examples(cause.examples)
    for each in why.evidence:
        show(one_line(each.finding))
        _show_examples(each.examples)
    for new in why.new_values:
        name = name_of({new.column: new.value})
        show(one_line(f"New in this run: {name} ({percent(new.row_share)} of the rows)."))
    if why.change is not None:
        total, quality, mix = (number(each, True) for each in (why.change, why.quality, why.mix))
        parts = f"{quality} from the answers, {mix} from the mix of rows"
        show(one_line(f"Against {why.against}, {why.metric} changed by {total}: {parts}."))
    for note in filter(None, [why.meaning, *why.notes]):
        show(one_line(note))


def _show_examples(examples: Sequence["Example"]) -> None:
    for row in examples[:_EXAMPLES]:
        change = f"{number(row.earlier_value)} → {number(row.value)}"
        show(f"\n  {one_line(row.id, 80)}: {change}" + (f", {row.outcome}" if row.outcome else ""))
        texts = {
            "Question": row.prompt,
            "Reference": row.reference,
            "Before": row.earlier_answer,
            "Now": row.answer,
            "Reason": row.reason,
        }
        for title, text in texts.items():
            if text is not None:
                show(f"    {title + ':':11}{one_line(text, 300)}")
    show()
