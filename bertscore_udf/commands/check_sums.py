"""Two scored sides in memory, as the sums that the gate takes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bertscore_udf.errors import NotComparable
from bertscore_udf.metric.baseline import common_baseline, languages_that_differ
from bertscore_udf.metric.claims import CLAIM_FLAGS
from bertscore_udf.metric.fit import FittedScorer
from bertscore_udf.metric.statuses import EMPTY_CANDIDATE, OK, UNMATCHED
from bertscore_udf.signals.base import Measure
from bertscore_udf.stats.frames import sum_rows
from bertscore_udf.stats.slices import WHOLE_RUN, Dimensions, Slice
from bertscore_udf.stats.sums import RunSums
from bertscore_udf.store.record import (
    ScorerIdentity,
    comparable_column,
    measure_named,
    measures_with,
)


@dataclass(frozen=True)
class Side:
    name: str
    rows: pd.DataFrame
    scorer: FittedScorer
    question_kind: str
    signals: list[Measure]

    @property
    def identity(self) -> ScorerIdentity:
        digests = self.scorer.idf.digests if self.scorer.idf else {}
        return ScorerIdentity(signature_parts=self.scorer.parts, idf_digests=digests)

    def measure(self, name: str) -> Measure:
        return measure_named(name, measures_with(self.signals), "This check")

    def by_reference(self) -> "Side":
        questions = self.rows["reference_hash"].fillna(self.rows["id"])
        return replace(self, rows=self.rows.assign(question=questions))


def sums_of(sides: Sequence[Side], dimensions: Dimensions, name: str, is_watched: bool) -> RunSums:
    """The first side against the second, if there is one."""
    measure, nights = sides[0].measure(name), []
    if measure.kind == "score" and sides[1:]:
        measure = sides[0].measure(
            comparable_column(sides[0].identity, sides[1].identity, name, "")
        )
    for night, side in enumerate(sides):
        rows = side.rows.assign(night=night, x=_values(side, measure, sides))
        if is_watched and rows["x"].isna().all():
            raise NotComparable(f"{name} cannot be watched: no row of {side.name} has a value.")
        nights.append(_as_scores(rows, measure) if is_watched and measure.kind != "score" else rows)
    both = pd.concat(nights, ignore_index=True)
    keys = [
        [Slice(",".join(names), tuple(map(own.get, names))).key for own in both["slices"]]
        for names in dimensions
    ]
    sliced = pd.concat(
        [both.assign(slice=key) for key in (WHOLE_RUN.key, *keys)], ignore_index=True
    )
    against = sides[1].name if sides[1:] else None
    return RunSums(sides[0].name, against, measure, sum_rows(sliced, len(sides)), None, is_watched)


def _values(side: Side, measure: Measure, sides: Sequence[Side]) -> pd.Series:
    rows, name = side.rows, measure.name
    if measure.kind == "number":
        return rows["signals"].map(lambda own: own.get(name)).astype(float)
    if measure.kind == "flag":
        is_checked = rows["signals"].map(lambda own: name not in CLAIM_FLAGS or "support" in own)
        is_set = rows["flags"].map(lambda own: float(name in own))
        return is_set.where((rows["status"] == OK) & is_checked)
    values, score = rows[name].astype(float), name.removeprefix("plain_")
    baselines = [each.scorer.baselines for each in sides]
    for language in languages_that_differ(baselines) if sides[1:] and "raw_" not in name else ():
        raw, target = (
            rows[f"raw_{score}"].astype(float),
            common_baseline(score, language, baselines),
        )
        if all(each.get(language, True) for each in baselines):
            used = getattr(side.scorer.baselines.get(language), score, 0)
            raw = values * (1 - used) + used
        common = ((raw - target) / (1 - target)).where(rows["status"] == OK, raw * 0)
        values = values.mask(rows["language"] == language, common)
    return values


def _as_scores(rows: pd.DataFrame, measure: Measure) -> pd.DataFrame:
    """A flagged row counts as an empty answer does, and a row without a value as unmatched."""
    rows = rows[rows["x"].notna() | (rows["status"] == OK)]
    is_flagged = (rows["x"] != 0) & (measure.kind == "flag")
    status = np.select([rows["x"].isna(), is_flagged], [UNMATCHED, EMPTY_CANDIDATE], OK)
    return rows.assign(status=status, x=-rows["x"] if measure.lower_is_better else rows["x"])
