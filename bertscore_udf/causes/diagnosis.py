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
_LEAST_OVERLAP = 0.25  # a share of a group's rows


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
        by_name = {attribute.name: attribute for attribute in self.attributes}
        for name, value in where.items():
            if name in by_name:
                chosen &= by_name[name].has(value)
            else:  # a column that was not searched
                column = self.rows[f"column:{name}"]
                chosen &= (column.isna() if value is None else column == value).to_numpy()
        return chosen

    def fell_through(self, where: Where, cause: Cause) -> bool:
        """Whether the group has many rows outside the cause's, and those did not fall with it."""
        in_group = self.inside(where) & self.rows["change"].notna().to_numpy()
        change, of_cause = self.rows["change"].to_numpy(), self.inside(cause.where)
        others, both = change[in_group & ~of_cause], change[in_group & of_cause]
        is_a_part = len(both) > 0 and len(others) >= _LEAST_OVERLAP * in_group.sum()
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
        [attribute._replace(codes=attribute.codes[scored]) for attribute in attributes],
    )
    searched, mix = search(residuals, least, failed), mix_cause(residuals, least)
    now = residuals.mean(residuals.score, residuals.tonight)
    before = residuals.mean(residuals.score, ~residuals.tonight)
    quality = residuals.mean(residuals.change, residuals.tonight)
    causes = searched.causes
    if mix:  # first, if it is the larger part
        causes = [mix, *causes] if quality > (now - before) / 2 else [*causes, mix]
    changes = pd.Series(residuals.change, rows.index[scored]).where(residuals.tonight)
    whole = Diagnosis(
        rows.assign(change=changes),
        attributes,
        now - before,
        quality,
        causes,
        searched.is_everywhere,
        new_values(attributes, rows),
        searched.groups_searched,
        notes,
    )
    # If there is a cause, only new values of its rows are listed. Others would mislead.
    fallen = [whole.inside(cause.where) & tonight for cause in causes]

    def is_relevant(new: NewValue) -> bool:
        has_it = whole.inside({new.column: new.value})
        return not fallen or any(has_it[of_cause].mean() >= _LEAST_OVERLAP for of_cause in fallen)

    return replace(whole, new_values=list(filter(is_relevant, whole.new_values))[:_MOST_NEW_VALUES])
