"""`why`: feeds a run and its verdict to the search for causes, and adds the evidence."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import and_

import numpy as np
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from bertscore_udf.analysis.measures import MEASURED
from bertscore_udf.analysis.only import is_of
from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.causes import wording
from bertscore_udf.causes.diagnosis import Diagnosis, diagnose
from bertscore_udf.causes.evidence import Group, read_groups
from bertscore_udf.causes.meaning import meaning_of_drop
from bertscore_udf.causes.result import Cause, FindingEvidence, Where, Why
from bertscore_udf.causes.sample import MOST_ROWS, sample_rows
from bertscore_udf.config import CORRECT, PLAIN_CORRECT
from bertscore_udf.gate.findings import Finding
from bertscore_udf.gate.regressions import F1_ALONE
from bertscore_udf.gate.verdict import Verdict
from bertscore_udf.metric.statuses import UNMATCHED, UNSCORED
from bertscore_udf.signals.base import Measure
from bertscore_udf.stats.slices import Slice
from bertscore_udf.store.record import RunRecord

_UNSCORED = Measure("unscored rows", "flag", lower_is_better=True)
_MOST_FINDINGS = 3
_OF_NO_ROWS = ("volume", "renamed", UNMATCHED, "missing")
_COVERED = 0.5  # of a finding's rows, or of a cause's, that lie in the other


def find_why(run: StoredRun, verdict: Verdict, metric: str | None, text: bool) -> Why:
    """Without a metric, it explains what the verdict's first finding is about."""
    record = run.record
    failures = [*verdict.regressions, *(f for f in verdict.still_open if not f.unchecked)]
    findings = [*failures, *verdict.suspects]
    name = metric or (findings and (findings[0].signal or findings[0].metric)) or _compared(verdict)
    record.measure(name)
    if not verdict.earlier:
        return Why(record.run_id, None, name, verdict.comparison.note or "There is no earlier run.")
    measure, (_, *others), frames, *_ = run.on_one_scale(verdict.earlier, name)
    measure, frames = _oriented(measure, frames, None if metric else next(iter(findings), None))
    columns = list(dict.fromkeys([*record.slice_columns, *run.config.kept_columns]))
    sizes = [each.stored_rows for each in (record, *others)]
    slices = [dict(finding.slice.parts) for finding in findings]
    rows = sample_rows(frames, sizes, columns, run.config.timezone, _focus(findings, verdict))
    least = run.rules.min_rate_effect if measure.kind == "flag" else run.rules.min_effect
    if measure.kind == "number" and measure.name not in (CORRECT, PLAIN_CORRECT):
        least *= 5 * float(np.nan_to_num(rows["x"].std()))
    before = [name for each in others for name in (*each.slice_columns, *each.config.kept_columns)]
    failed = [
        where
        for finding, where in zip(failures, slices, strict=False)
        if finding.signal in (None, name)
    ]
    against = ", ".join(each.run_id for each in others)
    if (found := diagnose(rows, before, least, failed)) is None:
        return Why(
            record.run_id, against, measure.name, f"One side has no value of {measure.name}."
        )

    sign = -1 if measure.lower_is_better else 1
    of_causes = [found.inside(cause.where) for cause in found.causes]
    uncovered = _uncovered(found, findings, slices, of_causes)
    masks = [
        *of_causes,
        *(mask for _, mask in uncovered),
        *([] if of_causes else [found.inside({})]),
    ]
    groups = read_groups(run, others, found.rows, masks, sign, text)
    causes = [
        _finished(cause, group, measure) for cause, group in zip(found.causes, groups, strict=False)
    ]
    evidence = [
        FindingEvidence(str(finding), group.examples)
        for (finding, _), group in zip(uncovered, groups[len(causes) :], strict=False)
        if group.examples
    ]
    summary = (
        causes[0].description if causes else wording.without_a_cause(found, least, bool(findings))
    )
    is_of_quality = (causes and causes[0].kind == "quality") or (uncovered and not causes)
    return Why(
        record.run_id,
        against,
        measure.name,
        summary,
        sign * found.change,
        sign * found.quality,
        sign * (found.change - found.quality),
        causes,
        found.new_values,
        [] if causes else groups[-1].changes,
        evidence,
        meaning_of_drop(run, measure, groups[0]) if is_of_quality else None,
        found.groups_searched,
        [*found.notes, *_notes(record, sizes, text)],
        None if metric else verdict.comparison.disagreement,
        [
            where
            for at, where in enumerate(slices)
            if where not in slices[:at] and causes and causes[0].kind == "quality"
            if all((f.signal or f.metric) == name for f in findings if dict(f.slice.parts) == where)
            and found.fell_through(where, causes[0])
        ],
    )


