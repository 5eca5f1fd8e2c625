"""Weights that average the tokens' best matches into precision and recall."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bertscore_udf.encoder.tokens import Tokenizer, Tokens, ids_of, lengths_of, windows_of
from bertscore_udf.metric.idf import Weights


class Weighted(NamedTuple):
    """The token weights of several concatenated texts. A text's weights sum to 1."""

    weights: np.ndarray  # [2, tokens]: the chosen weights, and those without IDF
    lengths: np.ndarray
    has_equal_weights: np.ndarray  # per text: IDF gave every token 0, so IDF is not used

    def means(self, similarity: np.ndarray) -> np.ndarray:
        """[2, texts]: the weighted means of the tokens' best similarities."""
        starts = np.cumsum(self.lengths) - self.lengths
        return np.add.reduceat(self.weights * similarity, starts, axis=1)


def weigh(
    texts: Sequence[Tokens], languages: Sequence[str], tokenizer: Tokenizer, idf: Weights | None
) -> Weighted:
    windows = windows_of(texts)
    ids, window_lengths = ids_of(windows), lengths_of(windows)
    window_counts = np.array([len(text.windows) for text in texts])
    lengths = np.add.reduceat(window_lengths, np.cumsum(window_counts) - window_counts)
    starts = np.cumsum(lengths) - lengths
    in_body = tokenizer.in_body(window_lengths)
    uniform = (in_body | np.isin(ids, list(tokenizer.vocabulary.weighed))).astype(np.float64)
    chosen, has_equal_weights = uniform, np.zeros(len(texts), dtype=bool)
    if idf is not None:
        chosen = np.zeros(len(ids))
        text_languages = np.array(languages, dtype=object)
        for language in set(languages):
            in_language = np.repeat(text_languages == language, lengths) & in_body
            chosen[in_language] = idf.weights(language, ids[in_language])
        has_equal_weights = np.add.reduceat(chosen, starts) <= 0
        chosen = np.where(np.repeat(has_equal_weights, lengths), uniform, chosen)
    weights = np.stack([chosen, uniform])
    weights /= np.repeat(np.add.reduceat(weights, starts, axis=1), lengths, axis=1)
    return Weighted(weights, lengths, has_equal_weights)


def harmonic_mean(precision: np.ndarray, recall: np.ndarray) -> np.ndarray:
    total = precision + recall
    return np.divide(2 * precision * recall, total, out=np.zeros_like(total), where=total != 0)
