"""The vectors of recently used windows, in one tensor of bounded size on the encoder's device."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from bertscore_udf.encoder.attention import positions_within
from bertscore_udf.encoder.device import to_device
from bertscore_udf.encoder.device_queue import Step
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
        self._used = self._size = 0
        self._is_as_planned = True

    def take_step(self, step: Step) -> object:
        """After a step has failed, the later ones' indices may lie outside `vectors`.

        On CUDA such an index ends the context, so they are not taken.
        """
        if not self._is_as_planned:
            raise torch.cuda.OutOfMemoryError("An earlier step failed")
        self._is_as_planned = False
        result = step()
        self._is_as_planned = True
        return result

    def plan(self, windows: Sequence[Window]) -> tuple[np.ndarray, list[Step]]:
        """Where each token will lie in `vectors` once the device has taken these steps.

        It holds until the next plan's steps, so the host can plan ahead of the device.
        """
        missing, wanted, steps = [], dict.fromkeys(windows), list[Step]()
        for window in wanted:
            if window in self._starts:
                self._starts[window] = self._starts.pop(window)
            else:
                missing.append(window)
        missing.sort(key=len)
        needed = int(lengths_of(missing).sum())
        if self._used + needed > self._size:
            steps.append(self._make_room(needed, keep_at_least=len(wanted) - len(missing)))
        start = self._used
        for ids, lengths in self._encoder.pack(missing):
            steps.append(partial(self._encode, start, ids, lengths))
            start += len(ids)
        self._append(missing)
        return self._locate(windows), steps

    def _encode(self, start: int, ids: np.ndarray, lengths: np.ndarray) -> None:
        self.vectors[start : start + len(ids)] = self._encoder.encode(ids, lengths)

    def _make_room(self, needed: int, keep_at_least: int) -> Step:
        kept: list[Window] = []
        size, enough = 0, min(self.capacity // 2, self.capacity - needed)
        for window in reversed(self._starts):
            if len(kept) >= keep_at_least and size >= enough:
                break
            kept.append(window)
            size += len(window) // ID_BYTES
        kept.reverse()
        if size + needed > self._size:
            self._size = max(self.capacity, size + needed)
        step = partial(self._move_to_front, self._locate(kept), self._size)
        self._starts, self._used = {}, 0
        self._append(kept)
        return step

    def _move_to_front(self, rows: np.ndarray, size: int) -> None:
        vectors = self.vectors.index_select(0, to_device(rows, self._encoder.device))
        if size > len(self.vectors):
            self.vectors = self._allocate(size)
        self.vectors[: len(rows)] = vectors

    def _append(self, windows: Sequence[Window]) -> None:
        lengths = lengths_of(windows)
        starts = self._used + np.cumsum(lengths) - lengths
        self._starts.update(zip(windows, starts.tolist(), strict=True))
        self._used += int(lengths.sum())

    def _locate(self, windows: Sequence[Window]) -> np.ndarray:
        lengths = lengths_of(windows)
        starts = np.fromiter(map(self._starts.__getitem__, windows), dtype=np.int64)
        return np.repeat(starts, lengths) + positions_within(lengths)

    def _allocate(self, tokens: int) -> torch.Tensor:
        shape = (tokens, self._encoder.hidden)
        return torch.empty(shape, dtype=torch.float32, device=self._encoder.device)
