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
_EVERY_URL = "*"
_ACCEPTED = "accepted by a person"


def notify(run: StoredRun, rules: GateRules, urls: Sequence[str], report: object) -> None:
    """Goes by the state after the series' last night, so a backfill is no recovery."""
    series, verdict = changing(run, lambda series: (series, series.judge(run, rules)))
    run_id, is_failure = run.record.run_id, verdict.verdict == FAIL
    failing = incidents(series.history.state().failures)
    if is_failure and not verdict.failing_since:  # too small, or against one run: nothing is open
        failing = [*failing, f"the run {run.record.edition}"]
    incident = alerts.digest(run.tables.home, series.name if rules.is_of_the_series else run_id)
    title = f"BERTScore: {'fail' if is_failure else 'recovered'} for {run_id}"
    place = (
        f"Report: {report}"
        if report
        else alerts.as_text(f"For a report: bertscore report {run_id}")
    )
    told_before, news = _told(series), dict[str, list[str]]()

    def alert_for(url: str) -> alerts.Alert | None:
        key = alerts.digest(url)
        told = news[key] = told_before.get(key, told_before.get(_EVERY_URL, []))
        is_recovery = rules.is_of_the_series and told and not failing
        if not (set(failing) - set(told) if is_failure else is_recovery):
            return None
        lines = [f"Verdict: {verdict.verdict}. {verdict.reason}"]
        lines += [f"- {each}" for each in verdict.regressions[:_MOST_FINDINGS]]
        lines += [] if is_failure else [f"- Over: {each}" for each in told[:_MOST_FINDINGS]]
        # An acceptance or a small night has no recovery to tell of, but its incident must close.
        is_quiet = not (is_failure or any(" since " in each for each in told))
        lines = [*map(alerts.as_text, lines), place]
        return alerts.Alert(title, lines, is_failure, incident, is_for_pagers=is_quiet)

    if (sent := alerts.send(urls, alert_for)) and rules.is_of_the_series:
        news |= {alerts.digest(url): failing for url in sent}
        kind = FAILURE if is_failure else RECOVERY
        changing(
            run, lambda series: _note(series, run_id, news, notified=kind, notified_of=failing)
        )


def forget_accepted(series: Series, run_id: str) -> None:
    told = [url for url, failing in _told(series).items() if failing]
    if told and not series.history.state().failures:
        _note(series, run_id, {url: [_ACCEPTED] for url in told}, notified_of=[])


def _told(series: Series) -> dict[str, list[str]]:
    """The failures that each URL was last told of. Format 2 told all URLs alike."""
    sent = (row for row in series.rows.values() if row.notified_at)
    last = max(sent, key=lambda row: row.notified_at or row.created_at, default=None)
    return (last.told or {_EVERY_URL: last.notified_of}) if last else {}


def _note(series: Series, run_id: str, news: dict[str, list[str]], **columns: object) -> None:
    told = {url: own for url, own in _told(series).items() if url != _EVERY_URL} | news
    series.rows[run_id] = series.rows[run_id].changed(**columns, told=told, notified_at=now())
