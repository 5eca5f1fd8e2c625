"""`--signal NAME=module:function`: a team's own function of a pandas batch."""

import ast
import hashlib
import importlib
import inspect
import json
import os
import sys
import sysconfig
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, reduce
from numbers import Real
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from bertscore_udf.config import OwnSignal, SignalSettings
from bertscore_udf.errors import InputError, cause_of
from bertscore_udf.metric.settings import ScorerSettings
from bertscore_udf.signals.base import Answer, BadResult, Batch, Measure, Measurement, Signal

Function = Callable[[pd.DataFrame], Any]


@dataclass(frozen=True)
class OwnFunction(Signal):
    name: ClassVar = "function"
    needs_columns: ClassVar = True
    measures_empty_answers: ClassVar = True

    own: OwnSignal
    digest: str  # of the function's code
    # Executors cannot import a loose file or a notebook's function, so these are sent to them.
    file: tuple[str, str] | None = None  # the folder that it is imported from, and its text
    from_notebook: Function | None = None

    @classmethod
    def configured(cls, settings: SignalSettings, scorer: ScorerSettings) -> list["OwnFunction"]:
        return [cls.found(signal) for signal in settings.own_signals if signal.kind == "function"]

    @classmethod
    def found(cls, own: OwnSignal) -> "OwnFunction":
        module_name, _, path = own.source.partition(":")
        try:
            with _importing_from(os.getcwd()):
                module = importlib.import_module(module_name)
            function = _attribute(module, path)
        except Exception as error:  # importing runs the user's code
            raise InputError(
                f'The signal "{own.name}" cannot load {own.source}: {type(error).__name__}: '
                f"{cause_of(error)}. If that is SQL, put it in brackets."
            ) from None
        if module_name == "__main__":
            return cls(own, _digest(function), from_notebook=function)
        return cls(own, _digest(function), _loose_file(module))

    @property
    def label(self) -> str:
        return self.own.name

    @property
    def signature(self) -> str:
        return f"{self.own.source}|code:{self.digest}"

    @property
    def measures(self) -> list[Measure]:
        own = self.own
        return [Measure(own.name, "number", own.source, self.signature, own.lower_is_better)]

    def measure(self, batch: Batch) -> list[Measurement]:
        frame = _frame(batch.answers)
        values = _as_numbers(self._function()(frame), len(batch.answers))
        return [Measurement({self.own.name: value}) for value in values]

    def _function(self) -> Function:
        module_name, _, path = self.own.source.partition(":")
        if self.from_notebook:
            return self.from_notebook
        if self.file:
            return _attribute(_module_from(module_name, *self.file), path)
        return _attribute(importlib.import_module(module_name), path)


def _frame(answers: Sequence[Answer]) -> pd.DataFrame:
    def row(answer: Answer) -> dict[str, Any]:
        given = json.loads(answer.columns or "{}")
        return {
            **given.get("kept", {}),
            **given.get("slices", {}),
            "id": given.get("id"),
            "prompt": given.get("prompt"),
            "candidate": answer.candidate,
            "reference": "\n".join(answer.references),
            "references": list(answer.references),
            "language": answer.language,
        }

    return pd.DataFrame(map(row, answers))


def _as_numbers(result: Any, rows: int) -> list[float]:
    if isinstance(result, pd.Series) and set(result.index) == set(range(rows)):
        result = result.sort_index()  # a function that sorted its rows
    if not isinstance(result, (pd.Series, np.ndarray, list, tuple, Iterator)):
        raise BadResult(f"returned a {type(result).__name__} in place of a list or a Series")
    values = list(result)
    if len(values) != rows:
        raise BadResult(f"returned {len(values)} values for a batch of {rows}")
    for value in values:
        is_missing = pd.api.types.is_scalar(value) and pd.isna(value)
        if not (is_missing or isinstance(value, (Real, Decimal, np.bool_))):
            raise BadResult(f"returned a {type(value).__name__} in place of a number")
    return [np.nan if pd.isna(value) else float(value) for value in values]


def _attribute(module: ModuleType, path: str) -> Function:
    function: Any = reduce(getattr, path.split("."), module)
    if not callable(function):
        raise TypeError(f"{path} is no function")
    return function


def _digest(function: Function) -> str:
    """Comments and layout do not count."""
    code = ""
    with suppress(OSError, TypeError, SyntaxError):  # not every callable has a source
        code = ast.unparse(ast.parse(textwrap.dedent(inspect.getsource(function))))
    return hashlib.sha256(code.encode()).hexdigest()[:8]


def _loose_file(module: ModuleType) -> tuple[str, str] | None:
    path = Path(getattr(module, "__file__", None) or "")
    is_installed = path.is_relative_to(sysconfig.get_path("purelib"))
    if is_installed or path.suffix != ".py" or not path.is_file():
        return None
    root = path.parents[module.__name__.count(".") + (path.name == "__init__.py")]
    return str(root), inspect.getsource(module)


@cache
def _module_from(name: str, root: str, source: str) -> ModuleType:
    module = ModuleType(name)
    module.__package__ = name.rpartition(".")[0]
    module.__file__ = os.path.join(root, *name.split(".")) + ".py"
    sys.modules.setdefault(name, module)  # dataclasses look a class's module up
    with _importing_from(root):
        exec(compile(source, module.__file__, "exec"), vars(module))
    return module


@contextmanager
def _importing_from(folder: str) -> Iterator[None]:
    sys.path.append(folder)
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path.remove(folder)
