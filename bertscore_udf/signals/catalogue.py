"""Every number and flag that a run will have, under names that do not clash."""

from collections.abc import Sequence

from bertscore_udf.config import SignalSettings
from bertscore_udf.errors import InputError
from bertscore_udf.metric.columns import SCORES
from bertscore_udf.signals.base import Measure, Signal
from bertscore_udf.signals.runner import SIGNAL_FAILED

# The flags that any run can set, whatever its signals are.
ROW_FLAGS = {
    "windowed": "long, scored in pieces",
    "truncated": "long, cut short",
    "equal_weights": "all words weighed alike",
    "no_baseline": "no baseline, so no score",
    "cut_off": "the answer stopped at its token limit",
    SIGNAL_FAILED: "a signal failed on the row",
}


def measures_of(settings: SignalSettings, signals: Sequence[Signal]) -> list[Measure]:
    """A column or a SQL expression needs no Signal: the reader has given its values."""
    from_the_reader = [
        Measure(
            signal.name,
            "number",
            signal.source,
            f"{signal.kind}:{signal.source}",
            signal.lower_is_better,
        )
        for signal in settings.own_signals
        if signal.kind != "function"
    ]
    return [*(measure for signal in signals for measure in signal.measures), *from_the_reader]


def refuse_built_in_names(settings: SignalSettings, kinds: Sequence[type[Signal]]) -> None:
    """Also of signals that are off, so that a name means one thing in every run."""
    of_signals = [name for kind in kinds for name in (*kind.numbers, *kind.flags)]
    taken = {*SCORES, *ROW_FLAGS, *of_signals}
    for signal in settings.own_signals:
        if signal.name.lower() in map(str.lower, taken):
            raise InputError(
                f'"{signal.name}" is the name of a built-in score, signal or flag. '
                f"Give yours another: --signal my_{signal.name}={signal.source}"
            )
