"""The verdict for a page. Where a command would refuse, the morning's reader still needs one."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from bertscore_udf.config import ACCEPTED, PREVIOUS
from bertscore_udf.errors import InputError
from bertscore_udf.gate.findings import Finding
from bertscore_udf.gate.judge import FAIL, INCONCLUSIVE, PASS, Decision, decide
from bertscore_udf.metric.signature import differences, without_baselines
from bertscore_udf.record import RunRecord
from bertscore_udf.runs.judging import judge, open_findings, runs_to_compare, watched_signals
from bertscore_udf.runs.stored_run import CannotWatch, StoredRun
from bertscore_udf.stats.comparison import Comparison
from bertscore_udf.tables.verdicts import load_verdicts


class ShownVerdict(NamedTuple):
    decision: Decision
    others: list[RunRecord]  # the runs that it was compared with
    still_open: Sequence[Finding] = ()
    scorer_changes: Sequence[str] = ()


def verdict_to_show(run: StoredRun, against: str | None) -> ShownVerdict:
    stored = load_verdicts(run.tables, [run.record.run_id]).get(run.record.run_id)
    is_current = stored is not None and stored.generation == run.record.generation
    watched = json.loads(stored.rules).get("watch", ()) if stored and is_current else ()
    rules = run.rules.model_copy(
        update={"against": against or run.rules.against, "watch": (*run.rules.watch, *watched)}
    )
    try:
        found = judge(run, rules)
    except CannotWatch as error:
        found = judge(run, rules.model_copy(update={"watch": ()}))
        verdict = INCONCLUSIVE if found.decision.verdict == PASS else found.decision.verdict
        reason = f"{error} {found.decision.reason}"
        found = replace(found, decision=replace(found.decision, verdict=verdict, reason=reason))
    except InputError:
        parts = without_baselines(run.record.signature_parts)
        others = run.earlier() if rules.against == ACCEPTED else runs_to_compare(run, rules.against)
        changed = ((o, differences(parts, o.signature_parts)) for o in reversed(others))
        other, changes = next((each for each in changed if each[1]), (None, []))
        if other is None:
            raise
        note = f"The scorer has changed since {other.run_id}, so the two cannot be compared."
        views = run.views(rules.metric) if rules.floors else ()
        decision = decide(Comparison(run.record.run_id, None, rules.metric, note), rules, views)
        return ShownVerdict(decision, [], (), changes)
    return ShownVerdict(found.decision, found.others, open_findings(found.verdict))


def runs_for_why(run: StoredRun, verdict: ShownVerdict, against: str | None) -> list[RunRecord]:
    """Against the night before, a failure's second night shows nothing."""
    is_old_failure = verdict.decision.failing_since and not verdict.decision.regressions
    if is_old_failure and against is None and run.rules.against == PREVIOUS:
        with suppress(InputError):
            return runs_to_compare(run, ACCEPTED)
    return verdict.others


def verdict_of_team(team: StoredRun, whole: ShownVerdict) -> ShownVerdict:
    """Judged on its own rows. What the whole run's gate holds against the team still stands."""
    assert team.only is not None
    rules, (column, value) = team.rules, team.only

    def is_own(finding: Finding) -> bool:
        same = (
            c for c in whole.decision.comparison.slices if (c.dimension, c.value) == finding.key[:2]
        )
        keys = next((each.keys for each in same), (finding.value,))
        return (column, value) in zip(finding.dimension.split(","), keys, strict=False)

    comparison = team.compare(whole.others, rules.metric)
    if not whole.others:
        comparison = replace(comparison, note=whole.decision.comparison.note)
    watched = watched_signals(team, rules.watch, whole.others, is_strict=False)
    decision = decide(comparison, rules.model_copy(update={"floors": ()}), watched=watched)
    held = [each for each in whole.decision.regressions if is_own(each)]
    still_open = [each for each in whole.still_open if is_own(each)]
    if held and decision.verdict != FAIL:
        decision = replace(decision, verdict=FAIL, reason=f"For {held[0]}.", regressions=held)
    elif len(watched) < len(set(rules.watch)) and decision.verdict == PASS:
        reason = f"A watched signal has no values to compare. {decision.reason}"
        decision = replace(decision, verdict=INCONCLUSIVE, reason=reason)
    if still_open or decision.verdict == FAIL:
        decision = replace(decision, failing_since=whole.decision.failing_since)
    return whole._replace(decision=decision, still_open=still_open)
