"""The verdict for a page. Where a command would refuse, the morning's reader still needs one."""

import json
from contextlib import suppress
from dataclasses import replace

from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.errors import NotComparable
from bertscore_udf.gate.findings import Finding
from bertscore_udf.gate.night import OtherSide
from bertscore_udf.gate.stored_series import Series
from bertscore_udf.gate.verdict import FAIL, INCONCLUSIVE, PASS, Verdict
from bertscore_udf.stats.comparison import Comparison
from bertscore_udf.store.schemas import PAIRS

_SHOWN_CHARACTERS = 200


def verdict_to_show(run: StoredRun, against: str | None) -> Verdict:
    """Stores nothing."""
    series = Series(run.tables, run.record.series)
    row = series.row(run.record)
    watch = (*run.rules.watch, *(json.loads(row.rules).get("watch", ()) if row else ()))
    rules = run.rules.model_copy(update={"against": against or run.rules.against, "watch": watch})
    try:
        return with_references(run, series.judge(run, rules))
    except NotComparable as error:
        reason = str(error)
    with suppress(NotComparable):  # it may be only a watched signal
        found = series.judge(run, rules.model_copy(update={"watch": ()}))
        verdict = INCONCLUSIVE if found.verdict == PASS else found.verdict
        return replace(found, verdict=verdict, reason=f"{reason} {found.reason}")
    still_open = list(series.history.state(run.record.run_id).failures)
    since = still_open[0].since if still_open else None
    comparison = Comparison(run.record.run_id, None, run.metric, reason)
    verdict = FAIL if still_open else INCONCLUSIVE
    return Verdict(verdict, reason, comparison, still_open=still_open, failing_since=since)


def verdict_of_team(team: StoredRun, whole: Verdict) -> Verdict:
    """Judged on its own rows. What the whole run's gate holds against the team still stands."""
    watch = [name for name in team.rules.watch if team.can_watch(whole.earlier, name)]
    rules = team.rules.model_copy(update={"floors": (), "watch": watch})
    other = OtherSide(team.sums, whole.earlier)
    found = other.findings(rules)
    held, still_open = (
        [each for each in findings if team.only in each.slice.parts]
        for findings in (whole.regressions, whole.still_open)
    )
    own = [replace(each, since=whole.failing_since) for each in found.regressions]
    verdict = other.verdict(rules, found._replace(regressions=own or held), still_open)
    if verdict.verdict == PASS and len(watch) < len(team.rules.watch):
        reason = f"A watched signal has no values to compare. {verdict.reason}"
        return replace(verdict, verdict=INCONCLUSIVE, reason=reason)
    return verdict


def with_references(run: StoredRun, verdict: Verdict) -> Verdict:
    """For a finding about one question."""

    def with_text(finding: Finding) -> Finding:
        if not (finding.question and run.record.text_kept):
            return finding
        rows = run.runs.rows(PAIRS, run.record, ["question", "references"])
        first = rows.where(question=[finding.question]).first(1)["references"]
        texts = (" | ".join(filter(None, cell))[:_SHOWN_CHARACTERS] for cell in first)
        return replace(finding, reference=next(texts, None))

    regressions, suspects = ([*map(with_text, f)] for f in (verdict.regressions, verdict.suspects))
    return replace(verdict, regressions=regressions, suspects=suspects)
