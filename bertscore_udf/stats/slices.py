"""Slices, and their names."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from bertscore_udf.config import OVERALL
from bertscore_udf.errors import InputError

NULL_LABEL = "(null)"
Dimensions = Sequence[Sequence[str]]


def shown_key(key: str | None) -> str:
    """The text "(null)" gets quotes, to tell it from a null."""
    return NULL_LABEL if key is None else f'"{key}"' if key == NULL_LABEL else key


class Slice(NamedTuple):
    dimension: str
    keys: tuple[str | None, ...]

    @classmethod
    def parse(cls, key: str) -> "Slice":
        dimension, *keys = json.loads(key)
        return cls(dimension, tuple(keys))

    @property
    def key(self) -> str:
        return json.dumps([self.dimension, *self.keys], separators=(",", ":"), ensure_ascii=False)

    @property
    def value(self) -> str | None:
        if len(self.keys) == 1:
            return self.keys[0]
        return ",".join(map(shown_key, self.keys))

    @property
    def parts(self) -> list["Only"]:
        names = [] if self.dimension == OVERALL else self.dimension.split(",")
        return list(map(Only, names, self.keys))

    @property
    def order(self) -> tuple[bool, str, str]:
        return self.dimension != OVERALL, self.dimension, self.value or ""


WHOLE_RUN = Slice(OVERALL, (OVERALL,))


class Only(NamedTuple):
    """`--only COLUMN=VALUE`: the rows of one team."""

    column: str
    value: str | None

    @classmethod
    def parse(cls, text: str) -> "Only":
        column, has_value, value = (part.strip() for part in text.partition("="))
        if not has_value:
            raise InputError(f'--only takes COLUMN=VALUE, and not "{text}".')
        return cls(column, None if value in ("", NULL_LABEL) else value)

    def __str__(self) -> str:
        return label(self.column, self.value)


def label(dimension: str, value: str | None) -> str:
    if dimension == OVERALL:
        return "all rows"
    names = dimension.split(",")
    values = (value if value is not None and len(names) > 1 else shown_key(value)).split(",")
    if len(names) != len(values):  # a value holds a comma
        return f"{dimension} = {','.join(values)}"
    return ", ".join(f"{name} = {shown}" for name, shown in zip(names, values, strict=True))
