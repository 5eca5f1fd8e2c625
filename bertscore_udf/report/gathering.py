"""Gathers what the report shows: sums for each slice, and a bounded sample of rows."""

from collections.abc import Sequence
from contextlib import ExitStack, suppress
from functools import reduce
from typing import Any

from pyspark.sql import functions as F

from bertscore_udf.analysis import selection
from bertscore_udf.analysis.measures import MEASURED
from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.analysis.systems import rank_systems, system_column
from bertscore_udf.causes.why import find_why
from bertscore_udf.config import OVERALL
from bertscore_udf.errors import NotComparable
from bertscore_udf.gate.series import AcceptedNight
from bertscore_udf.gate.shown_verdict import verdict_of_team, verdict_to_show
from bertscore_udf.gate.stored_series import Series
from bertscore_udf.labels.estimate import ShareEstimate
from bertscore_udf.labels.estimating import estimate_of
from bertscore_udf.labels.stored_labels import labels_of, share_changes
from bertscore_udf.report.content import ROWS_TO_READ, TEXT_CHARACTERS, Content
from bertscore_udf.stats.slices import Slice
from bertscore_udf.store.schemas import PAIRS, SCORES, SLICES

_TREND_RUNS = 30
_HELD_RUNS, _HELD_ROWS = 6, 100_000


def gather(run: StoredRun, against: str | None, text: bool, only: str | None = None) -> Content:
    earlier = run.earlier()
    recent = [run.record, *earlier[-_HELD_RUNS:]]
    with ExitStack() as stack:
        if sum(each.stored_rows for each in recent) <= _HELD_ROWS:
            for table in (SCORES, PAIRS) if text and run.record.text_kept else (SCORES,):
                stack.enter_context(run.runs.holding(table, recent))
        stack.enter_context(run.runs.holding(SLICES, [run.record, *earlier[-_TREND_RUNS:]]))
        return _gather(run, against, text, only)


def _gather(run: StoredRun, against: str | None, text: bool, only: str | None) -> Content:
    team, verdict = run.narrowed(only), verdict_to_show(run, against)
    whole_verdict = verdict.verdict
    if team.only:
        run, verdict = team, verdict_of_team(team, verdict)
    record, rules, metric = run.record, run.rules, verdict.comparison.metric.removeprefix("plain_")
    other = run.known[verdict.earlier[-1].night.run_id] if verdict.earlier else None
    stored = run.read(SLICES).withColumns(
        {
            name: F.when(F.col("dimension") == OVERALL, F.col(name))
            for name in ("f1_histogram", "plain_f1_histogram")
        }
    )
    before = run.read(SLICES, other).where(F.col("dimension") == OVERALL).collect() if other else []
    rows = _rows_to_read(run, verdict.earlier[-1:], metric, text and record.text_kept)
    if (flagged := len(rows["flagged"])) == ROWS_TO_READ["flagged"]:
        flagged = run.read(SCORES).where(selection.is_flagged()).count()
    ranked = [each for each in record.slice_columns if each not in record.language_columns]
    column = system_column(run.views(metric), ranked)
    return Content(
        record=record,
        metric=metric,
        verdict=verdict,
        why=find_why(run, verdict, None, text),
        only=run.only and str(run.only),
        whole_verdict=whole_verdict,
        views=run.views(metric),
        stored={
            Slice(row["dimension"], tuple(row["keys"])): row.asDict() for row in stored.collect()
        },
        before=before[0].asDict() if before else None,
        trend=run.trend(metric, _TREND_RUNS, rules.min_effect),
        output=run.tables.home,
        ranking=rank_systems(run.measured(record.measure(metric)), column) if column else None,
        flagged_rows=flagged,
        rows=rows,
        earlier=other,
        has_text=text and record.text_kept,
        shares=_shares(run, against),
    )


def _shares(run: StoredRun, against: str | None) -> ShareEstimate | None:
    if (labels := labels_of(run)) is None:
        return None
    changes = share_changes(run, Series(run.tables, run.record.series).labelled_side(run, against))
    return estimate_of(run, labels, next((c for c in changes if c.source == labels.source), None))


def _rows_to_read(
    run: StoredRun, earlier: Sequence[AcceptedNight], metric: str, text: bool
) -> dict[str, list[dict[str, Any]]]:
    scores = run.measured(run.record.measure(metric))
    kinds = {"worst": selection.ranked(scores, "worst", MEASURED)}
    with suppress(NotComparable):
        if earlier:
            current, before = run.on_one_scale(earlier, metric).nights
            kinds["regressed"] = selection.ranked(current, "regressed", MEASURED, before)
    kinds["flagged"] = selection.ranked(scores, "flagged", MEASURED)
    # An empty answer is counted under health. There is nothing in it to read.
    firsts = [
        selection.top(rows.where(F.col("status") == "ok"), ROWS_TO_READ[kind]).withColumn(
            "kind", F.lit(kind)
        )
        for kind, rows in kinds.items()
    ]
    found = sorted(
        reduce(lambda a, b: a.unionByName(b), firsts).collect(),
        key=lambda row: (row["rank"], row["id"]),
    )
    chosen = {kind: [row.asDict() for row in found if row["kind"] == kind] for kind in kinds}
    ids = [row["id"] for rows in chosen.values() for row in rows]
    texts = selection.texts_of(run.read(PAIRS), ids, TEXT_CHARACTERS) if text and ids else {}
    no_texts: dict[str, Any] = {"checks": {}, "reason": None}
    return {
        kind: [row | texts.get((run.record.run_id, row["id"]), no_texts) for row in rows]
        for kind, rows in chosen.items()
    }
