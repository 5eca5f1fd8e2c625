"""The nights that a run is compared with."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from bertscore_udf.stats.slices import Only


@dataclass(frozen=True)
class Night:
    """A run's rows at one time. An update adds rows that are no part of it."""

    run_id: str
    version: Annotated[str, Field(alias="generation")]  # the alias is its name in `verdicts`


@dataclass(frozen=True)
class AcceptedNight:
    night: Night
    by_person: bool = False  # then the nights before it no longer count
    teams: tuple[tuple[Only, Night], ...] = ()  # whose rows are those of a night they accepted

    @property
    def nights(self) -> list[Night]:
        return [self.night, *(night for _, night in self.teams)]
