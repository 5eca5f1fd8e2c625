"""Processes for the signals that need only texts, on the cores that a GPU's task leaves idle."""

import multiprocessing
import os
import threading
from concurrent.futures import ProcessPoolExecutor
from functools import lru_cache

MOST_PROCESSES = 6


@lru_cache(maxsize=1)
def signal_pool(processes: int) -> ProcessPoolExecutor:
    # Spawned, as CUDA does not survive a fork.
    return ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"), _end_with_parent)


def _end_with_parent() -> None:
    """Spark kills its workers without warning, which would leave these processes running."""

    def watch() -> None:
        parent = multiprocessing.parent_process()
        if parent:
            parent.join()
            os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
