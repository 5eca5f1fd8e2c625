"""Inverse document frequency: idf(t) = ln((N + 1) / (df(t) + 1)), per language."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Protocol

import numpy as np
import pandas as pd

from bertscore_udf.encoder.tokens import Tokenizer, ids_of, lengths_of, windows_of
from bertscore_udf.errors import warn

SMALL_CORPUS = 100  # distinct references
COUNT_COLUMNS = ["language", "token_id", "document_count"]
# A table of counts has two reserved token ids: for the distinct references, and for all of them.
_DISTINCT, _DOCUMENTS = -2, -1
_TEXTS_AT_ONCE = 256


class Weights(Protocol):
    def weights(self, language: str, ids: np.ndarray) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Frequencies:
    documents: int
    token_ids: np.ndarray  # ascending
    counts: np.ndarray

    @cached_property
    def digest(self) -> str:
        numbers = np.concatenate([[self.documents], self.token_ids, self.counts]).astype("<i8")
        return hashlib.sha256(numbers.tobytes()).hexdigest()[:16]

    @cached_property
    def dense(self) -> np.ndarray:
        """The weights by token id. All higher ids are unseen, and share the last entry."""
        counts = np.zeros(self.token_ids.max(initial=0) + 2)
        counts[self.token_ids] = self.counts
        return np.log((self.documents + 1) / (counts + 1))


@dataclass(frozen=True)
class Idf:
    languages: Mapping[str, Frequencies]

    @property
    def digests(self) -> dict[str, str]:
        return {language: self.languages[language].digest for language in sorted(self.languages)}

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(repr(self.digests).encode()).hexdigest()[:16]

    def weights(self, language: str, ids: np.ndarray) -> np.ndarray:
        if language not in self.languages:
            return np.zeros(len(ids))
        return self.languages[language].dense.take(ids, mode="clip")


def count_documents(
    references: Iterable[tuple[str, str | None, int]], tokenizer: Tokenizer
) -> pd.DataFrame:
    """Counts document frequencies: the references that contain a token in their scored part.

    Takes (language, text, how many times it occurs) for every distinct text.
    """
    counters: dict[str, Counter[int]] = defaultdict(Counter)
    remaining = iter(references)
    while block := list(islice(remaining, _TEXTS_AT_ONCE)):
        tokens = tokenizer.tokenize(text for _, text, _ in block)
        block = [row for row in block if tokens[row[1]].size]
        windows = windows_of(tokens[text] for _, text, _ in block)
        body = ids_of(windows)[tokenizer.in_body(lengths_of(windows))].tolist()
        start = 0
        for language, text, times in block:
            end = start + tokens[text].size
            token_ids = {_DOCUMENTS, *body[start:end]}
            # Counter.update is faster with a set than with a mapping.
            counters[language].update(token_ids if times == 1 else dict.fromkeys(token_ids, times))
            counters[language][_DISTINCT] += 1
            start = end
    rows = [
        (language, token_id, count)
        for language, counter in counters.items()
        for token_id, count in counter.items()
    ]
    return pd.DataFrame(rows, columns=COUNT_COLUMNS)


def idf_from_counts(counts: pd.DataFrame) -> Idf:
    """Takes the summed rows of `count_documents`. Warns if the corpus is too small."""
    languages, small = {}, []
    for language, rows in counts.sort_values("token_id").groupby("language"):
        ids, document_counts = (rows[name].to_numpy("int64") for name in COUNT_COLUMNS[1:])
        distinct, documents = document_counts[:2].tolist()
        languages[str(language)] = Frequencies(documents, ids[2:], document_counts[2:])
        if distinct < SMALL_CORPUS:
            small.append(f"{distinct} ({language})")
    if small:
        warn(
            f"Too few distinct references for IDF: {', '.join(small)}. Under {SMALL_CORPUS} the "
            "weights are mostly noise. Turn IDF off (--no-idf), or take it from a larger corpus."
        )
    return Idf(languages)
