"""A series' memory: which nights are the yardstick, and whether a failure is open. No Spark."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field

from bertscore_udf.config import OVERALL
from bertscore_udf.gate.findings import Finding
from bertscore_udf.gate.judge import Decision

RECENT_NIGHTS, OLDEST_NIGHTS, REMEMBERED_NIGHTS = 5, 3, 30


@dataclass(frozen=True)
class Standing:
    """What one night leaves to the next."""

    is_yardstick: bool
    is_fresh_start: bool = False  # a person accepted it, so earlier nights no longer count
    failing_since: datetime.date | None = None
    open_findings: list[Finding] = field(default_factory=list)


def yardsticks(history: Sequence[Standing]) -> tuple[list[int], list[int]]:
    """The places of the last accepted nights; and of the oldest, against which a slide shows."""
    start = max((at for at, each in enumerate(history) if each.is_fresh_start), default=0)
    accepted = [at for at in range(start, len(history)) if history[at].is_yardstick]
    accepted = accepted[-REMEMBERED_NIGHTS:]
    return accepted[-RECENT_NIGHTS:], accepted[:OLDEST_NIGHTS] if len(
        accepted
    ) > RECENT_NIGHTS else []


def standing_after(
    decision: Decision, date: datetime.date, before: Standing | None, min_rows: int
) -> Standing:
    still_open = {each.key: each for each in (*decision.regressions, *decision.unrecovered)}
    if still_open:
        return Standing(
            False, False, (before and before.failing_since) or date, list(still_open.values())
        )
    # A night too small to judge is no yardstick, unless it is the yardstick that is too small.
    whole = next((each for each in decision.comparison.slices if each.dimension == OVERALL), None)
    is_small = (
        whole is not None
        and whole.clusters < min_rows
        and whole.ours.scored < whole.theirs.smallest_night
    )
    return Standing(not (decision.suspects or is_small))