def _compared(verdict: Verdict) -> str:
    is_f1_alone = not verdict.regressions and [f.test for f in verdict.suspects[:1]] == [F1_ALONE]
    return "f1" if is_f1_alone else verdict.comparison.metric.removeprefix("plain_")


def _oriented(
    measure: Measure, frames: Sequence[DataFrame], first: Finding | None
) -> tuple[Measure, list[DataFrame]]:
    """So that higher is better."""
    value = F.col(MEASURED)
    if first and first.test in ("unscored", *UNSCORED):
        status = F.col("status")
        measure, value = (
            _UNSCORED,
            F.when(status != UNMATCHED, status.isin(*UNSCORED).cast("double")),
        )
    value = -value if measure.lower_is_better else value
    return measure, [frame.withColumn(MEASURED, value) for frame in frames]


def _focus(findings: Sequence[Finding], verdict: Verdict) -> tuple[Column, int] | None:
    rows = {Slice(c.dimension, c.keys): c.current.rows for c in verdict.comparison.slices}
    if not (where := next((f.slice for f in findings if f.slice.parts), None)):
        return None
    return reduce(and_, map(is_of, where.parts)), rows.get(where, 0)


def _uncovered(
    found: Diagnosis,
    findings: Sequence[Finding],
    slices: Sequence[Where],
    covered: list[np.ndarray],
) -> list[tuple[Finding, np.ndarray]]:
    """The findings whose rows no cause, and no finding before them, has shown."""
    tonight, chosen = (found.rows["night"] == 0).to_numpy(), list[tuple[Finding, np.ndarray]]()
    for finding, where in zip(findings, slices, strict=True):
        if len(chosen) == _MOST_FINDINGS or finding.test in _OF_NO_ROWS:
            continue
        mask = found.inside(where)
        if finding.question:
            mask &= (found.rows["cluster"] == finding.question).to_numpy()
        own = mask & tonight
        if not any(
            (own & other).sum() >= _COVERED * min(own.sum(), (other & tonight).sum())
            for other in (*covered, *(each for _, each in chosen))
        ):
            chosen.append((finding, mask))
    return chosen


def _finished(cause: Cause, group: Group, measure: Measure) -> Cause:
    if cause.kind == "quality":
        sign = -1 if measure.lower_is_better else 1
        cause = replace(
            cause,
            before=sign * cause.before + 0.0,
            after=sign * cause.after + 0.0,
            changes=group.changes,
            examples=group.examples,
        )
    return replace(cause, description=wording.describe(cause, measure))


def _notes(record: RunRecord, sizes: Sequence[int], text: bool) -> list[str]:
    notes = {
        "The run's texts were not kept, so there are no examples: only their ids.": text
        and not record.text_kept,
        f"The search looked at a sample of about {2 * MOST_ROWS:,} rows.": sum(sizes)
        > 2 * MOST_ROWS,
        "Only slices were searched. --keep-column adds columns such as the model's name.": (
            not record.config.kept_columns
        ),
    }
    return [note for note, applies in notes.items() if applies]
