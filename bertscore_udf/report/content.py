"""What a report is made from."""

from dataclasses import dataclass
from typing import Any

from bertscore_udf.causes.result import Why
from bertscore_udf.gate.verdict import Verdict
from bertscore_udf.labels.estimate import ShareEstimate
from bertscore_udf.stats.slices import Slice
from bertscore_udf.stats.views import Ranking, SliceView, Trend
from bertscore_udf.store.record import RunRecord

ROWS_TO_READ = {"regressed": 30, "flagged": 200, "worst": 30}


@dataclass(frozen=True)
class Content:
    record: RunRecord
    metric: str
    verdict: Verdict
    why: Why
    only: str | None  # the team, on a page for one
    whole_verdict: str
    views: list[SliceView]
    stored: dict[Slice, dict[str, Any]]  # the rows of `slices`
    before: dict[str, Any] | None  # the overall slice of the run compared with
    trend: Trend
    output: str  # empty for a check, which stores nothing
    ranking: Ranking | None
    flagged_rows: int
    rows: dict[str, list[dict[str, Any]]]  # worst, regressed, flagged
    earlier: RunRecord | None
    has_text: bool
    shares: ShareEstimate | None = None  # where the run has labels
