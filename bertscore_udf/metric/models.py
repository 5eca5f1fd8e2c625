"""The default encoder per language, and the default layer per encoder, mostly from bert-score."""

import csv
from functools import cache
from importlib.resources import files

from bertscore_udf.metric.languages import language_code

MULTILINGUAL = "bert-base-multilingual-cased"
DEFAULT_MODELS = {
    "en": "roberta-large",
    "zh": "bert-base-chinese",
    "tr": "dbmdz/bert-base-turkish-cased",
    "en-sci": "allenai/scibert_scivocab_uncased",
}


@cache
def published(table: str) -> list[dict[str, str]]:
    text = (files(__package__) / "published" / f"{table}.csv").read_text(encoding="utf-8")
    return list(csv.DictReader(text.splitlines()))


def default_model(tag: str | None) -> str:
    whole = (tag or "").strip().lower().replace("_", "-")
    return DEFAULT_MODELS.get(whole) or DEFAULT_MODELS.get(language_code(tag), MULTILINGUAL)


def default_layer(name: str) -> int | None:
    rows = (*published("layers"), *published("small_encoders"))
    return next((int(row["layer"]) for row in rows if row["model"] == name), None)
