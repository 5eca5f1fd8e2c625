"""All sections as one value with flat keys, which flags, YAML and Python all build."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import field_validator, model_validator

from bertscore_udf.config.base import Section, setting, underscored
from bertscore_udf.config.sections import (
    OVERALL,
    ExecutionSettings,
    GateRules,
    InputSettings,
    RunSettings,
    ScorerOptions,
    SignalSettings,
)
from bertscore_udf.errors import InputError


class Config(ExecutionSettings, SignalSettings, ScorerOptions, RunSettings, InputSettings):
    gate: GateRules | None = setting(None, "Gate against the previous run at the end.")

    @field_validator("gate", mode="before")
    @classmethod
    def _gate_switch(cls, value: Any) -> Any:
        return {} if value is True else None if value is False else value

    @model_validator(mode="after")
    def _floors_have_their_slices(self) -> "Config":
        floors = {floor.slice for floor in self.gate.floors} if self.gate else set()
        if floors - {OVERALL, *map(",".join, self.dimensions)}:
            raise ValueError("A floor names a slice that the run does not have. Add it to `slice`.")
        return self

    def section(self, kind: type[Section]) -> Section:
        given = self.model_fields_set & kind.model_fields.keys()
        return kind.model_validate({key: getattr(self, key) for key in given})


ConfigSource = Config | Mapping[str, Any] | str | os.PathLike[str] | None


def load_config(source: ConfigSource, overrides: Mapping[str, Any] | None = None) -> Config:
    """From a YAML file or a mapping. Overrides win."""
    if isinstance(source, Config):
        source = source.given()
    elif isinstance(source, (str, os.PathLike)):
        source = _read_yaml(Path(source))
    base = underscored(source or {})
    over = {key: value for key, value in underscored(overrides or {}).items() if value is not None}
    for key, rival in (("language", "language_column"), ("language_column", "language")):
        if key in over:
            base.pop(rival, None)
    if over.get("gate") is True and base.get("gate"):
        del over["gate"]  # --gate keeps the file's rules
    return Config.checked(base | over)


def _read_yaml(path: Path) -> Mapping[str, Any]:
    try:
        settings = yaml.safe_load(path.read_bytes()) or {}
    except OSError as error:
        raise InputError(f"The config file {path} cannot be read: {error.strerror}.") from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path} must hold `key: value` lines. To score a file, pass --input.")
    if settings.get("language") is False:  # YAML reads Norwegian's `no` as false
        settings["language"] = "no"
    return settings
