"""The settings. Users' keys are flat; a stage gets only its own section."""

from bertscore_udf.config.base import Settings
from bertscore_udf.config.flat import Config, ConfigSource, load_config, parse_config
from bertscore_udf.config.gate import (
    ACCEPTED,
    CORRECT,
    OVERALL,
    PLAIN_CORRECT,
    PREVIOUS,
    Floor,
    GateRules,
)
from bertscore_udf.config.sections import (
    ExecutionSettings,
    InputSettings,
    JudgeSettings,
    RunSettings,
    ScorerOptions,
    with_date,
)
from bertscore_udf.config.signals import OwnSignal, SignalSettings

__all__ = [
    "ACCEPTED",
    "CORRECT",
    "OVERALL",
    "PLAIN_CORRECT",
    "PREVIOUS",
    "Config",
    "ConfigSource",
    "ExecutionSettings",
    "Floor",
    "GateRules",
    "InputSettings",
    "JudgeSettings",
    "OwnSignal",
    "RunSettings",
    "ScorerOptions",
    "Settings",
    "SignalSettings",
    "load_config",
    "parse_config",
    "with_date",
]
