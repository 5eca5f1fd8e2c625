"""What every section of the settings has: validation, and errors that name the key."""

import datetime
import os
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    ValidationError,
    model_validator,
)

from bertscore_udf.errors import InputError


def _as_text(value: Any) -> Any:
    """YAML reads `2031-01-05` as a date and `7` as a number."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return str(value) if type(value) in (int, datetime.date) else value


def _name_or_frame(value: Any) -> Any:
    name = _as_text(value)
    if (isinstance(name, str) and name) or hasattr(type(value), "columns"):
        return name
    raise ValueError(f"An input is a path, a table's name or a DataFrame, and not {value!r:.60}.")


def source_name(value: Any) -> str:
    return value if isinstance(value, str) else "(a DataFrame)"


Text = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]
Texts = Annotated[
    tuple[Text, ...],
    BeforeValidator(lambda value: (value,) if isinstance(value, (str, Path)) else value),
]
NameOrFrame = Annotated[
    Any, BeforeValidator(_name_or_frame), PlainSerializer(source_name, when_used="json-unless-none")
]
Section = TypeVar("Section", bound="Settings")


def setting(default: Any, text: str, **limits: Any) -> Any:
    return Field(default, description=text, **limits)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        given = underscored(given)
        for key in given:
            if key not in cls.model_fields:
                close = get_close_matches(key, cls.model_fields, n=1)
                hint = f'Did you mean "{close[0]}"?' if close else "See docs/settings.md."
                raise ValueError(f'Unknown setting "{key}". {hint}')
        return {key: value for key, value in given.items() if value is not None}

    @classmethod
    def checked(cls: type[Section], given: Mapping[str, Any]) -> Section:
        try:
            return cls.model_validate(given)
        except ValidationError as error:
            fault = error.errors()[0]
            if fault["type"] == "value_error":
                raise InputError(fault["msg"].removeprefix("Value error, ")) from None
            key = ".".join(map(str, fault["loc"]))
            is_hidden = fault["type"] == "missing" or key.startswith("notify")
            value = "" if is_hidden else f" is {fault['input']!r}"
            raise InputError(f'Setting "{key}"{value}: {fault["msg"].lower()}.') from None

    def given(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)

    def need(self, key: str) -> str:
        if (value := getattr(self, key)) is None:
            raise InputError(f"No {key} is given. Pass --{key}, or set `{key}` in the config file.")
        return str(value)


def underscored(settings: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key).replace("-", "_"): value for key, value in settings.items()}
