"""The settings. Users' keys are flat; a stage gets only its own section."""

from bertscore_udf.config.base import Settings
from bertscore_udf.config.flat import Config, ConfigSource, load_config
from bertscore_udf.config.sections import (
    ACCEPTED,
    OVERALL,
    PREVIOUS,
    ExecutionSettings,
    Floor,
    GateRules,
    InputSettings,
    RunSettings,
    ScorerOptions,
    SignalSettings,
    with_date,
)

__all__ = [
    "ACCEPTED",
    "OVERALL",
    "PREVIOUS",
    "Config",
    "ConfigSource",
    "ExecutionSettings",
    "Floor",
    "GateRules",
    "InputSettings",
    "RunSettings",
    "ScorerOptions",
    "Settings",
    "SignalSettings",
    "load_config",
    "with_date",
]
