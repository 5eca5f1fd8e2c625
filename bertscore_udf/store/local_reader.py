"""Reads Delta tables on this machine without Spark, through the `deltalake` package."""

import datetime
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from deltalake import DeltaTable

from bertscore_udf.engine.arrow import arrow_type, from_arrow
from bertscore_udf.engine.batches import Types
from bertscore_udf.engine.dataset import Dataset
from bertscore_udf.engine.local import LocalDataset
from bertscore_udf.errors import InputError, cause_of

Filter = Mapping[str, Collection[Any]]  # the values that each of some columns may have


class LocalTable:
    """One table, as it was when this was made."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        try:
            self._delta = DeltaTable(folder.as_uri())
        except Exception as error:  # the package raises several classes
            raise InputError(f"The table {folder} cannot be read: {cause_of(error)}") from None
        self.columns = [field.name for field in self._delta.schema().fields]

    @property
    def is_plain_parquet(self) -> bool:
        """False once someone has turned on deletion vectors or column mapping."""
        return bool(self._delta.protocol().min_reader_version == 1)

    def file_names(self) -> set[str]:
        return {uri.rpartition("/")[2] for uri in self._delta.file_uris()}

    def small_rows(self, columns: Sequence[str], allowed: Filter) -> list[dict[str, Any]]:
        return [
            _as_json(row, pa.struct(list(rows.schema)))
            for rows in self._read_files(columns, allowed)
            for row in rows.to_pylist()
        ]

    def dataset(self, types: Types, allowed: Filter) -> Dataset:
        def typed(rows: pa.Table, name: str) -> Any:
            if name not in rows.column_names:
                return pa.nulls(len(rows), arrow_type(types[name]))
            return rows[name].cast(arrow_type(types[name]))

        files = [
            pa.table({name: typed(rows, name) for name in types})
            for rows in self._read_files(list(types), allowed)
        ]
        if not files:
            return LocalDataset.empty(types)
        return LocalDataset(from_arrow(pa.concat_tables(files), types), types)

    def _read_files(self, columns: Sequence[str], allowed: Filter) -> Iterator[pa.Table]:
        """A file from before a column was added lacks that column."""
        partitions = self._delta.metadata().partition_columns
        listed = pa.table(self._delta.get_add_actions(flatten=True))
        files = listed.select(["path", *(f"partition.{name}" for name in partitions)])
        for file in files.to_pylist():
            values = {name: file[f"partition.{name}"] for name in partitions}
            if any(values[name] not in allowed[name] for name in values.keys() & allowed.keys()):
                continue
            path = self._folder / unquote(file["path"])
            with pq.ParquetFile(path, coerce_int96_timestamp_unit="us") as parquet:
                present = {*columns, *allowed} & {*parquet.schema_arrow.names}
                rows = parquet.read(sorted(present - {*values}))
            for name, value in values.items():
                rows = rows.append_column(name, pa.repeat(value, len(rows)))
            for name in allowed.keys() - values.keys():
                if name in present:
                    wanted = pa.array(list(allowed[name]), rows[name].type)
                    rows = rows.filter(pc.is_in(rows[name], wanted))
                elif None not in allowed[name]:
                    rows = rows.slice(0, 0)
            yield rows


def _as_json(value: Any, value_type: pa.DataType) -> Any:
    """As Spark's `to_json` gives it: times as text, and no field that is null."""
    if value is None:
        return None
    if pa.types.is_map(value_type):
        return {key: _as_json(item, value_type.item_type) for key, item in value}
    if pa.types.is_list(value_type):
        return [_as_json(item, value_type.value_type) for item in value]
    if pa.types.is_struct(value_type):
        fields = (field for field in value_type if value[field.name] is not None)
        return {field.name: _as_json(value[field.name], field.type) for field in fields}
    if isinstance(value, datetime.datetime):
        return value.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return value.isoformat() if isinstance(value, datetime.date) else value
