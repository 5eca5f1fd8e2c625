"""bert-score's choices: the encoder for each language, and the layer for each encoder."""

import csv
from functools import cache
from importlib.resources import files

MULTILINGUAL = "bert-base-multilingual-cased"
_BY_LANGUAGE = {
    "en": "roberta-large",
    "zh": "bert-base-chinese",
    "tr": "dbmdz/bert-base-turkish-cased",
}


@cache
def published(table: str) -> list[dict[str, str]]:
    text = (files(__package__) / "published" / f"{table}.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))


def default_model(language: str | None) -> str:
    return _BY_LANGUAGE.get(language or "", MULTILINGUAL)


def default_layer(name: str) -> int | None:
    return next((int(row["layer"]) for row in published("layers") if row["model"] == name), None)
