"""An LRU cache of token vectors, by window, in one bounded tensor on the encoder's device."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch

from bertscore_udf.encoder.attention import positions_within
from bertscore_udf.encoder.device import to_device
from bertscore_udf.encoder.device_queue import Step
from bertscore_udf.encoder.loading import Encoder
from bertscore_udf.encoder.tokens import Window, lengths_of

_MIN_CAPACITY = 65_536  # tokens; 256 MB for roberta-large
_BATCHES_HELD = 8


class VectorCache:
    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self.clear()

    @property
    def capacity(self) -> int:
        return max(_MIN_CAPACITY, _BATCHES_HELD * self._encoder.budget)

    def clear(self) -> None:
        self.vectors = self._allocate(0)  # [tokens, hidden]
        self._starts: dict[Window, int] = {}  # least recently used first
        self._used = self._size = 0
        self._no_step_failed = True

    def take_step(self, step: Step) -> object:
        """Runs a planned step, unless an earlier one has failed.

        After a failure, the planned indices may lie outside `vectors`. On CUDA such an index
        makes the whole context unusable.
        """
        if not self._no_step_failed:
            raise torch.cuda.OutOfMemoryError("An earlier step failed")
        self._no_step_failed = False
        result = step()
        self._no_step_failed = True
        return result

    def plan(self, windows: Sequence[Window]) -> tuple[np.ndarray, list[Step]]:
        """Returns the tokens' rows in `vectors`, and the steps that the device must run first.

        The rows stay valid until the next plan's steps run, so the host can plan ahead.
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
        """Evicts all but the most recently used windows, and moves those to the front."""
        windows = list(self._starts)
        size_of_newest = np.concatenate([[0], np.cumsum(lengths_of(reversed(windows)))])
        target_size = min(self.capacity // 2, self.capacity - needed)
        count = max(keep_at_least, int(np.searchsorted(size_of_newest, target_size)))
        count = min(count, len(windows))
        kept, size = windows[len(windows) - count :], int(size_of_newest[count])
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
