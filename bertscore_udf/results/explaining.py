"""Rebuilds a run's scorer on the driver, to explain one of its rows."""

from dataclasses import replace
from typing import TYPE_CHECKING

from pyspark.sql import functions as F

from bertscore_udf.errors import InputError
from bertscore_udf.metric.checkpoint import find_checkpoint
from bertscore_udf.metric.rows import Pair
from bertscore_udf.metric.signature import Metric
from bertscore_udf.results.decisions import StoredRun
from bertscore_udf.results.labelling import require_texts
from bertscore_udf.storage.schemas import PAIRS
from bertscore_udf.storage.statistics import load_idf

if TYPE_CHECKING:
    from bertscore_udf.metric.explanation import Explanation


def explain_row(
    run: StoredRun, row_id: str, device: str | None, trust_remote_code: bool
) -> "Explanation":
    from bertscore_udf.metric.engine import Engine
    from bertscore_udf.metric.explanation import explain

    require_texts(run)
    record, recipe = run.record, run.record.scorer_recipe
    rows = run.read(PAIRS).where(F.col("id") == row_id).collect()
    if not rows:
        raise InputError(f'The run "{record.run_id}" has no row with the id "{row_id}".')
    if rows[0]["problem"]:
        raise InputError(f"There is nothing to explain: {rows[0]['problem']}.")
    stored = recipe.checkpoint
    if stored.local:
        find_checkpoint(stored.source, stored.revision, trust_remote_code)  # refuses changed files
    recipe = replace(recipe, checkpoint=replace(stored, trust_remote_code=trust_remote_code))
    idf = (
        load_idf(run.tables, record.idf_id, recipe)
        if record.idf_id and record.idf_digests
        else None
    )
    pair = Pair(rows[0]["candidate"], tuple(rows[0]["references"]), rows[0]["language"])
    return explain(Engine(recipe, device), Metric(recipe, idf, record.scorer_baselines), pair)
