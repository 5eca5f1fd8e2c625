"""What is known of encoders by name: aliases, the default per language, and published figures."""

import csv
from functools import cache
from importlib.resources import files

MULTILINGUAL = "bert-base-multilingual-cased"
_BY_LANGUAGE = {
    "en": "roberta-large",
    "zh": "bert-base-chinese",
    "tr": "dbmdz/bert-base-turkish-cased",
}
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


@cache
def published(table: str) -> list[dict[str, str]]:
    text = (files(__package__) / "published" / f"{table}.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))


def default_model(language: str | None) -> str:
    return _BY_LANGUAGE.get(language or "", MULTILINGUAL)


def default_layer(name: str) -> int | None:
    return next((int(row["layer"]) for row in published("layers") if row["model"] == name), None)


def short_name(model: str) -> str:
    """`FacebookAI/roberta-base` and `roberta-base` are one model."""
    owner, _, name = model.rpartition("/")
    return name if owner.lower() == _OWNERS.get(name.split("-")[0], "").lower() else model


def hub_names(model: str) -> list[str]:
    """The names under which the hub, or a cache filled by another tool, may hold a model."""
    name = short_name(model)
    owner = _OWNERS.get(name.split("-")[0])
    return [f"{owner}/{name}", name] if owner and "/" not in name else [name]
