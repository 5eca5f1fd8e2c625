"""When a verdict is worth an alert, and what that says."""

from collections.abc import Sequence
from itertools import chain

from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.config import GateRules
from bertscore_udf.gate.stored_series import Series, changing
from bertscore_udf.gate.verdict import FAIL
from bertscore_udf.gate.verdict_rows import incidents
from bertscore_udf.report.alerts import sending
from bertscore_udf.store.record import now

FAILURE, RECOVERY = "failure", "recovery"
_MOST_FINDINGS = 10
_EVERY_URL = "*"
_ACCEPTED = "accepted by a person"
_ERRORS = "errors of "  # in the column `told`, this prefix marks a URL's open error incidents
_Notified = dict[str, list[str]]


def notify(run: StoredRun, rules: GateRules, urls: Sequence[str], report: object) -> None:
    """Goes by the state after the series' last night, so a backfill is no recovery."""
    series, verdict = changing(run, lambda series: (series, series.gate(run, rules)))
    run_id, is_failure = run.record.run_id, verdict.verdict == FAIL
    if left := _close_errors(urls, _notified_by_url(series), run_id):
        changing(run, lambda series: _note(series, [*series.rows][-1], left))
    failing = incidents(series.history.state().failures)
    if is_failure and not verdict.failing_since:  # too small, or against one run: nothing is open
        failing = [*failing, f"the run {run.record.version}"]
    incident = sending.digest(run.tables.home, series.name if rules.is_of_the_series else run_id)
    title = f"BERTScore: {'fail' if is_failure else 'recovered'} for {run_id}"
    hint = sending.as_text(f"For a report: bertscore report {run_id}")
    place = f"Report: {report}" if report else hint
    notified_before, news = _notified_by_url(series), _Notified()

    def alert_for(url: str) -> sending.Alert | None:
        key = sending.digest(url)
        news[key] = notified_before.get(key, notified_before.get(_EVERY_URL, []))
        notified_failures = news[key]
        is_recovery = rules.is_of_the_series and notified_failures and not failing
        if not (set(failing) - set(notified_failures) if is_failure else is_recovery):
            return None
        lines = [f"Verdict: {verdict.verdict}. {verdict.reason}"]
        lines += [f"- {finding}" for finding in verdict.regressions[:_MOST_FINDINGS]]
        if not is_failure:
            lines += [f"- Over: {failure}" for failure in notified_failures[:_MOST_FINDINGS]]
        # An acceptance or a small night has no recovery to tell of, but its incident must close.
        is_quiet = not (is_failure or any(" since " in failure for failure in notified_failures))
        lines = [*map(sending.as_text, lines), place]
        return sending.Alert(title, lines, is_failure, incident, is_for_pagers=is_quiet)

    if (sent := sending.send(urls, alert_for)) and rules.is_of_the_series:
        news |= {sending.digest(url): failing for url in sent} | {_EVERY_URL: []}
        kind = FAILURE if is_failure else RECOVERY
        changing(
            run, lambda series: _note(series, run_id, news, notified=kind, notified_of=failing)
        )


def note_error(series: Series, urls: Sequence[str], incident: str) -> None:
    """Records the incident in the series' last verdict. Without a verdict, nothing is recorded."""
    notified_by_url = _notified_by_url(series)
    keys = (_ERRORS + sending.digest(url) for url in urls)
    news = {key: sorted({*notified_by_url.get(key, []), incident}) for key in keys}
    if series.rows:
        _note(series, [*series.rows][-1], news)
        series.save()


def _close_errors(urls: Sequence[str], notified_by_url: _Notified, run_id: str) -> _Notified:
    """Returns what is left open for each URL that had an incident closed."""
    lines = ["The series has a verdict again.", sending.as_text(f"Run: {run_id}")]
    errors = {key: known for key, known in notified_by_url.items() if key.startswith(_ERRORS)}
    left = _Notified()
    for incident in sorted(set(chain(*errors.values()))):
        alert = sending.Alert(f"BERTScore: a verdict for {run_id}", lines, False, incident, True)

        def if_notified(url: str, alert: sending.Alert = alert) -> sending.Alert | None:
            return (
                alert if alert.incident in errors.get(_ERRORS + sending.digest(url), []) else None
            )

        for key in (_ERRORS + sending.digest(url) for url in sending.send(urls, if_notified)):
            left[key] = [known for known in (notified_by_url | left)[key] if known != incident]
    return left


def forget_accepted(series: Series, run_id: str) -> None:
    notified_urls = [
        url
        for url, failures in _notified_by_url(series).items()
        if failures and not url.startswith(_ERRORS)
    ]
    if notified_urls and not series.history.state().failures:
        _note(series, run_id, {url: [_ACCEPTED] for url in notified_urls}, notified_of=[])


def _notified_by_url(series: Series) -> _Notified:
    """The failures that each URL was last notified of. Format 2 has one list for all."""
    sent = (row for row in series.rows.values() if row.notified_at)
    last = max(sent, key=lambda row: row.notified_at or row.created_at, default=None)
    return (last.told or {_EVERY_URL: last.notified_of}) if last else {}


def _note(series: Series, run_id: str, news: _Notified, **columns: object) -> None:
    told = _notified_by_url(series) | news
    series.rows[run_id] = series.rows[run_id].changed(**columns, told=told, notified_at=now())
