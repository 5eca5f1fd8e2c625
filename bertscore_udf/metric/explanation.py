"""Why a pair got its scores: each word's best match, and what it cost."""

from dataclasses import dataclass, field

import numpy as np

from bertscore_udf.display import Displayed
from bertscore_udf.encoder.cache import VectorCache
from bertscore_udf.encoder.device import exact_arithmetic, to_device
from bertscore_udf.encoder.model import LoadedModel
from bertscore_udf.encoder.tokens import Tokenizer, Tokens, ids_of, lengths_of
from bertscore_udf.errors import InputError
from bertscore_udf.metric.alignment import ALIGNMENT
from bertscore_udf.metric.claims import Claim, ClaimChecker
from bertscore_udf.metric.fit import FittedScorer
from bertscore_udf.metric.matching import MatchPlan, Side
from bertscore_udf.metric.pair_scorer import PairScorer
from bertscore_udf.metric.rows import Pair, prepare
from bertscore_udf.metric.statuses import OK
from bertscore_udf.metric.weighting import weigh

MATRIX_WORDS = 60


@dataclass(frozen=True)
class Word:
    text: str
    similarity: float  # of its tokens to their best matches
    weight: float  # a text's weights sum to 1
    cost: float  # weight × (1 − similarity); a text's costs sum to 1 − its raw score


@dataclass(frozen=True)
class Explanation(Displayed):
    scores: dict[str, float | None]  # precision, recall, f1 and their raw forms
    signature: str
    candidate: list[Word]  # against the reference that gave the best precision
    reference: list[Word]  # of the reference that gave the best recall
    matrix: list[list[float]]  # [candidate word][reference word], the first words of each
    claims: list[Claim] = field(default_factory=list)  # each sentence, if claims are checked
    correct: float | None = None
    correct_reason: str | None = None


@dataclass(frozen=True)
class _Match:
    candidate: list[Word]
    reference: list[Word]
    matrix: list[list[float]]


def explain(
    model: LoadedModel, scorer: FittedScorer, pair: Pair, checker: ClaimChecker | None = None
) -> Explanation:
    (row,) = prepare([pair], model.tokenizer, scorer.settings.references == "pooled")
    if row.status != OK:
        raise InputError(f"There is nothing to explain: this pair's status is {row.status}.")
    scored = PairScorer(model, scorer, align=checker is not None).score([pair]).iloc[0]
    names = [f"{kind}{name}" for kind in ("", "raw_") for name in ("precision", "recall", "f1")]
    with exact_arithmetic(model.encoder.device):
        cache = VectorCache(model.encoder)
        matches = [
            _match(model, scorer, cache, [row.candidate, reference], row.language)
            for _, reference in row.references
        ]
    precise = min(matches, key=lambda match: sum(word.cost for word in match.candidate))
    complete = min(matches, key=lambda match: sum(word.cost for word in match.reference))
    scores = {name: None if np.isnan(scored[name]) else float(scored[name]) for name in names}
    (checked,) = (
        checker.check([scored[ALIGNMENT]], str(model.encoder.device)) if checker else [None]
    )
    claims = checked.claims if checked else []
    return Explanation(
        scores, scorer.signature, precise.candidate, complete.reference, complete.matrix, claims
    )


def _match(
    model: LoadedModel, scorer: FittedScorer, cache: VectorCache, texts: list[Tokens], language: str
) -> _Match:
    weighted = weigh(texts, [language] * 2, model.tokenizer, scorer.idf)
    split = weighted.lengths[:1]
    located, steps = cache.plan([window for text in texts for window in text.windows])
    for step in steps:
        step()
    rows = np.split(located, split)
    sides = [Side(own, np.array([len(own)])) for own in rows]
    plan = MatchPlan(sides[0], sides[1], model.encoder.budget, places=False)
    found = plan.read(plan.run(cache.vectors).cpu().numpy())
    best = np.split(found.similarity, split)
    words, shown = [], []
    for side, weights in enumerate(np.split(weighted.weights[0], split)):
        groups = _word_groups(model.tokenizer, texts[side], weights)
        words.append([_word(text, best[side][at], weights[at]) for text, at in groups])
        shown.append([rows[side][at] for _, at in groups[:MATRIX_WORDS]])
    left, right = (
        cache.vectors[to_device(np.concatenate(own), model.encoder.device)] for own in shown
    )
    matrix = (left @ right.T).cpu().numpy()
    for axis, own in enumerate(shown):
        starts = np.cumsum([0, *map(len, own)])[:-1]
        matrix = np.maximum.reduceat(matrix, starts, axis=axis)
    return _Match(words[0], words[1], matrix.tolist())


def _word_groups(
    tokenizer: Tokenizer, text: Tokens, weights: np.ndarray
) -> list[tuple[str, list[int]]]:
    """Words with their tokens' positions. An end token that has weight counts as a word."""
    ids, body = ids_of(text.windows).tolist(), tokenizer.in_body(lengths_of(text.windows))
    groups: list[list[int]] = []
    for at, token in enumerate(ids):
        if at and body[at] and body[at - 1] and not tokenizer.starts_word(ids[at - 1], token):
            groups[-1].append(at)
        elif body[at] or weights[at]:
            groups.append([at])
    vocabulary = tokenizer.vocabulary
    return [
        (
            vocabulary.decode([ids[at] for at in group]).strip() or vocabulary.piece(ids[group[0]]),
            group,
        )
        for group in groups
    ]


def _word(text: str, best: np.ndarray, weights: np.ndarray) -> Word:
    weight = float(weights.sum())
    similarity = float(best @ weights / weight if weight else best.mean())
    return Word(text, similarity, weight, weight * (1 - similarity))
