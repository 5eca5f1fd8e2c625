import json

import pandas as pd

from bertscore_udf.config import SignalSettings
from bertscore_udf.metric.rows import Pair
from bertscore_udf.scoring_task import ScoringTask
from bertscore_udf.signals import enabled_signals


def graded(scorer, rows, language="en", cached_matches=None, **settings):
    """Each row is an answer, one reference or several, and perhaps a question."""
    pairs = [
        Pair(
            answer,
            references if isinstance(references, tuple) else (references,),
            language,
            cached_matches=None if cached_matches is None else cached_matches[at],
            question="".join(question),
        )
        for at, (answer, references, *question) in enumerate(rows)
    ]
    signals = enabled_signals(SignalSettings(**settings), scorer._settings)
    task = ScoringTask(scorer._model, scorer._fit(pairs), signals, keeps_matches=True)
    scores = pd.concat(task.run([pairs]), ignore_index=True)
    assert not any("signal_failed" in flags for flags in scores["flags"])
    return scores.assign(correct=[json.loads(text).get("correct") for text in scores["signals"]])
