"""When a verdict is worth an alert, and what that says."""

from collections.abc import Sequence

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
_ERRORS = "errors of "  # before a URL's digest in `told`: the incidents of errors that it knows
_Told = dict[str, list[str]]


def notify(run: StoredRun, rules: GateRules, urls: Sequence[str], report: object) -> None:
    """Goes by the state after the series' last night, so a backfill is no recovery."""
    series, verdict = changing(run, lambda series: (series, series.judge(run, rules)))
    run_id, is_failure = run.record.run_id, verdict.verdict == FAIL
    if left := _close_errors(urls, _told(series), run_id):
        changing(run, lambda series: _note(series, [*series.rows][-1], left))
    failing = incidents(series.history.state().failures)
    if is_failure and not verdict.failing_since:  # too small, or against one run: nothing is open
        failing = [*failing, f"the run {run.record.version}"]
    incident = sending.digest(run.tables.home, series.name if rules.is_of_the_series else run_id)
    title = f"BERTScore: {'fail' if is_failure else 'recovered'} for {run_id}"
    place = (
        f"Report: {report}"
        if report
        else sending.as_text(f"For a report: bertscore report {run_id}")
    )
    told_before, news = _told(series), _Told()

    def alert_for(url: str) -> sending.Alert | None:
        key = sending.digest(url)
        told = news[key] = told_before.get(key, told_before.get(_EVERY_URL, []))
        is_recovery = rules.is_of_the_series and told and not failing
        if not (set(failing) - set(told) if is_failure else is_recovery):
            return None
        lines = [f"Verdict: {verdict.verdict}. {verdict.reason}"]
        lines += [f"- {each}" for each in verdict.regressions[:_MOST_FINDINGS]]
        lines += [] if is_failure else [f"- Over: {each}" for each in told[:_MOST_FINDINGS]]
        # An acceptance or a small night has no recovery to tell of, but its incident must close.
        is_quiet = not (is_failure or any(" since " in each for each in told))
        lines = [*map(sending.as_text, lines), place]
        return sending.Alert(title, lines, is_failure, incident, is_for_pagers=is_quiet)

    if (sent := sending.send(urls, alert_for)) and rules.is_of_the_series:
        news |= {sending.digest(url): failing for url in sent} | {_EVERY_URL: []}
        kind = FAILURE if is_failure else RECOVERY
        changing(
            run, lambda series: _note(series, run_id, news, notified=kind, notified_of=failing)
        )


def note_error(series: Series, urls: Sequence[str], incident: str) -> None:
    """Beside the series' last verdict, so one that has none yet remembers nothing."""
    told = _told(series)
    keys = (_ERRORS + sending.digest(url) for url in urls)
    news = {key: sorted({*told.get(key, []), incident}) for key in keys}
    if series.rows:
        _note(series, [*series.rows][-1], news)
        series.save()


def _close_errors(urls: Sequence[str], told: _Told, run_id: str) -> _Told:
    """Returns what is left open for each URL that had an incident closed."""
    left, lines = _Told(), ["The series has a verdict again.", sending.as_text(f"Run: {run_id}")]
    errors = {each for key, own in told.items() if key.startswith(_ERRORS) for each in own}
    for incident in sorted(errors):
        alert = sending.Alert(f"BERTScore: a verdict for {run_id}", lines, False, incident, True)

        def if_told(url: str, alert: sending.Alert = alert) -> sending.Alert | None:
            return alert if alert.incident in told.get(_ERRORS + sending.digest(url), []) else None

        for key in (_ERRORS + sending.digest(url) for url in sending.send(urls, if_told)):
            left[key] = [each for each in (told | left)[key] if each != incident]
    return left


def forget_accepted(series: Series, run_id: str) -> None:
    told = [url for url, own in _told(series).items() if own and not url.startswith(_ERRORS)]
    if told and not series.history.state().failures:
        _note(series, run_id, {url: [_ACCEPTED] for url in told}, notified_of=[])


def _told(series: Series) -> _Told:
    """The failures that each URL was last told of. Format 2 told all URLs alike."""
    sent = (row for row in series.rows.values() if row.notified_at)
    last = max(sent, key=lambda row: row.notified_at or row.created_at, default=None)
    return (last.told or {_EVERY_URL: last.notified_of}) if last else {}


def _note(series: Series, run_id: str, news: _Told, **columns: object) -> None:
    told = _told(series) | news
    series.rows[run_id] = series.rows[run_id].changed(**columns, told=told, notified_at=now())
