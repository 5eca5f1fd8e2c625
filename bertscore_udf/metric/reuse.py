"""The format of the column `matches`, which lets a later run skip the encoder for a known pair.

The column stores every token's best match. That does not depend on IDF or on a baseline, so the
later run can apply different ones.

A row's value has one entry per reference. An entry is an 8-byte tag, followed by little-endian
float32 values for the candidate's tokens and then the reference's. The tag, and a mask that is
XORed onto the values, come from one SHAKE-128 hash of the encoder's key and the pair's tokens. So
an entry is only used for the same encoder and tokens, and cannot be read without the texts.

Stored runs hold this format: if a byte of it changes, their matches are no longer reused.
"""

import hashlib
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from bertscore_udf.encoder.attention import positions_within
from bertscore_udf.encoder.tokens import Tokens

_TAG_BYTES = 8
_VALUE = np.dtype("<f4")


class MatchCodec:
    """Reads and writes the entries of one chunk of pairs.

    The methods take `values` of shape [values_per_token, tokens], with the tokens of all
    candidates first and then those of all references. `lengths` is in the same order. A token's
    first value is its similarity. If alignments are kept, the second is its match's position.
    """

    def __init__(
        self,
        encoder_key: bytes,
        candidates: Sequence[Tokens],
        references: Sequence[Tokens],
        lengths: np.ndarray,
        values_per_token: int,
    ) -> None:
        self._lengths = lengths
        token_bytes = values_per_token * _VALUE.itemsize
        candidate_bytes, reference_bytes = np.split(lengths * token_bytes, 2)
        entry_bytes = _TAG_BYTES + candidate_bytes + reference_bytes
        self._entry_bounds = np.concatenate([[0], np.cumsum(entry_bytes)])

        # A pair's digest is as long as its entry: the tag, and then the mask.
        self._digests = []
        sizes = entry_bytes.tolist()
        for candidate, reference, size in zip(candidates, references, sizes, strict=True):
            hash_input = encoder_key + _describe_pair(candidate, reference, values_per_token)
            self._digests.append(hashlib.shake_128(hash_input).digest(size))
        self._mask = np.frombuffer(b"".join(self._digests), np.uint8)

        # Where every value lies when the entries are joined and read as 4-byte numbers.
        candidate_starts = self._entry_bounds[:-1] + _TAG_BYTES
        text_starts = np.concatenate([candidate_starts, candidate_starts + candidate_bytes])
        token_starts = np.repeat(text_starts, lengths) + positions_within(lengths) * token_bytes
        # [values_per_token, tokens]
        self._slots = token_starts // _VALUE.itemsize + np.arange(values_per_token)[:, None]

    def restore(self, cached_matches: Sequence[bytes | None], values: np.ndarray) -> np.ndarray:
        """Copies the valid cached entries into `values`. Returns which pairs had one."""
        is_cached = np.zeros(len(self._digests), dtype=bool)
        if not any(cached_matches):
            return is_cached
        entries = list(self._digests)  # a pair without an entry keeps its digest as filler
        for pair, (stored, digest) in enumerate(zip(cached_matches, self._digests, strict=True)):
            if not stored:
                continue
            start = stored.find(digest[:_TAG_BYTES])
            if 0 <= start <= len(stored) - len(digest):
                entries[pair] = stored[start : start + len(digest)]
                is_cached[pair] = True
        unmasked = self._xor_mask(b"".join(entries))
        is_cached_token = np.repeat(np.tile(is_cached, 2), self._lengths)
        np.copyto(values, np.frombuffer(unmasked, _VALUE)[self._slots], where=is_cached_token)
        return is_cached

    def serialize(self, values: np.ndarray, row_bounds: np.ndarray) -> list[bytes]:
        """Returns the column's value per row. Row i has the pairs from row_bounds[i] to [i + 1]."""
        unmasked = np.zeros(len(self._mask) // _VALUE.itemsize, _VALUE)  # XOR turns 0 into the tag
        unmasked[self._slots] = values
        entries = self._xor_mask(unmasked.tobytes())
        byte_bounds = self._entry_bounds[row_bounds].tolist()
        return [entries[start:end] for start, end in pairwise(byte_bounds)]

    def _xor_mask(self, entries: bytes) -> bytes:
        return (np.frombuffer(entries, np.uint8) ^ self._mask).tobytes()


def _describe_pair(candidate: Tokens, reference: Tokens, values_per_token: int) -> bytes:
    """A header with the windows' sizes in bytes, such as `[1, [36], [40]]`, and then the ids."""
    if len(candidate.windows) == len(reference.windows) == 1:  # a faster way to the same bytes
        (candidate_ids,), (reference_ids,) = candidate.windows, reference.windows
        header = b"[%d, [%d], [%d]]" % (values_per_token, len(candidate_ids), len(reference_ids))
        return header + candidate_ids + reference_ids
    window_sizes = [[len(window) for window in text.windows] for text in (candidate, reference)]
    header = repr([values_per_token, *window_sizes]).encode()
    return b"".join([header, *candidate.windows, *reference.windows])
