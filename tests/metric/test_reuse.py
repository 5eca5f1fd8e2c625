"""Cached matches and repeated pairs, without Spark."""

import hashlib
import json
from dataclasses import replace
from pathlib import Path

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
from bertscore_udf.signals.claims import Claims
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


@pytest.mark.parametrize(
    ("words", "header", "window_words"),
    [(2, b"[1, [16], [12]]", [2]), (80, b"[1, [168, 168], [12]]", [40, 40])],
)
def test_an_entry_in_the_released_format_is_reused(scorer, tiny, words, header, window_words):
    vocabulary = (Path(tiny) / "vocab.txt").read_text(encoding="utf-8").split("\n")
    windows = [["late"] * count for count in window_words] + [["paid"]]
    ids = [vocabulary.index(token) for window in windows for token in ("[CLS]", *window, "[SEP]")]
    encoder = scorer._settings.checkpoint.revision, LAYER, "float32", 1
    key = hashlib.sha256(repr(encoder).encode()).digest()
    hashed = hashlib.shake_128(key + header + np.array(ids, "<i4").tobytes())
    digest = hashed.digest(8 + 4 * len(ids))
    similarities = np.array([0.25] * (len(ids) - 3) + [0.75] * 3, "<f4")
    masked = similarities.view(np.uint8) ^ np.frombuffer(digest[8:], np.uint8)
    entry = digest[:8] + masked.tobytes()

    scores, tokens = night(scorer, [Pair("late " * words, ("paid",), "en")], [entry])
    assert (tokens, scores["matches"][0]) == (0, entry)
    assert scores[["precision", "recall"]].iloc[0].tolist() == pytest.approx([0.25, 0.75])


@pytest.mark.parametrize("block_rows", [1, 3, 100])
def test_claims_ignore_markdown_wherever_a_chunk_ends(scorer, tiny_nli, monkeypatch, block_rows):
    monkeypatch.setattr("bertscore_udf.metric.rows._BLOCK_ROWS", block_rows)
    claims = Claims.configured(SignalSettings(claims_model=tiny_nli), scorer._settings)
    task = ScoringTask(scorer._model, scorer._start, claims)
    bold = [pair._replace(candidate=f"**{pair.candidate}**") for pair in PAIRS[:5]]
    with_marks, without_marks = (pd.concat(task.run([pairs])) for pairs in (bold, PAIRS[:5]))

    def support(scores):
        return [json.loads(signals)["support"] for signals in scores["signals"]]

    assert support(with_marks) == pytest.approx(support(without_marks), abs=1e-5)
    assert with_marks["candidate_tokens"].tolist() == list(without_marks["candidate_tokens"] + 4)


def test_what_is_kept_looks_random(scorer):
    equal = [Pair(row["reference"] * 3, (row["reference"] * 3,), "en") for row in ROWS]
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
