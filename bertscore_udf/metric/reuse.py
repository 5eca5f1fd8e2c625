"""Each token's best match, kept for the next night. It does not depend on IDF or a baseline.

A pair's entry is a tag and then its matches, masked. Both tag and mask are a hash of the encoder
and the pair's tokens. So an entry fits only the very same work, and tells nothing to someone
who lacks the texts.
"""

import hashlib
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from bertscore_udf.encoder.attention import positions_within
from bertscore_udf.encoder.tokens import Tokens

_TAG_BYTES, _VALUE = 8, np.dtype("<f4")


class KeptMatches:
    """For pairs whose tokens lie end to end: all candidates, and then all references."""

    def __init__(
        self,
        key: bytes,
        texts: Sequence[tuple[Tokens, Tokens]],
        lengths: np.ndarray,
        width: int,
    ) -> None:
        """A token has `width` values: its similarity, and perhaps its match's place."""
        lengths, self._width = lengths.reshape(2, -1), width
        self._tokens = lengths.sum(axis=0)
        starts = (np.cumsum(lengths).reshape(2, -1) - lengths).T.ravel()
        self._by_pair = np.repeat(starts, lengths.T.ravel()) + positions_within(lengths.T.ravel())
        self._sizes = (self._tokens * width * _VALUE.itemsize).tolist()

        def hashed(pair: tuple[Tokens, Tokens], size: int) -> bytes:
            shape = repr([width, *([*map(len, text.windows)] for text in pair)]).encode()
            secret = b"".join([key, shape, *pair[0].windows, *pair[1].windows])
            return hashlib.shake_128(secret).digest(_TAG_BYTES + size)

        hashes = [*map(hashed, texts, self._sizes)]
        self._tags = [each[:_TAG_BYTES] for each in hashes]
        self._mask = np.frombuffer(b"".join([each[_TAG_BYTES:] for each in hashes]), np.uint8)

    def take(self, lent: Sequence[bytes | None], values: np.ndarray) -> np.ndarray:
        """Fills in `values` [width, tokens] from the entries that fit, and says which did."""
        found = []
        for entries, tag, size in zip(lent, self._tags, self._sizes, strict=True):
            own = entries.partition(tag)[2][:size] if entries else b""
            found.append(own if len(own) == size else b"")
        is_found = np.array([*map(bool, found)])
        plain = np.frombuffer(b"".join(found), np.uint8) ^ self._mask[is_found.repeat(self._sizes)]
        places = self._by_pair[is_found.repeat(self._tokens)]
        values[:, places] = plain.view(_VALUE).reshape(-1, self._width).T
        return is_found

    def entries(self, values: np.ndarray) -> list[bytes]:
        plain = np.ascontiguousarray(values[:, self._by_pair].T, _VALUE).view(np.uint8).ravel()
        masked, bounds = (plain ^ self._mask).tobytes(), np.cumsum([0, *self._sizes]).tolist()
        return [tag + masked[a:b] for tag, (a, b) in zip(self._tags, pairwise(bounds), strict=True)]
