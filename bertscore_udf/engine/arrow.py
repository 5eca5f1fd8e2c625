"""Between batches and Arrow, in which rows come from Spark and from Parquet files."""

import pyarrow as pa

from bertscore_udf.engine.batches import Batch, Types, as_batch

_SCALAR_TYPES = {
    "string": pa.string(),
    "binary": pa.binary(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "float": pa.float32(),
    "double": pa.float64(),
    "timestamp": pa.timestamp("us", "UTC"),
}


def arrow_type(column_type: str) -> pa.DataType:
    outer, _, inner = column_type.removesuffix(">").partition("<")
    if outer == "array":
        return pa.list_(arrow_type(inner))
    if outer == "map":
        return pa.map_(*map(arrow_type, inner.split(",")))
    return _SCALAR_TYPES[column_type]


def from_arrow(table: pa.Table, types: Types) -> Batch:
    return as_batch({name: _values(table[name], types[name]) for name in types}, types)


def to_arrow(batch: Batch, types: Types) -> pa.Table:
    columns = {
        name: pa.array(batch[name].to_numpy(), arrow_type(types[name]), from_pandas=True)
        for name in types
    }
    return pa.table(columns)


def _values(column: pa.ChunkedArray, column_type: str) -> object:
    if column_type == "timestamp":
        column = column.cast(pa.timestamp("us")).cast(pa.int64())
    values = column.to_pandas(integer_object_nulls=True)
    if column_type.startswith("map"):
        return [None if cell is None else dict(cell) for cell in values]
    if column_type.startswith("array"):
        return [None if cell is None else cell.tolist() for cell in values]
    return values
