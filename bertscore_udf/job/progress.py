"""Rows done, for a progress bar.

Spark Connect has no accumulators. So workers on the driver's machine add their rows to a file,
and on a cluster the count moves a part at a time.
"""

import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

Progress = Callable[[int, int], None]  # rows done, rows in all
_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class RowCounter:
    path: str

    def __call__(self, rows: int) -> None:
        with suppress(OSError), open(os.open(self.path, os.O_WRONLY | os.O_APPEND), "w") as file:
            file.write(f"{rows}\n")


@contextmanager
def watching(
    progress: Progress | None, done: int, rows: int, total: int
) -> Iterator[RowCounter | None]:
    """Reports while a part of so many rows is scored."""
    if progress is None:
        yield None
        return
    over = threading.Event()
    with tempfile.NamedTemporaryFile("r", prefix="bertscore-rows-") as file:

        def poll() -> None:
            counted = 0
            while not over.wait(_POLL_SECONDS):
                counted += sum(map(int, file.read().split()))
                progress(done + min(counted, rows), total)  # a retried task counts again

        progress(done, total)
        thread = threading.Thread(target=poll, daemon=True)
        thread.start()
        try:
            yield RowCounter(file.name)
        finally:
            over.set()
            thread.join()
    progress(done + rows, total)
