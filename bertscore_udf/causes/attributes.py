"""The columns that can tell rows apart, and the values that are new tonight."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from bertscore_udf.causes.result import NewValue
from bertscore_udf.causes.sample import HOUR

_MOST_VALUES = 2_000
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_NEW_ROWS, _NEW_SHARE = 10, 0.002
_EXPECTED_BEFORE = 7  # rows that the earlier side would have had, were the value not new


class Attribute(NamedTuple):
    name: str
    codes: np.ndarray  # each row's place in `values`
    values: list[str | None]
    is_new: np.ndarray  # for each value
    is_hour: bool = False

    def sums(self, weights: np.ndarray) -> np.ndarray:
        """For each value, the sum of its rows' weights."""
        return np.bincount(self.codes, weights, len(self.values))

    def has(self, value: str | None) -> np.ndarray:
        """Which rows have the value. Hours may be a span, such as "14:00 to 17:59"."""
        matches = [other == value for other in self.values]
        if self.is_hour and value:
            first, last = value[:2], value.rpartition(" ")[2][:2]
            matches = [first <= (hour or "") <= last for hour in self.values]
        return np.array(matches)[self.codes]


def attributes_of(
    rows: pd.DataFrame, recorded_before: Sequence[str]
) -> tuple[list[Attribute], list[str]]:
    """Returns the usable columns, and a note for each column that is skipped."""
    tonight, attributes, notes = (rows["night"] == 0).to_numpy(), [], []
    for key in (key for key in rows if key.startswith("column:")):
        name, values = key.removeprefix("column:"), rows[key][tonight].dropna()
        distinct = values.nunique()
        if not distinct:
            notes.append(f"{name} is skipped: it has no values.")
        elif distinct > min(_MOST_VALUES, max(5, tonight.sum() / 3)):
            notes.append(f"{name} is skipped: nearly every row has a value of its own.")
        elif distinct <= 2 and _DATE.match(values.iloc[0]):
            notes.append(f"{name} is skipped: it is the date.")
        elif name not in recorded_before:  # a group that always scored low would look like a drop
            notes.append(f"{name} is skipped: the earlier runs did not keep it.")
        else:
            attributes.append(_attribute(name, rows[key], tonight))
    if rows[HOUR][tonight].nunique() > 1:
        name = f"{HOUR} of day" if f"column:{HOUR}" in rows else HOUR
        hours = rows[HOUR].map(lambda hour: f"{hour:02.0f}", na_action="ignore")
        attributes.append(_attribute(name, hours, tonight, is_hour=True))
    return attributes, notes


def _attribute(
    name: str, column: pd.Series, tonight: np.ndarray, is_hour: bool = False
) -> Attribute:
    codes, distinct = pd.factorize(column, sort=True)
    now, before = (
        np.bincount(codes[side] + 1, minlength=len(distinct) + 1) for side in (tonight, ~tonight)
    )
    is_new = (before == 0) & (now >= max(_NEW_ROWS, _NEW_SHARE * now.sum())) & (not is_hour)
    is_new &= now * before.sum() >= _EXPECTED_BEFORE * now.sum()
    return Attribute(name, codes + 1, [None, *distinct], is_new, is_hour)


def new_values(attributes: Sequence[Attribute], rows: pd.DataFrame) -> list[NewValue]:
    """The most frequent first."""
    weights = (rows["weight"] * (rows["night"] == 0)).to_numpy()
    values = []
    for attribute in attributes:
        for code in np.flatnonzero(attribute.is_new):
            row_share = float(weights[attribute.codes == code].sum() / weights.sum())
            values.append(NewValue(attribute.name, attribute.values[code], row_share))
    return sorted(values, key=lambda new: -new.row_share)
