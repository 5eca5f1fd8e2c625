"""A model's several names on the Hugging Face hub, and where its files are kept."""

import os
import tempfile
from functools import cache
from pathlib import Path

# These name Spark's scratch space, which is private to an application and cleared after it.
_SCRATCH_VARIABLES = ("LOCAL_DIRS", "SPARK_LOCAL_DIRS")
# The hub moved its oldest models under these owners; bert-score knows them by the bare name.
_OWNERS = {
    "albert": "albert",
    "bert": "google-bert",
    "distilbert": "distilbert",
    "distilroberta": "distilbert",
    "roberta": "FacebookAI",
    "t5": "google-t5",
    "xlm": "FacebookAI",
    "xlnet": "xlnet",
}


def short_name(model: str) -> str:
    """`FacebookAI/roberta-base` and `roberta-base` are one model."""
    owner, _, name = model.rpartition("/")
    return name if owner.lower() == _OWNERS.get(name.split("-")[0], "").lower() else model


def hub_names(model: str) -> list[str]:
    """The names under which the hub, or a cache filled by another tool, may hold a model."""
    name = short_name(model)
    owner = _OWNERS.get(name.split("-")[0])
    return [f"{owner}/{name}", name] if owner and "/" not in name else [name]


def repository_folder(repository: str, cache_folder: Path | None) -> Path:
    """None stands for the hub's usual cache."""
    return (cache_folder or _usual_cache()) / f"models--{repository.replace('/', '--')}"


def writable_cache() -> Path | None:
    """Returns a scratch folder if the hub's usual cache cannot be written, and otherwise None.

    Containers on YARN and Kubernetes have no home to write to.
    """
    usual = _usual_cache().absolute()
    nearest = next(folder for folder in (usual, *usual.parents) if os.path.exists(folder))
    return None if nearest.is_dir() and os.access(nearest, os.W_OK) else _scratch_cache()


def _usual_cache() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)


@cache
def _scratch_cache() -> Path:
    from huggingface_hub import constants

    given = next(filter(None, map(os.environ.get, _SCRATCH_VARIABLES)), None)
    folder = Path(given.split(",")[0] if given else tempfile.mkdtemp()) / "bertscore-hub"
    os.environ.setdefault("HF_XET_CACHE", str(folder / "xet"))  # the downloader's separate cache
    if not os.access(constants.HF_TOKEN_PATH, os.R_OK):  # the hub raises on an unreadable file
        constants.HF_TOKEN_PATH = str(folder / "token")
    return folder
