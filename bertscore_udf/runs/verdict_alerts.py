"""When a verdict is worth an alert, and what that says."""

from collections.abc import Sequence

from bertscore_udf.gate.judge import FAIL
from bertscore_udf.runs import alerts
from bertscore_udf.runs.judging import Judgement, open_findings
from bertscore_udf.tables.verdicts import Verdict

FAILURE, RECOVERY = "failure", "recovery"
_MOST_FINDINGS = 10


def notify(judgement: Judgement, urls: Sequence[str], report: object) -> Verdict:
    """Returns the verdict with what is known to have been sent."""
    decision, verdict, before = judgement.decision, judgement.verdict, judgement.before
    was_open = before is not None and before.failing_since is not None
    if decision.verdict == FAIL or verdict.failing_since:
        known = {each.key[:2] for each in open_findings(before)}
        is_old_news = was_open and {each.key[:2] for each in decision.regressions} <= known
        if before and before.notified == FAILURE and is_old_news:
            return verdict.changed(notified=FAILURE)
        kind, title = FAILURE, "fail"
    elif (was_open or verdict.notified == FAILURE) and not verdict.accepted_at:
        kind, title = RECOVERY, "recovered"
    else:
        return verdict
    if verdict.notified == kind:
        return verdict
    lines = [f"Verdict: {decision.verdict}. {decision.reason}"]
    lines += [f"- {each}" for each in decision.regressions[:_MOST_FINDINGS]]
    if since := verdict.failing_since or (before and before.failing_since):
        lines.append(f"{'Failing' if kind == FAILURE else 'It had been failing'} since {since}.")
    lines.append(
        f"Report: {report}" if report else f"For a report: bertscore report {verdict.run_id}"
    )
    is_sent = alerts.send(urls, f"BERTScore: {title} for {verdict.run_id}", lines, kind == FAILURE)
    return verdict.changed(notified=kind) if is_sent else verdict
