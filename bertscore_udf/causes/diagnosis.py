"""From the sampled rows to the causes. Plain pandas."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bertscore_udf.causes.attributes import Attribute, attributes_of, new_values
from bertscore_udf.causes.mix import mix_cause
from bertscore_udf.causes.residuals import Residuals
from bertscore_udf.causes.result import Cause, NewValue, Where
from bertscore_udf.causes.search import search

_MOST_NEW_VALUES = 10
_OF_A_CAUSE = 0.25  # of its rows


@dataclass(frozen=True)
class Diagnosis:
    rows: pd.DataFrame  # with each one's `change`
    attributes: list[Attribute]
    change: float
    quality: float
    causes: list[Cause]
    is_everywhere: bool
    new_values: list[NewValue]
    groups_searched: int
    notes: list[str]

    def inside(self, where: Where) -> np.ndarray:
        """Which rows of both sides have these values."""
        chosen = np.ones(len(self.rows), dtype=bool)
        for name, value in where.items():
            if (own := next((each for each in self.attributes if each.name == name), None)) is None:
                column = self.rows[f"column:{name}"]
                chosen &= (column.isna() if value is None else column == value).to_numpy()
            elif own.is_hour and value:  # one hour, or a span such as "14:00 to 17:59"
                first, last = value[:2], value.rpartition(" ")[2][:2]
                chosen &= np.array([first <= (each or "") <= last for each in own.values])[
                    own.codes
                ]
            else:
                chosen &= np.array([each == value for each in own.values])[own.codes]
        return chosen

    def fell_through(self, where: Where, cause: Cause) -> bool:
        """Whether the group has many rows outside the cause's, and those did not fall with it."""
        own = self.inside(where) & self.rows["change"].notna().to_numpy()
        change, of_cause = self.rows["change"].to_numpy(), self.inside(cause.where)
        others, both = change[own & ~of_cause], change[own & of_cause]
        is_a_part = len(both) > 0 and len(others) >= _OF_A_CAUSE * own.sum()
        return bool(is_a_part and others.mean() > both.mean() / 5 and others.sum() > both.sum() / 2)


def diagnose(
    rows: pd.DataFrame,
    recorded_before: Sequence[str],
    least: float,
    failed: Collection[Where] = (),
) -> Diagnosis | None:
    """None unless both sides have scores. Higher is better in the column x."""
    scored, tonight = rows["x"].notna().to_numpy(), (rows["night"] == 0).to_numpy()
    if not ((scored & tonight).any() and (scored & ~tonight).any()):
        return None
    attributes, notes = attributes_of(rows, recorded_before)
    residuals = Residuals(
        tonight[scored],
        pd.factorize(rows["cluster"][scored])[0],
        rows["x"].to_numpy()[scored],
        rows["weight"].to_numpy()[scored],
        [each._replace(codes=each.codes[scored]) for each in attributes],
    )
    found, mix = search(residuals, least, failed), mix_cause(residuals, least)
    now, before = (
        residuals.mean(residuals.x, own) for own in (residuals.tonight, ~residuals.tonight)
    )
    quality = residuals.mean(residuals.change, residuals.tonight)
    causes = found.causes
    if mix:  # first, if it is the larger part
        causes = [mix, *causes] if quality > (now - before) / 2 else [*causes, mix]
    changes = pd.Series(residuals.change, rows.index[scored]).where(residuals.tonight)
    whole = Diagnosis(
        rows.assign(change=changes),
        attributes,
        now - before,
        quality,
        causes,
        found.is_everywhere,
        new_values(attributes, rows),
        found.groups_searched,
        notes,
    )
    # Beside a cause, a new value of other rows would be taken for a part of it.
    fallen = [whole.inside(each.where) & tonight for each in causes]
    new = [
        each
        for each in whole.new_values
        if not fallen
        or any(whole.inside({each.column: each.value})[own].mean() >= _OF_A_CAUSE for own in fallen)
    ]
    return replace(whole, new_values=new[:_MOST_NEW_VALUES])
