"""From the sampled rows to the causes. Plain pandas."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bertscore_udf.causes.attributes import Attribute, attributes_of, new_values
from bertscore_udf.causes.mix import mix_cause
from bertscore_udf.causes.residuals import Residuals
from bertscore_udf.causes.result import Cause, NewValue, Where
from bertscore_udf.causes.search import search

_MOST_NEW_VALUES = 10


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
    return Diagnosis(
        rows.assign(change=changes),
        attributes,
        now - before,
        quality,
        causes,
        found.is_everywhere,
        new_values(attributes, rows)[:_MOST_NEW_VALUES],
        found.groups_searched,
        notes,
    )
