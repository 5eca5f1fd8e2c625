"""The rows of `runs` and `thresholds`, and which of two runs' scores can be compared."""

import datetime
import json
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict

from bertscore_udf.config import Config
from bertscore_udf.errors import InputError
from bertscore_udf.metric.baseline import Baseline
from bertscore_udf.metric.recipe import Recipe
from bertscore_udf.metric.signature import differences

FORMAT_VERSION = 1
RUNNING, FAILED, COMPLETE, DELETING = "running", "failed", "complete", "deleting"


def now() -> datetime.datetime:
    return datetime.datetime.now(datetime.timezone.utc)


class Scored(BaseModel):
    """Something that holds for one scorer only."""

    model_config = ConfigDict(frozen=True)

    signature: str | None = None
    signature_parts: dict[str, str] = {}
    idf_digests: dict[str, str] = {}  # per language


class RunRecord(Scored):
    run_id: str
    state: str
    format_version: int = FORMAT_VERSION
    series: str
    date: datetime.date
    started_at: datetime.datetime
    finished_at: datetime.datetime | None = None
    generation: str
    owner: str
    input: str
    input_fingerprint: str
    settings: str
    recipe: str
    baselines: str = "{}"
    bert_score_hash: str | None = None
    idf_id: str | None = None
    rows: int
    parts: int
    malformed: dict[str, int] = {}
    text_kept: bool
    versions: dict[str, str] = {}
    backends: list[str] = []
    timings: dict[str, float] = {}
    tokens_per_second: float | None = None
    audit: dict[str, float] = {}
    error: str | None = None

    def changed(self, **fields: Any) -> "RunRecord":
        return self.model_copy(update=fields)

    @property
    def config(self) -> Config:
        known = {k: v for k, v in json.loads(self.settings).items() if k in Config.model_fields}
        return Config.checked(known)

    @property
    def scorer_recipe(self) -> Recipe:
        return Recipe.from_dict(json.loads(self.recipe))

    @property
    def scorer_baselines(self) -> dict[str, Baseline | None]:
        stored = json.loads(self.baselines)
        return {language: Baseline(**b) if b else None for language, b in stored.items()}


class Threshold(Scored):
    threshold_id: str
    run_id: str
    metric: str
    value: float
    plain_value: float  # for the score without IDF, which serves runs that fit another IDF
    false_accept_cost: float
    created_at: datetime.datetime

    def rule_for(self, run: Scored) -> tuple[str, float]:
        """The score column to test in that run, and the least value that passes."""
        column = comparable_column(run, self, self.metric, f"the threshold {self.threshold_id}")
        return column, self.value if column == self.metric else self.plain_value


def comparable_column(ours: Scored, theirs: Scored, measure: str, their_name: str) -> str:
    """The measure itself under one IDF, its plain form under two. Refuses two scorers."""
    require_one_scorer(ours.signature_parts, theirs.signature_parts, their_name)
    shared = ours.idf_digests.keys() & theirs.idf_digests.keys()
    same_idf = all(ours.idf_digests[each] == theirs.idf_digests[each] for each in shared)
    return measure if same_idf else f"plain_{measure}"


def require_one_scorer(ours: Mapping[str, str], theirs: Mapping[str, str], their_name: str) -> None:
    if differing := differences(ours, theirs):
        raise InputError(
            f"This run and {their_name} have different scorers, so their scores cannot be "
            f"compared: {'; '.join(differing)}. Score it again with --like."
        )
