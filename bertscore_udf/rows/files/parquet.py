"""Parquet that Spark refuses, such as pandas' with times in nanoseconds."""

import datetime
import decimal
import io
from collections.abc import Iterator
from typing import Any

from bertscore_udf.errors import InputError, cause_of
from bertscore_udf.rows.files.records import Record
from bertscore_udf.rows.paths import Number


def read_parquet(content: bytes, name: str) -> Iterator[Record]:
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError(f"{name} is Parquet, which needs pyarrow. Install that.") from None

    try:
        batches = pyarrow.parquet.ParquetFile(io.BytesIO(content)).iter_batches(2_000)
        rows = (row for batch in batches for row in batch.to_pylist())
        for number, row in enumerate(rows, start=1):
            yield Record(f"row {number}", _as_in_json(row))
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"The Parquet file {name} cannot be read: {cause_of(error)}") from None


def _as_in_json(value: Any) -> Any:
    if isinstance(value, list) and value and isinstance(value[0], tuple):  # a map
        value = dict(value)
    if isinstance(value, dict):
        return {key: _as_in_json(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [_as_in_json(item) for item in value]
    if isinstance(value, (int, float, decimal.Decimal)) and not isinstance(value, bool):
        return Number(value)
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value) if isinstance(value, (datetime.date, datetime.timedelta)) else value
