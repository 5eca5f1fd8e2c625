"""Verdicts and events as rows of `verdicts`, and the rows of format 2 as events."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from pydantic import TypeAdapter

from bertscore_udf.analysis.nights import Night
from bertscore_udf.gate.findings import Finding, Key
from bertscore_udf.gate.series import Acceptance, Event, Gated
from bertscore_udf.gate.verdict import FAIL, Verdict
from bertscore_udf.stats.slices import NULL_LABEL
from bertscore_udf.store.record import FORMAT_VERSION
from bertscore_udf.store.verdicts import VerdictRow

EVENTS = TypeAdapter(list[Event])
OPEN = "open"
FIRST_FORMAT_WITH_EVENTS = 3
_OF_SCORES = ("mean", "new", "traffic", "slide", "tail", "question", "floor")


def events_as_json(events: Iterable[Event]) -> str:
    return EVENTS.dump_json(list(events), by_alias=True).decode()


def verdict_columns(verdict: Verdict) -> dict[str, Any]:
    levels = {
        "worse": verdict.regressions,
        "suspect": verdict.suspects,
        "too_small": verdict.inconclusive,
        OPEN: [*verdict.regressions, *verdict.still_open] if verdict.failing_since else [],
    }
    same = ("dimension", "value", "test", "reason", "p_value", "signal")
    return {
        "verdict": verdict.verdict,
        "reason": verdict.reason,
        "against": verdict.comparison.against,
        "failing_since": verdict.failing_since,
        "findings": [
            {name: getattr(finding, name) for name in same}
            | {"level": level, "by": finding.effect, "reference_hash": finding.question}
            for level, findings in levels.items()
            for finding in findings
        ],
    }


def incidents(failures: Iterable[Finding]) -> list[str]:
    return sorted({f"{failure.label} since {failure.since}" for failure in failures})


def upgraded(rows: Iterable[VerdictRow]) -> Iterator[VerdictRow]:
    """In the series' order. A row of format 2 lists all that was open after its night."""
    were_open: list[Key] = []
    for row in rows:
        if row.format_version >= FIRST_FORMAT_WITH_EVENTS:
            yield row
            continue
        night = Night(row.run_id, row.generation)
        failing = tuple(_failure(item, row) for item in row.findings if item["level"] == OPEN)
        event: Event = Gated(night, row.is_yardstick, failing, tuple(were_open))
        yield row.changed(
            format_version=FORMAT_VERSION,
            verdict=FAIL if row.failing_since else row.verdict,
            events=events_as_json([Acceptance(night) if row.accepted_at else event]),
            notified_of=incidents(failing) if row.notified else [],
            notified_at=row.created_at if row.notified else None,
        )
        were_open = [failure.key for failure in failing]


def _failure(stored: dict[str, Any], row: VerdictRow) -> Finding:
    dimension, value, test, signal = map(stored.get, ("dimension", "value", "test", "signal"))
    parts = value.split(",", dimension.count(",")) if value and dimension else [value]
    keys = tuple(None if part == NULL_LABEL and parts[1:] else part for part in parts)
    metric = json.loads(row.rules).get("metric", "f1") if test in _OF_SCORES else None
    failure = Finding(
        stored["dimension"], value, keys, stored["test"], stored["reason"], stored.get("p_value"),
        stored.get("by", 0.0), metric=None if signal else metric, signal=signal,
        question=stored.get("reference_hash"), since=row.failing_since,
    )  # fmt: skip
    if test != "floor":
        return failure
    bound = failure.reason.partition("under its floor of ")[2]  # format 2 has it only in the text
    name = "floor_p05" if "percentile" in failure.reason else "floor"
    return replace(failure, test=name, least=float(bound or -1))
