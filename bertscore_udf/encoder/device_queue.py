"""Runs device work in order on a background thread, and copies results back asynchronously."""

import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import torch

from bertscore_udf.encoder.device import exact_arithmetic
from bertscore_udf.encoder.loading import Encoder

Step = Callable[[], Any]
# With Python's default of 5 ms, every kernel launch could wait that long for the GIL.
_SWITCH_SECONDS = 1e-4


class HostTransfer(NamedTuple):
    """A tensor whose copy to the host may not have finished."""

    values: torch.Tensor
    copied: Any  # a CUDA event

    def wait(self) -> np.ndarray:
        if self.copied is not None:
            self.copied.synchronize()
        return self.values.numpy()


def send_to_host(tensor: torch.Tensor) -> HostTransfer:
    if tensor.device.type != "cuda":
        return HostTransfer(tensor.cpu(), None)
    values = tensor.to("cpu", non_blocking=True)
    return HostTransfer(values, torch.cuda.current_stream(tensor.device).record_event())


def submit(encoder: Encoder, steps: Sequence[Step]) -> "Future[Any]":
    """Returns a future of the last step's result. On a CPU, the steps run before it returns."""

    def run() -> Any:
        result = None
        with exact_arithmetic(encoder.device):
            for step in steps:
                result = step()
        return result

    if encoder.works_apart:
        return _thread(os.getpid()).submit(run)
    done: Future[Any] = Future()
    try:
        done.set_result(run())
    except Exception as error:
        done.set_exception(error)
    return done


@contextmanager
def feeding(encoder: Encoder) -> Iterator[None]:
    """Makes Python switch threads often, so that the device's thread can keep a GPU busy."""
    before = sys.getswitchinterval()
    if encoder.works_apart:
        sys.setswitchinterval(_SWITCH_SECONDS)
    try:
        yield
    finally:
        sys.setswitchinterval(before)


@cache
def _thread(process: int) -> ThreadPoolExecutor:
    """Cached by process id, because a forked process has none of its parent's threads."""
    return ThreadPoolExecutor(1, "bertscore-device")
