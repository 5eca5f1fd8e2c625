"""What a Python worker keeps from task to task: one loaded encoder, on its own device."""

import os
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

from pyspark import TaskContext

from bertscore_udf.encoder.checkpoint import Checkpoint
from bertscore_udf.metric.settings import ScorerSettings
from bertscore_udf.spark.placement import Placement

if TYPE_CHECKING:
    from bertscore_udf.encoder.model import LoadedModel


def model_for(settings: ScorerSettings, placement: Placement) -> "LoadedModel":
    import torch

    context = TaskContext.get()
    torch.set_num_threads(placement.threads or (context.cpus() if context else 1))
    device = placement.device or task_device(torch.cuda.device_count())
    return load_once(settings.model_key, device)


@lru_cache(maxsize=1)
def load_once(key: tuple[Checkpoint, int, str, str], device: str) -> "LoadedModel":
    from bertscore_udf.encoder.model import LoadedModel

    model = LoadedModel.load(*key, device)
    if device == "cpu" and _assigned_gpus():
        model.encoder.notices.append(
            "Spark gave the task a GPU, but it runs on the CPU. Is torch a CUDA build?"
        )
    return model


def task_device(visible_gpus: int) -> str:
    if visible_gpus <= 1:
        return "cuda:0" if visible_gpus else "cpu"
    if not (assigned := _assigned_gpus()):
        return f"cuda:{os.getpid() % visible_gpus}"
    # torch numbers the visible GPUs from 0; Spark's addresses may be the machine's own numbers.
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
    return f"cuda:{visible.index(assigned[0]) if assigned[0] in visible else assigned[0]}"


def _assigned_gpus() -> Sequence[str]:
    context = TaskContext.get()
    gpus = context.resources().get("gpu") if context else None
    return gpus.addresses if gpus else ()
