"""How many scoring tasks to run, and how they share the machines."""

import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from math import ceil

from pyspark.sql import SparkSession
from pyspark.sql import functions as F

_ROWS_WORTH_A_WORKER = 500  # fewer are scored sooner than another copy of the model loads
_MOST_LOCAL_WORKERS = 4  # each holds the model, and threads can use the other cores
_TASKS_PER_SLOT = 2


@dataclass(frozen=True)
class Placement:
    tasks: int | None  # None leaves the frame's partitions as they are
    device: str | None = None
    # In local mode Spark tells each task that it has one core, so we share out the cores ourselves.
    threads: int | None = None


def place(spark: SparkSession, rows: int, partitions: int | None, device: str | None) -> Placement:
    worthwhile = max(1, ceil(rows / _ROWS_WORTH_A_WORKER))
    slots = _local_slots(spark)
    if slots is None:
        return Placement(partitions or min(worthwhile, _TASKS_PER_SLOT * _cores(spark)), device)
    on_gpu = device.startswith("cuda") if device else shutil.which("nvidia-smi") is not None
    tasks = partitions or (1 if on_gpu else min(worthwhile, slots, _MOST_LOCAL_WORKERS))
    return Placement(tasks, device, max(1, min(slots, _own_cores()) // min(tasks, slots)))


def _local_slots(spark: SparkSession) -> int | None:
    master = ""
    with suppress(Exception):  # serverless clusters hide this setting
        master = spark.conf.get("spark.master") or ""
    if (match := re.fullmatch(r"local(?:\[(\d+|\*)(?:, ?\d+)?\])?", master)) is None:
        return None
    return _own_cores() if match[1] == "*" else int(match[1] or 1)


def _own_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _cores(spark: SparkSession) -> int:
    """A range has a partition per core, and this works without a SparkContext."""
    ids = spark.range(100_000).select(F.spark_partition_id().alias("partition"))
    return int(ids.agg(F.max("partition")).collect()[0][0]) + 1
