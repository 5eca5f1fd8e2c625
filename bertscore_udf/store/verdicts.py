"""The `verdicts` table: each gated run's verdict, and what it leaves to its series."""

import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict

from bertscore_udf.store.migrations import UNREVISED
from bertscore_udf.store.schemas import VERDICTS
from bertscore_udf.store.tables import Tables


class VerdictRow(BaseModel):
    model_config = ConfigDict(frozen=True)

    run_id: str
    generation: str
    series: str
    date: datetime.date
    verdict: str
    reason: str
    against: str | None = None
    findings: list[dict[str, Any]] = []
    failing_since: datetime.date | None = None
    rules: str = "{}"
    is_yardstick: bool = False
    accepted_at: datetime.datetime | None = None
    created_at: datetime.datetime
    format_version: int = 2  # which did not say so
    started_at: datetime.datetime | None = None
    events: str = "[]"
    notified: str | None = None
    notified_of: list[str] = []
    told: dict[str, list[str]] = {}
    notified_at: datetime.datetime | None = None
    revision: int = UNREVISED

    def changed(self, **fields: Any) -> "VerdictRow":
        return self.model_copy(update=fields)


def load_verdicts(tables: Tables, series: str) -> dict[str, VerdictRow]:
    rows = (row for row in tables.all_rows(VERDICTS) if row["series"] == series)
    return {row["run_id"]: VerdictRow.model_validate(row) for row in rows}
