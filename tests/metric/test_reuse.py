"""Cached matches and repeated pairs, without Spark."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bertscore_udf import Scorer
from bertscore_udf.config import SignalSettings
from bertscore_udf.metric.columns import SCORES
from bertscore_udf.metric.pair_scorer import PairScorer
from bertscore_udf.metric.rows import Pair
from bertscore_udf.scoring_task import ScoringTask
from bertscore_udf.signals import enabled_signals
from tests.support import LAYER, make_rows

ROWS = make_rows(24)
PAIRS = [Pair(row["candidate"], (row["reference"],), "en") for row in ROWS]
PAIRS += [
    Pair("**we sent** your refund in full today", ("we will send your refund in a week.",), "en"),
    Pair("the parcel is lost", ("we found the parcel", None, "a box was late"), "en"),
    Pair("late " * 150, ("the order was late " * 40,), "en"),  # in windows
]


def night(scorer, pairs, cached_matches=None, corpus=PAIRS):
    """Its scores, and the tokens that it encoded."""
    signals = enabled_signals(SignalSettings(), scorer._settings)
    task = ScoringTask(scorer._model, scorer._fit(corpus), signals, keeps_matches=True)
    if cached_matches is not None:
        pairs = [
            pair._replace(cached_matches=matches)
            for pair, matches in zip(pairs, cached_matches, strict=True)
        ]
    before = scorer._model.encoder.tokens_encoded
    scores = pd.concat(task.run([pairs[:10], pairs[10:]]), ignore_index=True)
    return scores, scorer._model.encoder.tokens_encoded - before


def assert_same(scores, fresh):
    assert scores[list(SCORES)].to_numpy() == pytest.approx(fresh[list(SCORES)], abs=1e-5)
    correct = [[json_number(signals) for signals in frame["signals"]] for frame in (scores, fresh)]
    assert correct[0] == pytest.approx(correct[1], abs=1e-5)


def json_number(signals):
    return float(signals.partition(":")[2].rstrip("}"))


@pytest.mark.parametrize("references", ["best", "pooled"])
def test_kept_matches_are_weighed_again_and_nothing_is_encoded(tiny, references):
    scorer = Scorer(tiny, layer=LAYER, rescale=False, idf=True, references=references)
    first, _ = night(scorer, PAIRS)
    traffic = PAIRS[:3] * 40 + PAIRS
    scores, tokens = night(scorer, PAIRS, first["matches"], traffic)
    assert (tokens, scores["reused"].all(), first["reused"].any()) == (0, True, False)
    assert_same(scores, night(scorer, PAIRS, corpus=traffic)[0])
    assert (scores["f1"] - first["f1"]).abs().max() > 0.01
    assert scores["matches"].tolist() == first["matches"].tolist()


@pytest.mark.parametrize("change", [{"layer": 1}, {"dtype": "bfloat16"}, {"model": "other"}])
def test_matches_of_another_encoder_are_not_taken(scorer, tiny, tiny_nli, change):
    change = {"model": tiny_nli} if "model" in change else change
    other = Scorer(**{"model": tiny, "layer": LAYER, "rescale": False} | change)
    scores, _ = night(other, PAIRS, night(scorer, PAIRS)[0]["matches"])
    assert not scores["reused"].any()
    assert_same(scores, night(other, PAIRS)[0])


def test_matches_of_other_texts_or_cut_short_are_not_taken(scorer):
    fresh, _ = night(scorer, PAIRS)
    for cached_matches in (np.roll(fresh["matches"], 1), fresh["matches"].str[:11]):
        scores, _ = night(scorer, PAIRS, cached_matches)
        assert not scores["reused"].any()
        assert_same(scores, fresh)


def test_what_is_kept_looks_random(scorer):
    equal = [Pair(text := row["reference"] * 3, (text,), "en") for row in ROWS]
    kept = np.frombuffer(b"".join(night(scorer, equal)[0]["matches"]), np.uint8)
    assert np.bincount(kept).max() < 0.02 * len(kept)  # unmasked, it is 1.0 again and again


def test_a_repeated_pair_is_scored_once_and_every_row_comes_back(scorer):
    rows = [pair for index, pair in enumerate(PAIRS) for _ in range(1 + index % 3)]
    rows += [Pair(None, ("a",), "en")] * 2
    (scores, tokens), (fresh, once) = night(scorer, rows), night(scorer, PAIRS)
    assert_same(scores[:-2], fresh.take([PAIRS.index(pair) for pair in rows[:-2]]))
    assert (tokens, scores["reused"].sum()) == (once, len(rows) - len(PAIRS) - 2)


def test_alignments_are_kept_for_claims(scorer):
    fitted = replace(scorer._fit(PAIRS), idf=None)

    def aligned(pairs):
        stream = PairScorer(scorer._model, fitted, align=True, keeps_matches=True).stream([pairs])
        return pd.concat([scores for _, scores in stream])

    first = aligned(PAIRS)
    again = aligned(
        [
            pair._replace(cached_matches=matches)
            for pair, matches in zip(PAIRS, first["matches"], strict=True)
        ]
    )
    assert again["reused"].all()
    for one, other in zip(first["alignment"], again["alignment"], strict=True):
        assert one.candidate.place.tolist() == other.candidate.place.tolist()
        assert one.reference.place.tolist() == other.reference.place.tolist()
