"""A series' memory: which nights it has accepted, and which failures are open."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Literal

from bertscore_udf.analysis.nights import AcceptedNight, Night
from bertscore_udf.gate.findings import Finding, Key
from bertscore_udf.stats.slices import Only

RECENT_NIGHTS, OLDEST_NIGHTS, REMEMBERED_NIGHTS = 5, 3, 30


@dataclass(frozen=True)
class Judged:
    night: Night
    is_accepted: bool
    failing: tuple[Finding, ...] = ()
    recovered: tuple[Key, ...] = ()
    kind: Literal["judged"] = "judged"


@dataclass(frozen=True)
class Unjudged:
    """It could not be compared."""

    night: Night
    kind: Literal["unjudged"] = "unjudged"


@dataclass(frozen=True)
class Acceptance:
    night: Night
    only: Only | None = None
    kind: Literal["acceptance"] = "acceptance"


Event = Judged | Unjudged | Acceptance


@dataclass(frozen=True)
class SeriesState:
    accepted: tuple[AcceptedNight, ...] = ()
    failures: tuple[Finding, ...] = ()


def next_state(state: SeriesState, event: Event) -> SeriesState:
    if isinstance(event, Unjudged):
        return state
    own = tuple(each for each in state.accepted if each.night == event.night)
    others = tuple(each for each in state.accepted if each.night != event.night)
    if isinstance(event, Judged):
        replaced = {*event.recovered, *(each.key for each in event.failing)}
        failures = (*event.failing, *(each for each in state.failures if each.key not in replaced))
        own = (own or (AcceptedNight(event.night),)) if event.is_accepted else ()
        return SeriesState(others + own, failures)
    if event.only is None:
        return SeriesState((*others, AcceptedNight(event.night, by_person=True)))
    team = event.only, event.night
    return SeriesState(
        tuple(replace(each, teams=(*each.teams, team)) for each in others) + own,
        tuple(each for each in state.failures if event.only not in each.slice.parts),
    )


@dataclass(frozen=True)
class History:
    """Events count in the order of their nights, so that a backfill takes its place."""

    events: Mapping[str, Sequence[Event]]  # of every run by its id, in order; deleted ones too
    versions: Mapping[str, Sequence[str]]  # that each complete run still holds, its own last

    def state(self, up_to: str | None = None, inclusive: bool = True) -> SeriesState:
        runs = list(self.events)
        runs = runs if up_to is None else runs[: runs.index(up_to) + inclusive]
        return reduce(next_state, (e for run in runs for e in self.events[run]), SeriesState())

    def after(self, event: Event) -> "History":
        """An event that says nothing new of its night is left out."""
        run_id = event.night.run_id
        own, state = self.events[run_id], self.state(run_id)
        is_known = any(
            each.night == event.night and (each.kind == event.kind or event.kind == "unjudged")
            for each in own
        )
        if is_known and next_state(state, event) == state:
            return self
        return replace(self, events={**self.events, run_id: (*own, event)})

    def night(self, run_id: str) -> Night:
        return Night(run_id, self.versions[run_id][-1])

    def holds(self, night: Night) -> bool:
        return night.version in self.versions.get(night.run_id, ())

    def baseline(
        self, state: SeriesState, night: Night
    ) -> tuple[list[AcceptedNight], list[AcceptedNight]]:
        """The last accepted nights; and the oldest, against which a slide shows."""
        accepted = self._that_count(state, night)
        held = self._held(accepted)[-REMEMBERED_NIGHTS:]
        if any(each.test == "slide" for each in state.failures):
            # Later nights have slid too, so they cannot stand in for deleted ones.
            oldest = self._held(accepted[-REMEMBERED_NIGHTS:][:OLDEST_NIGHTS])
            return held[-RECENT_NIGHTS:], oldest
        return held[-RECENT_NIGHTS:], held[:OLDEST_NIGHTS] if len(held) > RECENT_NIGHTS else []

    def accepted(self, state: SeriesState, night: Night) -> list[AcceptedNight]:
        return self._held(self._that_count(state, night))

    def _that_count(self, state: SeriesState, night: Night) -> list[AcceptedNight]:
        accepted = [each for each in state.accepted if each.night != night]
        last = max((at for at, each in enumerate(accepted) if self.holds(each.night)), default=0)
        start = max((at for at, e in enumerate(accepted[: last + 1]) if e.by_person), default=0)
        accepted = accepted[start:]
        # After an update, the rows that it had before are the last resort.
        return [
            each for each in accepted if each.night.run_id != night.run_id or each.by_person
        ] or accepted

    def previous(self, run_id: str) -> list[AcceptedNight]:
        """The night before, unless that could not be compared."""
        runs = list(self.events)
        for run in reversed(runs[: runs.index(run_id)]):
            if run in self.versions:
                own = [each for each in self.events[run] if each.night == self.night(run)]
                if not (own and isinstance(own[-1], Unjudged)):
                    return [AcceptedNight(self.night(run))]
        return []

    def _held(self, accepted: Iterable[AcceptedNight]) -> list[AcceptedNight]:
        latest = {each.night.run_id: each for each in accepted if self.holds(each.night)}
        return [
            replace(each, teams=tuple(team for team in each.teams if self.holds(team[1])))
            for each in latest.values()
        ]
