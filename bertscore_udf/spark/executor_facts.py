"""Runs on an executor, and says what it has. Plain values only: the driver's code may differ."""

from collections.abc import Mapping
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from bertscore_udf.encoder.checkpoint import Checkpoint
from bertscore_udf.errors import UnusableGpu, cause_of
from bertscore_udf.metric.settings import ScorerSettings
from bertscore_udf.spark.package import package_build
from bertscore_udf.spark.placement import Placement
from bertscore_udf.spark.worker import assigned_gpus, model_for

LIBRARIES = ("torch", "transformers", "tokenizers")


def library_versions() -> dict[str, str]:
    found = {}
    for name in LIBRARIES:
        with suppress(PackageNotFoundError):
            found[name] = version(name)
    return found


def facts(question: Mapping[str, Any]) -> dict[str, Any]:
    found: dict[str, Any] = {"build": package_build(), "libraries": library_versions()}
    if found["build"] != question["build"] or len(found["libraries"]) < len(LIBRARIES):
        return found
    try:
        for fields in question["checkpoints"]:
            Checkpoint(**fields).folder()
    except Exception as error:  # a disk or the hub may raise anything
        found["model_fault"] = cause_of(error)
    if question["load"]:
        settings = None if "model_fault" in found else question["scorer"]
        found |= _on_its_device(settings, question["device"])
    return found


def _on_its_device(scorer: dict[str, Any] | None, device: str | None) -> dict[str, Any]:
    from bertscore_udf.encoder.device import choose_device, hardware_name, usable_gpus, why_no_gpu
    from bertscore_udf.spark.worker import task_device

    found: dict[str, Any] = {"addresses": list(assigned_gpus())}
    try:
        chosen = (
            task_device(usable_gpus()) if device in (None, "cuda") and usable_gpus() else device
        )
        found["device"] = str(target := choose_device(chosen))
        found["hardware"] = hardware_name(target)
        if device is None:
            found["gpu_fault"] = why_no_gpu(is_expected=bool(found["addresses"]))
    except Exception as error:
        found["device"], found["gpu_fault"] = "cpu", cause_of(error)
    try:
        if scorer:
            placement = Placement(1, found["device"])
            with model_for(ScorerSettings.from_dict(scorer), placement) as model:
                found["backend"] = model.encoder.forward.name
    except UnusableGpu as error:
        found["gpu_fault"] = str(error).rpartition(". ")[0]
    except Exception as error:
        found["model_fault"] = cause_of(error)
    return found
