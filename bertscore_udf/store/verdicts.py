"""The `verdicts` table: each gated run's verdict, and what it leaves to its series."""

import datetime
from typing import Any

from pydantic import BaseModel, ConfigDict
from pyspark.sql import functions as F

from bertscore_udf.store.delta import UNREVISED, Tables
from bertscore_udf.store.migrations import rows_of_known_format
from bertscore_udf.store.schemas import VERDICTS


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
    rows = rows_of_known_format(tables, VERDICTS, F.col("series") == series)
    return {r["run_id"]: VerdictRow.model_validate(r) for r in rows if r["series"] == series}
