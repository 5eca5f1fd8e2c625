"""Reads a Delta table through Spark."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from bertscore_udf import locations
from bertscore_udf.engine.batches import Types
from bertscore_udf.engine.dataset import Dataset
from bertscore_udf.errors import InputError, cause_of
from bertscore_udf.spark.dataset import SparkDataset, is_among
from bertscore_udf.spark.file_systems import translate_errors

_NO_TABLE = re.compile(
    r"PATH_NOT_FOUND|PATH_DOES_NOT_EXIST|(TABLE|VIEW|SCHEMA)_NOT_FOUND|MISSING_DELTA_TABLE"
    r"|DELTA_SCHEMA_NOT_SET|MISSING_TRANSACTION_LOG"
)
_TIMES_IN_UTC = {"timeZone": "UTC", "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX"}

Filter = Mapping[str, Collection[Any]]  # the values that each of some columns may have


class SparkTable:
    def __init__(self, frame: DataFrame) -> None:
        self.frame, self.columns = frame, frame.columns

    def file_names(self) -> set[str]:
        return {path.rpartition("/")[2] for path in self.frame.inputFiles()}

    def small_rows(self, columns: Sequence[str], allowed: Filter) -> list[dict[str, Any]]:
        frame = self._with_columns(dict.fromkeys([*columns, *allowed], "string"))
        for name, values in allowed.items():
            frame = frame.where(is_among(name, values))
        rows = frame.select(F.to_json(F.struct(*columns), _TIMES_IN_UTC)).collect()
        return [json.loads(row[0]) for row in rows]

    def dataset(self, types: Types, allowed: Filter) -> Dataset:
        frame = self._with_columns({**dict.fromkeys(allowed, "string"), **types})
        return SparkDataset.of(frame).where(**allowed).select(*types)

    def _with_columns(self, types: Types) -> DataFrame:
        """A table of an older format lacks some."""
        missing = {name: F.lit(None).cast(types[name]) for name in types.keys() - {*self.columns}}
        return self.frame.withColumns(missing) if missing else self.frame


def find_table(spark: SparkSession, home: str, name: str, is_schema: bool) -> SparkTable | None:
    try:
        with translate_errors(f"The output {home} cannot be read"):
            if is_schema:
                return SparkTable(spark.table(f"{locations.quoted_name(home)}.{name}"))
            return SparkTable(spark.read.format("delta").load(f"{home}/{name}"))
    except AnalysisException as error:
        if _NO_TABLE.search(str(error)):
            return None
        raise unusable_output(home, is_schema, error) from None


def unusable_output(home: str, is_schema: bool, error: Exception) -> InputError:
    hint = f" For a folder, write ./{home}." if is_schema else ""
    return InputError(f"The output {home} cannot be used: {cause_of(error)}{hint}")
