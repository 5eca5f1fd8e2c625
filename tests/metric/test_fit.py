import pickle
from dataclasses import FrozenInstanceError, replace
from pathlib import Path

import pytest
import torch

from bertscore_udf import Scorer
from bertscore_udf.compat import BERTScorer
from bertscore_udf.metric.corpus import ListCorpus
from bertscore_udf.metric.fit import FittedScorer, fit
from bertscore_udf.metric.rows import Pair
from tests.support import LAYER, make_rows, texts

PAIRS = texts(make_rows(25))


def test_a_fit_is_frozen_pickles_and_asks_only_for_what_it_lacks(scorer):
    settings = replace(scorer._settings, idf=True, rescale=True)

    def corpus(references, *languages):
        pairs = [Pair(None, (text,), language) for text in references for language in languages]
        return ListCorpus(pairs, scorer._model, settings)

    first = fit(FittedScorer(settings), corpus(PAIRS[1], "en"), ["en"])
    with pytest.raises(FrozenInstanceError):
        first.idf = None
    copy = pickle.loads(pickle.dumps(first))
    assert (copy.signature, copy.idf_id) == (first.signature, first.idf_id)
    assert fit(first, None, ["en"]).signature == first.signature

    second = fit(first, corpus(PAIRS[0], "en", "de"), ["de", "en"])
    assert second.baselines["en"] == first.baselines["en"] != second.baselines["de"]
    assert second.idf.digests["en"] == first.idf.digests["en"] != second.idf.digests["de"]


def test_both_scorers_pickle_without_their_weights(tiny):
    weights = (Path(tiny) / "model.safetensors").stat().st_size
    ours = Scorer(tiny, layer=LAYER, idf_corpus=PAIRS[0])
    drop_in = BERTScorer(tiny, LAYER, idf=True, idf_sents=PAIRS[0])
    expected = ours.score(*PAIRS), drop_in.score(*PAIRS)
    pickled = pickle.dumps((ours, drop_in))
    assert len(pickled) < weights / 10
    ours, drop_in = pickle.loads(pickled)
    assert ours.score(*PAIRS).equals(expected[0])
    assert torch.equal(drop_in.score(*PAIRS)[2], expected[1][2])
