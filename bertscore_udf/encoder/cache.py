"""The vectors of recently used windows, in one tensor of bounded size on the encoder's device."""

from collections.abc import Sequence

import numpy as np
import torch

from bertscore_udf.encoder.attention import positions_within
from bertscore_udf.encoder.device import to_device
from bertscore_udf.encoder.loading import Encoder
from bertscore_udf.encoder.tokens import ID_BYTES, Window, lengths_of

_FEWEST_TOKENS = 65_536  # 256 MB for roberta-large
_BATCHES = 8


class VectorCache:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self.clear()

    @property
    def capacity(self) -> int:
        return max(_FEWEST_TOKENS, _BATCHES * self._encoder.budget)

    def clear(self) -> None:
        self.vectors = self._allocate(0)  # [tokens, hidden]
        self._starts: dict[Window, int] = {}  # least recently used first
        self._used = 0

    def rows(self, windows: Sequence[Window]) -> np.ndarray:
        """Where each token of the windows lies in `vectors`, until the next call."""
        missing, wanted = [], dict.fromkeys(windows)
        for window in wanted:
            if window in self._starts:
                self._starts[window] = self._starts.pop(window)
            else:
                missing.append(window)
        missing.sort(key=len)
        needed = int(lengths_of(missing).sum())
        if self._used + needed > len(self.vectors):
            self._make_room(needed, keep_at_least=len(wanted) - len(missing))
        start = self._used
        for vectors in self._encoder.encode(missing):
            self.vectors[start : start + len(vectors)] = vectors
            start += len(vectors)
        self._append(missing)
        return self._locate(windows)

    def _make_room(self, needed: int, keep_at_least: int) -> None:
        kept: list[Window] = []
        size = 0
        for window in reversed(self._starts):
            if len(kept) >= keep_at_least and size >= min(
                self.capacity // 2, self.capacity - needed
            ):
                break
            kept.append(window)
            size += len(window) // ID_BYTES
        kept.reverse()
        vectors = self.vectors.index_select(0, to_device(self._locate(kept), self._encoder.device))
        if size + needed > len(self.vectors):
            self.vectors = self._allocate(max(self.capacity, size + needed))
        self.vectors[:size] = vectors
        self._starts, self._used = {}, 0
        self._append(kept)

    def _append(self, windows: Sequence[Window]) -> None:
        for window in windows:
            self._starts[window] = self._used
            self._used += len(window) // ID_BYTES

    def _locate(self, windows: Sequence[Window]) -> np.ndarray:
        lengths = lengths_of(windows)
        starts = np.fromiter(map(self._starts.__getitem__, windows), dtype=np.int64)
        return np.repeat(starts, lengths) + positions_within(lengths)

    def _allocate(self, tokens: int) -> torch.Tensor:
        shape = (tokens, self._encoder.hidden)
        return torch.empty(shape, dtype=torch.float32, device=self._encoder.device)
