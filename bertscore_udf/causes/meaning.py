"""What a drop of some size means, in people's labels where a threshold has been calibrated."""

from contextlib import suppress

import numpy as np
import pandas as pd

from bertscore_udf.analysis.stored_run import StoredRun
from bertscore_udf.causes.evidence import Group
from bertscore_udf.errors import InputError
from bertscore_udf.metric.statuses import OK
from bertscore_udf.signals.base import Measure
from bertscore_udf.store.record import plain_form
from bertscore_udf.store.statistics import load_thresholds


def meaning_of_drop(run: StoredRun, measure: Measure, group: Group) -> str | None:
    current, earlier = (side[side["x"].notna()] for side in (group.current, group.earlier))
    if current.empty or earlier.empty or measure.kind == "flag":
        return None
    if (bound := _calibrated_bound(run, measure)) is not None:
        now, before = (
            _mean(side, (side["x"] >= bound) & (side["status"] == OK))
            for side in (current, earlier)
        )
        return (
            f"Going by the labels that the score was calibrated on, about {now:.0%} of these "
            f"answers would be accepted, against {before:.0%} before."
        )
    return None


def _calibrated_bound(run: StoredRun, measure: Measure) -> float | None:
    """The run's own threshold, or else the latest that applies, signed so that higher is better."""
    stored = load_thresholds(run.tables)
    for threshold in sorted(stored, key=lambda saved: saved.threshold_id != run.config.threshold):
        if measure.name in (threshold.metric, plain_form(threshold.metric)):
            with suppress(InputError):
                fitting, bound = threshold.rule_for(run.record)
                bound = bound if fitting.name == measure.name else threshold.plain_value
                return -bound if measure.lower_is_better else bound
    return None


def _mean(rows: pd.DataFrame, values: pd.Series) -> float:
    return float(np.average(values, weights=rows["weight"]))
