"""Floors: the least that a slice may score, whatever earlier runs did."""

from collections.abc import Sequence

from bertscore_udf.config import Floor
from bertscore_udf.errors import InputError, listing
from bertscore_udf.gate.findings import Finding, shown
from bertscore_udf.stats.views import SliceView


def below_floor(floor: Floor, views: Sequence[SliceView]) -> list[Finding]:
    if floor.slice not in (known := dict.fromkeys(view.dimension for view in views)):
        raise InputError(f'A floor names the slice "{floor.slice}". The run has: {listing(known)}.')
    own = [v for v in views if v.dimension == floor.slice and floor.value in (None, v.value)]
    if not own:  # a mistyped value, or traffic that has stopped: neither may pass quietly
        return [Finding(floor.slice, floor.value, "floor", "there is a floor, but no rows")]
    return [
        Finding(
            view.dimension,
            view.value,
            "floor",
            f"the {name} is {shown(score)}, under its floor of {least:g}",
        )
        for view in own
        for name, score, least in (
            ("mean", view.mean, floor.mean),
            ("5th percentile", view.p05, floor.p05),
        )
        if least is not None and (score is None or score < least)
    ]
