"""Checks the lists that a Python caller passes, and makes pairs of them."""

from collections.abc import Iterable, Mapping, Set
from typing import Any

import pandas as pd

from bertscore_udf.encoder.texts import References
from bertscore_udf.errors import InputError
from bertscore_udf.metric.languages import language_code
from bertscore_udf.metric.rows import Pair


def as_pairs(candidates: Any, references: Any, languages: Any, default_language: str) -> list[Pair]:
    columns = {"candidates": candidates, "references": references}
    if languages is not None:
        columns["languages"] = languages
    lists = {name: as_list(values, name) for name, values in columns.items()}
    if len({len(values) for values in lists.values()}) > 1:
        counts = " and ".join(f"{len(values)} {name}" for name, values in lists.items())
        raise InputError(f"The lists differ in length: {counts}. Each row needs one of each.")
    tags = lists.get("languages")
    return [
        Pair(
            _as_text(candidate, "candidates"),
            as_references(lists["references"][row]),
            default_language if tags is None else language_code(tags[row]),
        )
        for row, candidate in enumerate(lists["candidates"])
    ]


def as_list(values: Any, name: str) -> list[Any]:
    if isinstance(values, str):
        raise InputError(f"{name} is one string, but must be a list of texts. Write [text].")
    if isinstance(values, (bytes, Mapping, Set, pd.DataFrame)) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list of texts, not a {type(values).__name__}.")
    return list(values)


def as_references(value: Any) -> References:
    if isinstance(value, (str, bytes, Mapping)) or not isinstance(value, Iterable):
        return (_as_text(value, "references"),)
    return tuple(_as_text(text, "references") for text in value)


def _as_text(value: Any, name: str) -> str | None:
    if isinstance(value, str):
        return value
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    raise InputError(f"An item of {name} is a {type(value).__name__}. It must be a text or None.")
