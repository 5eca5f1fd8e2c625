"""The settings: one frozen, validated value that flags, YAML and Python all build."""

import datetime
import os
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import yaml
from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from bertscore_udf.errors import InputError

PREVIOUS = "previous"
OVERALL = "all"

Measure = Literal["f1", "precision", "recall"]


def _as_text(value: Any) -> Any:
    """YAML reads `2031-01-05` as a date and `7` as a number."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return str(value) if type(value) in (int, datetime.date) else value


Text = Annotated[str, BeforeValidator(_as_text), Field(min_length=1)]
Texts = Annotated[
    tuple[Text, ...], BeforeValidator(lambda v: (v,) if isinstance(v, (str, Path)) else v)
]
Section = TypeVar("Section", bound="Settings")


def _setting(default: Any, text: str, **limits: Any) -> Any:
    return Field(default, description=text, **limits)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        given = _underscored(given)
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
            value = "" if fault["type"] == "missing" else f" is {fault['input']!r}"
            raise InputError(f'Setting "{key}"{value}: {fault["msg"].lower()}.') from None

    def given(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)


class Floor(Settings):
    """The least that a slice may score, whatever earlier runs did."""

    slice: Text = OVERALL
    value: Text | None = None  # every value of the slice if left out
    mean: float | None = None
    p05: float | None = None

    @model_validator(mode="after")
    def _has_a_bound(self) -> "Floor":
        if self.mean is None and self.p05 is None:
            raise ValueError(f'The floor for "{self.slice}" needs a mean or a p05.')
        return self


class GateRules(Settings):
    against: Text = _setting(PREVIOUS, "The run to compare with, or `previous`.")
    metric: Measure = _setting("f1", "f1; precision for RAG; recall for summaries.")
    min_effect: float = _setting(0.01, "The smallest drop in score that counts.", ge=0)
    min_rate_effect: float = _setting(0.01, "The smallest rise in a rate that counts.", ge=0)
    min_rows: int = _setting(30, "Distinct references that a slice needs for a verdict.", ge=2)
    on_inconclusive: Literal["pass", "fail"] = _setting("pass", "What too small a slice does.")
    floors: tuple[Floor, ...] = ()


class Config(Settings):
    input: Text | None = _setting(None, "A file, folder, glob, Delta path or table.")
    id_column: Text = _setting("id", "Unique row ids. Derived from the row if there are none.")
    candidate_column: Text = _setting("candidate", "The model's output.")
    reference_column: Text = _setting("reference", "The trusted text, or a list of them.")
    language: Text = _setting("en", "The language of all rows.")
    language_column: Text | None = _setting(None, "Each row's language.")
    slice: Texts = _setting((), "A column to slice by; `a,b` crosses two. Repeatable.")
    where: Text | None = _setting(None, "A SQL condition that rows must meet.")
    encoding: Text | None = _setting(None, "A text file's encoding, where detection cannot tell.")
    delimiter: Text | None = _setting(None, "A CSV file's separator, if an unusual one.")
    sheet: Text | None = _setting(None, "The xlsx sheet, where several would do.")

    output: Text | None = _setting(None, "A folder, or a schema such as main.eval.")
    run_id: Text | None = _setting(None, "This run's name. Default: SERIES-DATE.")
    series: Text = _setting("default", "Runs of one series are compared with each other.")
    date: datetime.date | None = _setting(None, "The day that the rows are of. Default: today.")
    keep_text: bool = _setting(True, "Keep the texts after the run.")
    overwrite: bool = _setting(False, "Replace the run of this id.")

    model: Text | None = _setting(None, "A hub name or a folder. Default: by language.")
    revision: Text | None = _setting(None, "The model's branch, tag or commit.")
    layer: int | None = _setting(None, "The layer to match at. Default: bert-score's.", ge=0)
    trust_remote_code: bool = _setting(False, "Let the model's repository run its own code.")
    idf: bool = _setting(True, "Weigh rare words more.")
    idf_from: Text | None = _setting(None, "Use the stored IDF table of this id.")
    rescale: bool = _setting(True, "Rescale so that unrelated texts score 0.")
    baseline: Texts = _setting((), "A stored baseline's id, or a bert-score file. Repeatable.")
    dtype: Literal["float32", "bfloat16", "float16"] = _setting("float32", "The encoder's type.")
    long_text: Literal["window", "truncate", "skip"] = _setting(
        "window", "What to do with a text that the encoder cannot take whole."
    )
    references: Literal["best", "pooled"] = _setting(
        "best", "Score against the best of several references, or all at once (RAG)."
    )
    like: Text | None = _setting(None, "Score with exactly the scorer of this run.")

    lexical: bool = _setting(False, "Also compute BLEU, chrF and ROUGE.")
    fact_checks: bool = _setting(True, "Flag differing numbers, dates and negations.")
    required_terms: Texts = _setting(
        (), "Must be in the candidate if in the reference. Repeatable."
    )
    banned_terms: Texts = _setting((), "Must not be in the candidate. Repeatable.")
    threshold: Text | None = _setting(None, "A calibrated threshold's id, for pass rates.")
    max_unscored: float = _setting(0.5, "Fail past this share of unscored rows.", ge=0, le=1)
    gate: GateRules | None = _setting(None, "Gate against the previous run at the end.")
    report: Text | None = _setting(None, "Write the report to this .html or .md file.")
    mlflow_experiment: Text | None = _setting(None, "Log the run to this MLflow experiment.")

    device: Text | None = _setting(None, "cpu, cuda or cuda:N. Default: the task's GPU, if any.")
    partitions: int | None = _setting(None, "Scoring tasks a part. Default: by cores.", ge=1)
    part_rows: int = _setting(100_000, "Rows a part: the most work that a crash loses.", ge=1)

    @field_validator("gate", mode="before")
    @classmethod
    def _gate_switch(cls, value: Any) -> Any:
        return {} if value is True else None if value is False else value

    @field_validator("slice", mode="before")
    @classmethod
    def _crosses_as_lists(cls, value: Any) -> Any:
        if not isinstance(value, (list, tuple)):
            return value
        return [
            ",".join(map(str, each)) if isinstance(each, (list, tuple)) else each for each in value
        ]

    @model_validator(mode="after")
    def _fits_together(self) -> "Config":
        crossed = {name for dimension in self.dimensions for name in dimension}
        floors = {floor.slice for floor in self.gate.floors} if self.gate else set()
        faults = {
            "Pass --language or --language-column, not both.": (
                self.language_column and "language" in self.model_fields_set
            ),
            "--idf-from needs IDF. Drop --no-idf.": self.idf_from and not self.idf,
            "--baseline needs rescaling. Drop --no-rescale.": self.baseline and not self.rescale,
            "--like brings its own IDF and baselines. Drop --idf-from and --baseline.": (
                self.like and (self.idf_from or self.baseline)
            ),
            f'A slice needs a column name, and not "{OVERALL}".': crossed & {"", OVERALL},
            f'"{self.id_column}" is the id: each slice would be one row. Slice by a group.': (
                self.id_column in crossed
            ),
            "A floor names a slice that the run does not have. Add it to `slice`.": (
                floors - {OVERALL, *map(",".join, self.dimensions)}
            ),
            f'"{self.run_id}" is reserved. Choose another --run-id.': (
                self.run_id in (PREVIOUS, "__HIVE_DEFAULT_PARTITION__")
            ),
            "--run-id is longer than 200 characters.": len(self.run_id or "") > 200,
            "--report must end in .html or .md.": (
                self.report and not self.report.lower().endswith((".html", ".htm", ".md"))
            ),
        }
        for message, is_fault in faults.items():
            if is_fault:
                raise ValueError(message)
        return self

    @property
    def dimensions(self) -> list[tuple[str, ...]]:
        crosses = (tuple(name.strip() for name in each.split(",")) for each in self.slice)
        return list(dict.fromkeys(crosses))

    @property
    def slice_columns(self) -> list[str]:
        return list(dict.fromkeys(name for dimension in self.dimensions for name in dimension))

    def need(self, key: str) -> str:
        if (value := getattr(self, key)) is None:
            raise InputError(f"No {key} is given. Pass --{key}, or set `{key}` in the config file.")
        return str(value)


ConfigSource = Config | Mapping[str, Any] | str | os.PathLike[str] | None


def load_config(source: ConfigSource, overrides: Mapping[str, Any] | None = None) -> Config:
    """From a YAML file or a mapping. Overrides win."""
    if isinstance(source, Config):
        source = source.given()
    elif isinstance(source, (str, os.PathLike)):
        source = _read_yaml(Path(source))
    base = _underscored(source or {})
    over = {key: value for key, value in _underscored(overrides or {}).items() if value is not None}
    for key, rival in (("language", "language_column"), ("language_column", "language")):
        if key in over:
            base.pop(rival, None)
    if over.get("gate") is True and base.get("gate"):
        del over["gate"]  # --gate keeps the file's rules
    return Config.checked(base | over)


def _underscored(settings: Mapping[Any, Any]) -> dict[str, Any]:
    return {str(key).replace("-", "_"): value for key, value in settings.items()}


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
