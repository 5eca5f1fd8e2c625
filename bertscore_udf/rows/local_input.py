"""Opens a small input in this process: one file, a pandas DataFrame, or a list of dicts."""

import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bertscore_udf import locations
from bertscore_udf.engine.batches import batch_of_rows
from bertscore_udf.engine.local import LocalDataset
from bertscore_udf.errors import InputError
from bertscore_udf.rows.extraction import SUMMARY, Extraction
from bertscore_udf.rows.file_summaries import FileSummary, check_summaries
from bertscore_udf.rows.files.streams import unpacked_size
from bertscore_udf.rows.names import require_distinct
from bertscore_udf.rows.request import PROBLEM_COLUMNS, Request
from bertscore_udf.rows.source import Source

MAX_BYTES = 100 * 2**20


class NeedsSpark(InputError):
    """Its message is the cause, as the start of a sentence."""


def require_small(given: Any, max_rows: int) -> None:
    """Refuses an input that needs Spark, as far as that shows without parsing it."""
    if hasattr(type(given), "sparkSession"):
        raise NeedsSpark("An input is a Spark DataFrame")
    if not isinstance(given, (str, os.PathLike)):
        if len(given) > max_rows:
            raise NeedsSpark(f"An input has over {max_rows:,} rows")
        return
    name = os.fspath(given)
    if locations.input_is_table(name) or locations.is_remote(name):
        raise NeedsSpark(f"{name} is not a file here, so it is taken as a table or a URL")
    path = _path(name)
    if not (path.exists() or {"*", "?", "[", "{"} & {*name}):
        raise locations.no_such_input(name)
    if not path.is_file():
        raise NeedsSpark(f"{name} is a folder or a pattern")
    if unpacked_size(path, MAX_BYTES) > MAX_BYTES:
        raise NeedsSpark(f"{name} holds over {MAX_BYTES // 2**20} MB")


def open_local(given: Any, name: str, request: Request, max_rows: int) -> Source:
    """`name` is for an input that is no file."""
    require_small(given, max_rows)
    file = name
    if isinstance(given, (str, os.PathLike)):
        # By its whole path, as folders named like day=2031-01-05 are columns.
        name, file = os.fspath(given), str(_path(os.fspath(given)))
        content = Path(file).read_bytes()
    elif isinstance(given, pd.DataFrame):
        require_distinct(given.columns)
        # Not `to_json`, which rounds floats and fails on a lone surrogate.
        content = _json_lines(given.rename(columns=str).to_dict("records"), _as_pandas_writes)
    else:
        content = _json_lines(given, _as_json_value)
    extraction, rows = Extraction(request), list[dict[str, Any]]()
    for values in extraction.rows([content], file, 0):
        rows.append(dict(zip(extraction.schema, values, strict=True)))
        if len(rows) > max_rows + 1:  # the last row is the file's summary
            raise NeedsSpark(f"{name} has over {max_rows:,} rows")
    summary = FileSummary(**json.loads(rows.pop()[SUMMARY]))
    types = {role: extraction.schema[role] for role in (*request.columns, *PROBLEM_COLUMNS)}
    dataset = LocalDataset(batch_of_rows(rows, types), types)
    source = summary.as_source(name, dataset, check_summaries([summary], request))
    source.require_columns(request)
    return source


def _json_lines(rows: Iterable[Any], convert: Callable[[Any], Any]) -> bytes:
    """`convert` is for the values that JSON has no type for."""
    return "\n".join(json.dumps(row, default=convert) for row in rows).encode()


def _as_pandas_writes(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return list(value)
    cell = pd.Series([value], dtype=object)
    return json.loads(cell.to_json(orient="values", date_format="iso"))[0]


def _as_json_value(value: Any) -> str | None:
    return None if value is pd.NA or value is pd.NaT else str(value)


def _path(name: str) -> Path:
    return Path(str(locations.on_this_machine(locations.absolute(name))))
