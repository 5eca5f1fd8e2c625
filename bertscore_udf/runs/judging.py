"""Gates a run with the memory of its series, and stores the verdict."""

import json
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import asdict, dataclass, replace

from pyspark.sql import functions as F

from bertscore_udf.config import ACCEPTED, PREVIOUS, GateRules
from bertscore_udf.errors import InputError, cause_of, warn
from bertscore_udf.gate.findings import Finding
from bertscore_udf.gate.judge import FAIL, PASS, Decision, decide
from bertscore_udf.gate.series import Standing, standing_after, yardsticks
from bertscore_udf.gate.watch import Watched
from bertscore_udf.record import RunRecord, now
from bertscore_udf.runs.stored_run import StoredRun, comparable
from bertscore_udf.tables.schemas import PAIRS
from bertscore_udf.tables.verdicts import Verdict, load_verdicts, save_verdict

_CATCH_UP_NIGHTS = 5  # that were never gated, and are judged before tonight
_OPEN = "open"
_SHOWN_CHARACTERS = 200


@dataclass(frozen=True)
class Judgement:
    decision: Decision
    others: list[RunRecord]  # the runs that it was compared with
    unsaved: list[Verdict]  # of earlier nights that had none
    verdict: Verdict
    before: Verdict | None  # of the night before
    is_new: bool  # or the table holds this very verdict already


def judge(run: StoredRun, rules: GateRules) -> Judgement:
    """Writes nothing."""
    earlier = run.earlier()
    stored = load_verdicts(run.tables, [each.run_id for each in (*earlier, run.record)])
    history: list[tuple[RunRecord, Verdict]] = []
    unsaved = []
    for at, record in enumerate(earlier):
        verdict = stored.get(record.run_id)
        if verdict is None or verdict.generation != record.generation:
            if verdict is None and at < len(earlier) - _CATCH_UP_NIGHTS:
                continue
            verdict = _catch_up(StoredRun(run.tables, record, rules), rules, history, verdict)
            unsaved.append(verdict)
        history.append((record, verdict))
    decision, others, verdict = _judge_night(run, rules, history, stored.get(run.record.run_id))
    before, is_new = (
        history[-1][1] if history else None,
        _gist(verdict) != _gist(stored.get(verdict.run_id)),
    )
    return Judgement(_with_question_texts(run, decision), others, unsaved, verdict, before, is_new)


def runs_to_compare(run: StoredRun, against: str) -> list[RunRecord]:
    if against == ACCEPTED:
        run = StoredRun(run.tables, run.record, run.rules) if run.only else run
        return judge(run, run.rules.model_copy(update={"against": ACCEPTED})).others
    return [other] if (other := run.other(against)) else []


def _gist(verdict: Verdict | None) -> object:
    return verdict and (
        verdict.model_dump(exclude={"findings", "created_at"}),
        len(verdict.findings),
    )


def store(run: StoredRun, verdicts: Sequence[Verdict]) -> None:
    """A reader who may not write still gets the verdict."""
    try:
        for verdict in verdicts:
            save_verdict(run.tables, verdict)
    except Exception as error:  # each file system refuses in its own way
        warn(f"The verdict was not stored, so it will be judged again: {cause_of(error)}")


def accept(run: StoredRun) -> None:
    stored = load_verdicts(run.tables, [run.record.run_id]).get(run.record.run_id)
    if stored is None or stored.generation != run.record.generation:
        stored = _blank(run.record, PASS, "A person accepted this run.")
    save_verdict(run.tables, _accepted(stored.changed(accepted_at=now())))


def open_findings(verdict: Verdict | None) -> list[Finding]:
    found = (each for each in (verdict.findings if verdict else ()) if each["level"] == _OPEN)
    blank = Finding("", None, "", "")
    return [replace(blank, **{k: v for k, v in each.items() if k != "level"}) for each in found]


