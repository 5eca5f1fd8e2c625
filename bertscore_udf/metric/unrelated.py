"""What an encoder gives unrelated texts, on a few fixed ones, so that no night can move it."""

from dataclasses import replace

import numpy as np

from bertscore_udf.encoder.model import LoadedModel
from bertscore_udf.metric.fit import FittedScorer
from bertscore_udf.metric.pair_scorer import PairScorer
from bertscore_udf.metric.rows import Pair
from bertscore_udf.metric.settings import ScorerSettings

_TEXTS = (
    "The parcel left our depot on Monday and should reach you within three days.",
    "Most volcanoes form where two plates of the earth's crust meet.",
    "She had never played the violin in front of so many people.",
    "Restart the router, then wait until its green light stops blinking.",
    "Patients with a high fever were given fluids and kept overnight.",
    "The court ruled that the contract was void from the start.",
    "Whisk the eggs with sugar before you fold in the flour.",
    "Our team lost in the final minutes after a disputed penalty.",
)
_known: dict[object, float] = {}


def unrelated_similarity(model: LoadedModel, settings: ScorerSettings) -> float:
    if settings.model_key not in _known:
        scorer = FittedScorer(replace(settings, idf=False, rescale=False))
        pairs = [Pair(a, (b,), "en") for a in _TEXTS for b in _TEXTS if a != b]
        recall = PairScorer(model, scorer).score(pairs)["raw_recall"].to_numpy()
        _known[settings.model_key] = min(0.99, float(np.nan_to_num(recall).mean()))
    return _known[settings.model_key]
