"""Computing a frame once."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from pyspark import StorageLevel
from pyspark.sql import DataFrame

SMALL_ROWS = 20_000  # up to here, starting Spark's jobs takes longer than their work


@contextmanager
def cached(frame: DataFrame) -> Iterator[DataFrame]:
    """The frame, computed once however often the block uses it."""
    is_cached = False
    with suppress(Exception):  # serverless clusters have no cache
        frame, is_cached = frame.persist(StorageLevel.DISK_ONLY), True
    try:
        yield frame
    finally:
        if is_cached:
            with suppress(Exception):  # a lost session must not hide the error that came first
                frame.unpersist()
