"""When a verdict is worth an alert, and what that says."""

from collections.abc import Sequence

from bertscore_udf.config import GateRules
from bertscore_udf.gate.verdict import FAIL
from bertscore_udf.record import now
from bertscore_udf.runs import alerts
from bertscore_udf.runs.series import Series, changing
from bertscore_udf.runs.stored_run import StoredRun
from bertscore_udf.runs.verdict_rows import incidents

FAILURE, RECOVERY = "failure", "recovery"
_MOST_FINDINGS = 10


def notify(run: StoredRun, rules: GateRules, urls: Sequence[str], report: object) -> None:
    """Goes by the state after the series' last night, so a backfill is no recovery."""
    series, verdict = changing(run, lambda series: (series, series.judge(run, rules)))
    run_id, is_failure = run.record.run_id, verdict.verdict == FAIL
    failing, told = incidents(series.history.state().failures), _told(series)
    if is_failure and not verdict.failing_since:  # too small, or against one run: nothing is open
        failing = [*failing, f"the run {run.record.edition}"]
    is_recovery = rules.is_of_the_series and not failing and any(" since " in t for t in told)
    if not (set(failing) - set(told) if is_failure else is_recovery):
        return
    lines = [f"Verdict: {verdict.verdict}. {verdict.reason}"]
    lines += [f"- {each}" for each in verdict.regressions[:_MOST_FINDINGS]]
    lines += [] if is_failure else [f"- Over: {each}" for each in told[:_MOST_FINDINGS]]
    title = f"BERTScore: {'fail' if is_failure else 'recovered'} for {run_id}"
    place = (
        f"Report: {report}"
        if report
        else alerts.as_text(f"For a report: bertscore report {run_id}")
    )
    is_sent = alerts.send(urls, title, [*map(alerts.as_text, lines), place], is_failure)
    if is_sent and rules.is_of_the_series:
        kind = FAILURE if is_failure else RECOVERY
        changing(run, lambda series: _note(series, run_id, kind, failing))


def forget_accepted(series: Series, run_id: str) -> None:
    """A failure that a person has accepted has no recovery to tell of."""
    if _told(series) and not series.history.state().failures:
        _note(series, run_id, series.rows[run_id].notified, [])


def _told(series: Series) -> list[str]:
    sent = ((row.notified_at, row.notified_of) for row in series.rows.values() if row.notified_at)
    return max(sent, default=(None, []))[1]


def _note(series: Series, run_id: str, kind: str | None, failing: list[str]) -> None:
    row = series.rows[run_id]
    series.rows[run_id] = row.changed(notified=kind, notified_of=failing, notified_at=now())
