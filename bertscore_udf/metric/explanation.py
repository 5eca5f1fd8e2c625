"""Why a pair got its scores: each word's best match, and what it cost."""

from dataclasses import dataclass, field

import numpy as np

from bertscore_udf.display import Displayed
from bertscore_udf.encoder.cache import VectorCache
from bertscore_udf.encoder.device import exact_arithmetic, to_device
from bertscore_udf.encoder.model import LoadedModel
from bertscore_udf.encoder.tokens import Tokenizer, Tokens, ids_of, lengths_of, windows_of
from bertscore_udf.errors import InputError
from bertscore_udf.metric.alignment import ALIGNMENT
from bertscore_udf.metric.claims import Claim, ClaimChecker
from bertscore_udf.metric.fit import FittedScorer
from bertscore_udf.metric.matching import MatchPlan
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
    best_precision = min(matches, key=lambda match: sum(word.cost for word in match.candidate))
    best_recall = min(matches, key=lambda match: sum(word.cost for word in match.reference))
    scores = {name: None if np.isnan(scored[name]) else float(scored[name]) for name in names}
    claims = []
    if checker:
        claims = checker.check([scored[ALIGNMENT]], str(model.encoder.device))[0].claims
    return Explanation(
        scores,
        scorer.signature,
        best_precision.candidate,
        best_recall.reference,
        best_recall.matrix,
        claims,
    )


def _match(
    model: LoadedModel, scorer: FittedScorer, cache: VectorCache, texts: list[Tokens], language: str
) -> _Match:
    weighted = weigh(texts, [language] * 2, model.tokenizer, scorer.idf)
    vector_rows, steps = cache.plan(windows_of(texts))
    for step in steps:
        step()
    plan = MatchPlan(vector_rows, weighted.lengths, model.encoder.budget, places=False)
    (best,) = plan.read(plan.run(cache.vectors).cpu().numpy())

    words, matrix_rows = [], []
    for text, side in zip(texts, np.split(np.arange(len(best)), weighted.lengths[:1]), strict=True):
        rows, similarity, weights = vector_rows[side], best[side], weighted.weights[0, side]
        groups = _word_groups(model.tokenizer, text, weights)
        words.append([_word(word, similarity[tokens], weights[tokens]) for word, tokens in groups])
        matrix_rows.append([rows[tokens] for _, tokens in groups[:MATRIX_WORDS]])

    # Two words' similarity is the highest between any of their tokens.
    left, right = (
        cache.vectors[to_device(np.concatenate(rows_by_word), model.encoder.device)]
        for rows_by_word in matrix_rows
    )
    matrix = (left @ right.T).cpu().numpy()
    for axis, rows_by_word in enumerate(matrix_rows):
        word_starts = np.cumsum([0, *map(len, rows_by_word)])[:-1]
        matrix = np.maximum.reduceat(matrix, word_starts, axis=axis)
    return _Match(words[0], words[1], matrix.tolist())


def _word_groups(
    tokenizer: Tokenizer, text: Tokens, weights: np.ndarray
) -> list[tuple[str, list[int]]]:
    """Words with their tokens' positions. An end token that has weight counts as a word."""
    ids, body = ids_of(text.windows).tolist(), tokenizer.in_body(lengths_of(text.windows))
    groups: list[list[int]] = []
    for position, token in enumerate(ids):
        follows_text = position > 0 and body[position - 1]
        if body[position] and follows_text and not tokenizer.starts_word(ids[position - 1], token):
            groups[-1].append(position)
        elif body[position] or weights[position]:
            groups.append([position])
    words = []
    for positions in groups:
        word_ids = [ids[position] for position in positions]
        word = tokenizer.vocabulary.decode(word_ids).strip()
        words.append((word or tokenizer.vocabulary.piece(word_ids[0]), positions))
    return words


def _word(text: str, best: np.ndarray, weights: np.ndarray) -> Word:
    weight = float(weights.sum())
    similarity = float(best @ weights / weight if weight else best.mean())
    return Word(text, similarity, weight, weight * (1 - similarity))
