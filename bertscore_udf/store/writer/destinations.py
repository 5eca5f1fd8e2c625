"""The two kinds of output: a folder of Delta tables, and a schema in a catalog."""

import re
import time
from collections.abc import Sequence

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from bertscore_udf import locations
from bertscore_udf.errors import InputError, cause_of
from bertscore_udf.spark.delta_table import unusable_output
from bertscore_udf.store.schemas import RUNS, SCORES, SLICES, Table
from bertscore_udf.store.tables import Tables
from bertscore_udf.store.writer.expressions import column_definitions, typed_columns

_FOLDER_IS_TAKEN = re.compile(r"NON_EMPTY_LOCATION|LOCATION_ALREADY_EXISTS")
_SECONDS_TO_REGISTER = 10
_PROPERTIES = {
    "delta.randomizeFilePrefixes": "true",  # keeps run ids out of file paths
    "delta.dataSkippingNumIndexedCols": "2",  # or the log would hold the start of some texts
    "delta.enableDeletionVectors": "false",  # they shut out older readers
}


class Folder:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables

    def prepare(self) -> None:
        self._tables.locks.prepare()

    def write(self, table: Table, frame: DataFrame, predicate: str | None) -> None:
        """Replaces the rows that meet the predicate. Without one, it appends."""
        writer = frame.write.format("delta").options(**_PROPERTIES)
        writer = writer.partitionBy(*table.partitions) if table.partitions else writer
        writer = writer.option("replaceWhere", predicate) if predicate else writer
        writer.save(self._path(table), mode="overwrite" if predicate else "append")

    def add_columns(self, table: Table, names: Sequence[str]) -> None:
        """By an empty write and not by SQL, in which the path would need quoting."""
        empty = self._tables.writer.frame(table, []).select(*typed_columns(table, {}))
        writer = empty.write.format("delta").mode("append").option("mergeSchema", "true")
        writer.save(self._path(table))

    def compact(self, table: Table) -> None:
        # OPTIMIZE would keep format 1's partition for each run. Delta reads and replaces the rows
        # in one transaction, so another writer's commit is a conflict, and not a loss.
        rows = self._tables.spark.read.format("delta").load(self._path(table)).coalesce(1)
        writer = rows.write.format("delta").options(**_PROPERTIES, overwriteSchema="true")
        writer.save(self._path(table), mode="overwrite")

    def create_views(self) -> None:
        """A folder has none."""

    def _path(self, table: Table) -> str:
        return f"{self._tables.home}/{table.name}"


class Catalog:
    def __init__(self, tables: Tables) -> None:
        self._tables, self._spark = tables, tables.spark
        self._schema = locations.quoted_name(tables.home)

    def prepare(self) -> None:
        try:
            if not self._spark.catalog.databaseExists(self._schema):
                self._spark.sql(f"CREATE SCHEMA IF NOT EXISTS {self._schema}")
        except Exception as error:  # for an unknown catalog Spark 3.5 raises an internal error
            raise unusable_output(self._tables.home, True, error) from None

    def write(self, table: Table, frame: DataFrame, predicate: str | None) -> None:
        # Not saveAsTable: in overwrite mode that replaces the table's entry in the catalog too.
        if self._tables.open(table) is None:
            self._create(table)
        target = frame.writeTo(self._name(table))
        return target.overwrite(F.expr(predicate)) if predicate else target.append()

    def add_columns(self, table: Table, names: Sequence[str]) -> None:
        columns = column_definitions(table, names)
        self._spark.sql(f"ALTER TABLE {self._name(table)} ADD COLUMNS ({columns})")

    def compact(self, table: Table) -> None:
        self._spark.sql(f"OPTIMIZE {self._name(table)}").collect()

    def create_views(self) -> None:
        """For SQL users: each complete run's own generation, with the series and the date."""
        for table in (SCORES, SLICES):
            view = f"{self._schema}.complete_{table.name}"
            query = (
                f"SELECT r.series, r.date, t.* FROM {self._name(table)} t "
                f"JOIN {self._name(RUNS)} r ON t.run_id = r.run_id WHERE r.state = 'complete' "
                "AND (t.generation = r.generation "
                "OR (t.generation IS NULL AND r.format_version = 1))"
            )
            self._spark.sql(f"CREATE VIEW IF NOT EXISTS {view} AS {query}")
            if not set(table.columns) <= set(self._spark.table(view).columns):
                self._spark.sql(f"ALTER VIEW {view} AS {query}")  # unlike REPLACE, keeps its grants

    def _create(self, table: Table) -> None:
        columns = column_definitions(table, list(table.columns))
        layout = f"PARTITIONED BY ({', '.join(table.partitions)})" if table.partitions else ""
        properties = ", ".join(f"'{key}' = '{value}'" for key, value in _PROPERTIES.items())
        try:
            self._spark.sql(
                f"CREATE TABLE IF NOT EXISTS {self._name(table)} ({columns}) USING DELTA "
                f"{layout} TBLPROPERTIES ({properties})"
            )
        except AnalysisException as error:
            if not _FOLDER_IS_TAKEN.search(str(error)):
                raise
            time.sleep(_SECONDS_TO_REGISTER)  # another writer may be creating it just now
            if self._tables.open(table) is None:
                raise InputError(
                    f"The catalog does not know {self._tables.home}.{table.name}, but its folder "
                    "holds files, so an earlier job used another metastore or none. Use that "
                    "metastore, or pass the folder above the table as --output. Spark says: "
                    + cause_of(error)
                ) from None

    def _name(self, table: Table) -> str:
        return f"{self._schema}.{table.name}"
