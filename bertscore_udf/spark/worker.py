"""What a Python worker keeps from task to task: one loaded encoder, on its own device."""

import gc
import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import lru_cache
from typing import TYPE_CHECKING

from pyspark import TaskContext

from bertscore_udf.encoder.checkpoint import Checkpoint
from bertscore_udf.metric.nli import forget_models
from bertscore_udf.metric.settings import ScorerSettings
from bertscore_udf.spark.dataset import collect_garbage_rarely
from bertscore_udf.spark.gpu_lease import lease_of
from bertscore_udf.spark.package import require_build
from bertscore_udf.spark.placement import Placement

if TYPE_CHECKING:
    from bertscore_udf.encoder.model import LoadedModel


@contextmanager
def model_for(settings: ScorerSettings, placement: Placement) -> Iterator["LoadedModel"]:
    import torch

    from bertscore_udf.encoder.device import usable_gpus

    if placement.build:
        require_build(placement.build)
    torch.set_num_threads(task_cores(placement))
    device, gpus = placement.device, usable_gpus()
    if device in (None, "cuda") and gpus:  # a bare "cuda" would put every task on the first GPU
        device = task_device(gpus)
    gpu = None if device == "cpu" else device or next(iter(assigned_gpus()), None)
    context = TaskContext.get()
    task = str(context.taskAttemptId()) if context else uuid.uuid4().hex
    with lease_of(gpu).held(task, _let_go) if gpu else nullcontext():
        yield load_once(settings.model_key, device)


def task_cores(placement: Placement) -> int:
    context = TaskContext.get()
    return placement.threads or (context.cpus() if context else 1)


@lru_cache(maxsize=1)
def load_once(key: tuple[Checkpoint, int, str, str], device: str | None) -> "LoadedModel":
    from bertscore_udf.encoder.device import why_no_gpu
    from bertscore_udf.encoder.model import LoadedModel

    is_assigned = device is None and bool(assigned_gpus())
    model = LoadedModel.load(*key, "cpu" if is_assigned else device)
    if is_assigned:
        cause = why_no_gpu(is_expected=True)
        model.encoder.notices.append(f"Spark gave the task a GPU, but it runs on the CPU: {cause}.")
    gc.freeze()  # or each full collection walks torch's objects, and the device waits meanwhile
    collect_garbage_rarely()
    return model


def _let_go() -> None:
    import torch

    load_once.cache_clear()
    forget_models()
    gc.unfreeze()
    gc.collect()
    torch.cuda.empty_cache()


def task_device(visible_gpus: int) -> str:
    if visible_gpus <= 1:
        return "cuda:0" if visible_gpus else "cpu"
    if not (assigned := assigned_gpus()):
        return f"cuda:{os.getpid() % visible_gpus}"
    # torch numbers the visible GPUs from 0; Spark's addresses may be the machine's own numbers.
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    return f"cuda:{visible.index(assigned[0]) if assigned[0] in visible else assigned[0]}"


def assigned_gpus() -> Sequence[str]:
    context = TaskContext.get()
    gpus = context.resources().get("gpu") if context else None
    return gpus.addresses if gpus else ()
