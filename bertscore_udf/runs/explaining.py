"""Rebuilds a run's scorer on the driver, to explain one of its rows."""

import json
from typing import TYPE_CHECKING

from pyspark.sql import functions as F

from bertscore_udf.config import ScorerOptions, SignalSettings
from bertscore_udf.errors import InputError
from bertscore_udf.metric.rows import Pair
from bertscore_udf.runs.review import require_texts
from bertscore_udf.runs.stored_run import StoredRun
from bertscore_udf.runs.stored_scorer import stored_scorer
from bertscore_udf.signals import enabled_signals
from bertscore_udf.signals.correct.signal import with_fit
from bertscore_udf.tables.schemas import PAIRS
from bertscore_udf.tables.statistics import fit_of

if TYPE_CHECKING:
    from bertscore_udf.metric.explanation import Explanation


def explain_row(
    run: StoredRun, row_id: str, device: str | None, trust_remote_code: bool
) -> "Explanation":
    from bertscore_udf.encoder.model import LoadedModel
    from bertscore_udf.scoring_task import ScoringTask, explained

    require_texts(run)
    rows = run.read(PAIRS).where(F.col("id") == row_id).collect()
    if not rows:
        raise InputError(f'The run "{run.record.run_id}" has no row with the id "{row_id}".')
    if rows[0]["problem"]:
        raise InputError(f"There is nothing to explain: {rows[0]['problem']}.")
    options = ScorerOptions.checked({"trust_remote_code": trust_remote_code})
    scorer = stored_scorer(run.tables, run.record, options)
    row, columns = rows[0], json.dumps({"prompt": rows[0]["prompt"] or ""})
    pair = Pair(row["candidate"], tuple(row["references"]), row["language"], columns)
    built_in = run.config.section(SignalSettings).model_copy(update={"signal": ()})
    model = LoadedModel.load(*scorer.settings.model_key, device)
    signals = with_fit(enabled_signals(built_in, scorer.settings), fit_of(run.tables, run.record))
    return explained(ScoringTask(model, scorer, signals), pair)