def _judge_night(
    run: StoredRun,
    rules: GateRules,
    history: Sequence[tuple[RunRecord, Verdict]],
    stored: Verdict | None,
    is_tonight: bool = True,
) -> tuple[Decision, list[RunRecord], Verdict]:
    record, standings = run.record, [_standing(verdict) for _, verdict in history]
    before = standings[-1] if standings else None
    views = run.views(rules.metric) if rules.floors else ()

    def against_accepted(is_strict: bool) -> tuple[Decision, list[RunRecord]]:
        recent, oldest = ([history[at][0] for at in places] for places in yardsticks(standings))
        recent = comparable(record, recent, rules.metric) or recent  # to say what differs
        comparison = run.compare(recent, rules.metric)
        if history and not recent:
            comparison = replace(
                comparison,
                note="No earlier run is accepted, so there is nothing to compare it with.",
            )
        oldest = comparable(record, oldest, rules.metric)
        slide = run.compare(oldest, rules.metric) if oldest else None
        still_open = before.open_findings if before else ()
        # A signal's open failure is watched until it closes, whatever tonight's rules say.
        failing = [f.signal for f in still_open if f.signal and f.signal not in rules.watch]
        watched = watched_signals(run, rules.watch, recent, oldest, is_strict)
        watched += watched_signals(run, failing, recent, oldest, is_strict=False)
        return decide(comparison, rules, views, slide, still_open, watched), recent

    if rules.against == ACCEPTED:
        decision, others = against_accepted(is_tonight)
    else:
        others = runs_to_compare(run, rules.against)
        comparison = run.compare(others, rules.metric)
        decision = decide(
            comparison, rules, views, watched=watched_signals(run, rules.watch, others)
        )
    standing = standing_after(decision, record.date, before, rules.min_rows)
    # A pass against a night that was not accepted, or against any other run, says too little.
    is_enough = (
        rules.against == ACCEPTED
        or not before
        or (rules.against == PREVIOUS and before.is_yardstick)
    )
    if before and not is_enough:
        own = replace(before, is_yardstick=not before.failing_since, is_fresh_start=False)
        with suppress(InputError):  # under another scorer, a failure stays open
            own = standing_after(against_accepted(False)[0], record.date, before, rules.min_rows)
        standing = own if own.failing_since or standing.is_yardstick else standing

    # Acceptance outlasts an update, and gating the same rows again never closes their failure.
    is_same_rows = stored is not None and stored.generation == record.generation
    if stored and is_same_rows and stored.failing_since and not standing.failing_since:
        acceptances = (each.accepted_at for _, each in history if each.accepted_at)
        if not any(when > stored.created_at for when in acceptances):
            standing = _standing(stored)
    verdict = _as_verdict(record, decision, standing).changed(
        notified=stored.notified if stored else None, rules=json.dumps(rules.given())
    )
    if stored and stored.accepted_at and (is_same_rows or record.config.update):
        if rules.against == ACCEPTED:
            decision = replace(
                decision,
                verdict=PASS,
                reason="A person accepted this run.",
                regressions=[],
                suspects=[],
            )
        return decision, others, _accepted(verdict.changed(accepted_at=stored.accepted_at))
    decision = _with_open_failure(decision, standing)
    return decision, others, verdict.changed(reason=decision.reason)


def _catch_up(
    run: StoredRun,
    rules: GateRules,
    history: Sequence[tuple[RunRecord, Verdict]],
    stored: Verdict | None,
) -> Verdict:
    try:
        return _judge_night(
            run,
            rules.model_copy(update={"against": ACCEPTED, "floors": ()}),
            history,
            stored,
            is_tonight=False,
        )[2]
    except InputError as error:  # a new scorer starts a new scale, unless a failure is open
        verdict, before = (
            _blank(run.record, "inconclusive", str(error)),
            history[-1][1] if history else None,
        )
        if before and before.failing_since:
            still_open = [each for each in before.findings if each["level"] == _OPEN]
            return verdict.changed(
                is_yardstick=False, failing_since=before.failing_since, findings=still_open
            )
        return verdict


def watched_signals(
    run: StoredRun,
    names: Sequence[str],
    others: Sequence[RunRecord],
    oldest: Sequence[RunRecord] = (),
    is_strict: bool = True,
) -> list[Watched]:
    """Unless strict, leaves out what cannot be watched."""
    found = []
    for name in dict.fromkeys(names):
        with nullcontext() if is_strict else suppress(InputError):
            comparison, slide = run.watch(name, others), None
            with suppress(InputError):  # the oldest nights may be from before the signal
                slide = run.watch(name, oldest)
            found.append(Watched(run.record.measure(name), comparison, slide))
    return found


def _with_open_failure(decision: Decision, standing: Standing) -> Decision:
    if standing.failing_since is None:
        return decision
    since = f"Failing since {standing.failing_since}."
    if decision.verdict != FAIL:
        since = (
            f"A failure is still open since {standing.failing_since}: {standing.open_findings[0]}."
        )
    return replace(
        decision, reason=f"{decision.reason} {since}", failing_since=standing.failing_since
    )


def _with_question_texts(run: StoredRun, decision: Decision) -> Decision:
    def with_text(finding: Finding) -> Finding:
        if not (finding.reference_hash and run.record.text_kept):
            return finding
        own = run.read(PAIRS).where(F.col("reference_hash") == finding.reference_hash)
        rows = own.select(F.array_join("references", " | ").substr(1, _SHOWN_CHARACTERS)).head(1)
        return replace(finding, reference=rows[0][0] if rows else None)

    return replace(
        decision,
        regressions=[*map(with_text, decision.regressions)],
        suspects=[*map(with_text, decision.suspects)],
    )


def _standing(verdict: Verdict) -> Standing:
    return Standing(
        verdict.is_yardstick,
        verdict.accepted_at is not None,
        verdict.failing_since,
        open_findings(verdict),
    )


def _blank(record: RunRecord, verdict: str, reason: str) -> Verdict:
    own = record.model_dump(include={"run_id", "generation", "series", "date"})
    return Verdict(**own, verdict=verdict, reason=reason, is_yardstick=True, created_at=now())


def _as_verdict(record: RunRecord, decision: Decision, standing: Standing) -> Verdict:
    levels = {
        "worse": decision.regressions,
        "suspect": decision.suspects,
        "too_small": decision.inconclusive,
        _OPEN: standing.open_findings,
    }
    return _blank(record, decision.verdict, decision.reason).changed(
        against=decision.comparison.against,
        findings=[asdict(each) | {"level": level} for level, own in levels.items() for each in own],
        failing_since=standing.failing_since,
        is_yardstick=standing.is_yardstick,
    )


def _accepted(verdict: Verdict) -> Verdict:
    closed = [each for each in verdict.findings if each["level"] != _OPEN]
    return verdict.changed(is_yardstick=True, failing_since=None, findings=closed)
