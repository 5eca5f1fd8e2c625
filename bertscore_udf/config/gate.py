"""The gate's rules."""

from typing import Literal

from pydantic import model_validator

from bertscore_udf.config.base import Settings, Text, Texts, setting

PREVIOUS, ACCEPTED = "previous", "accepted"
OVERALL = "all"
CORRECT, PLAIN_CORRECT = "correct", "plain_correct"  # the second is without a team's own fit


class Floor(Settings):
    """The least that a slice may score, whatever earlier runs did."""

    slice: Text = OVERALL
    value: Text | None = None  # every value of the slice if left out
    mean: float | None = None
    p05: float | None = None

    @model_validator(mode="after")
    def _has_a_bound(self) -> "Floor":
        if self.mean is None and self.p05 is None:
            raise ValueError(f'The floor for "{self.slice}" needs a mean or a p05.')
        return self


class GateRules(Settings):
    against: Text = setting(ACCEPTED, "The other side: `accepted` nights, `previous`, or a run.")
    metric: Literal["correct", "f1", "precision", "recall"] | None = setting(
        None, "What decides. Default: correct, or f1 where a side lacks that."
    )
    watch: Texts = setting((), "A signal or flag that must not get worse either. Repeatable.")
    min_effect: float = setting(0.01, "The smallest drop in score that counts.", ge=0)
    min_rate_effect: float = setting(0.01, "The smallest rise in a rate that counts.", ge=0)
    min_volume: float = setting(
        0.1, "Fail under this share of the usual rows; 0 never does.", ge=0, lt=1
    )
    min_rows: int = setting(30, "Questions that a slice needs for a verdict.", ge=2)
    on_inconclusive: Literal["pass", "fail"] = setting("pass", "What too small a slice does.")
    floors: tuple[Floor, ...] = ()

    @property
    def is_of_the_series(self) -> bool:
        """Against one named run, the gate neither reads nor changes the series' state."""
        return self.against in (ACCEPTED, PREVIOUS)
