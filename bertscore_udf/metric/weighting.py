"""From each token's best match to precision and recall, with and without IDF."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bertscore_udf.encoder.tokens import Tokenizer, Tokens, ids_of, lengths_of
from bertscore_udf.metric.idf import Weights


class Weighted(NamedTuple):
    """Texts laid end to end."""

    weights: np.ndarray  # [2, tokens]: as asked for, and without IDF; a text's sum to 1
    lengths: np.ndarray
    fell_back: np.ndarray  # per text: IDF gave every token 0, so its weights are equal

    def means(self, best: np.ndarray) -> np.ndarray:
        return np.add.reduceat(self.weights * best, np.cumsum(self.lengths) - self.lengths, axis=1)


def weigh(
    texts: Sequence[Tokens], languages: Sequence[str], tokenizer: Tokenizer, idf: Weights | None
) -> Weighted:
    windows = [window for text in texts for window in text.windows]
    ids, window_lengths = ids_of(windows), lengths_of(windows)
    counts = np.array([len(text.windows) for text in texts])
    lengths = np.add.reduceat(window_lengths, np.cumsum(counts) - counts)
    starts = np.cumsum(lengths) - lengths
    body = tokenizer.in_body(window_lengths)
    plain = (body | np.isin(ids, list(tokenizer.vocabulary.weighed))).astype(np.float64)
    chosen, fell_back = plain, np.zeros(len(texts), dtype=bool)
    if idf is not None:
        chosen = np.zeros(len(ids))
        for language in set(languages):
            own = np.repeat([each == language for each in languages], lengths) & body
            chosen[own] = idf.weights(language, ids[own])
        fell_back = np.add.reduceat(chosen, starts) <= 0
        chosen = np.where(np.repeat(fell_back, lengths), plain, chosen)
    weights = np.stack([chosen, plain])
    weights /= np.repeat(np.add.reduceat(weights, starts, axis=1), lengths, axis=1)
    return Weighted(weights, lengths, fell_back)


def harmonic_mean(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    total = precision + recall
    return np.divide(2 * precision * recall, total, out=np.zeros_like(total), where=total != 0)
