"""Floors: the least that a slice may score, whatever earlier runs did."""

from collections.abc import Iterator

from bertscore_udf.config import Floor
from bertscore_udf.errors import InputError, listing
from bertscore_udf.gate.findings import Finding
from bertscore_udf.gate.wording import shown
from bertscore_udf.stats.slices import Slice
from bertscore_udf.stats.sums import RunSums, Side

FLOORS = {"floor": ("mean", "mean"), "floor_p05": ("p05", "5th percentile")}


def below_floor(floor: Floor, run: RunSums) -> Iterator[Finding]:
    known = dict.fromkeys(where.dimension for where in run.slices)
    if floor.slice not in known:
        raise InputError(f'A floor names the slice "{floor.slice}". The run has: {listing(known)}.')
    sides = {
        key: sums.current
        for key, sums in run.slices.items()
        if key.dimension == floor.slice and floor.value in (None, key.value)
    }
    # A floor that matches no slice fails, as its value is mistyped or its traffic has stopped.
    keys = floor.value.split(",") if floor.value and "," in floor.slice else [floor.value]
    for where, side in (sides or {Slice(floor.slice, tuple(keys)): Side()}).items():
        for test, (statistic, name) in FLOORS.items():
            least, score = getattr(floor, statistic), getattr(side, statistic)
            if least is not None and (score is None or score < least):
                reason = f"the {name} is {shown(score)}, under its floor of {least:g}"
                reason = reason if side.rows else "there is a floor, but no rows"
                yield Finding.of(
                    where, test, reason, least=least, metric=run.measure.name, questions=side.scored
                )
