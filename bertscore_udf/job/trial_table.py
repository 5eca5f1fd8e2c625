"""Writes a small Delta table into the output, reads it back and removes it."""

import uuid
from contextlib import suppress

from bertscore_udf import locations
from bertscore_udf.errors import InputError, cause_of
from bertscore_udf.spark.deployment import has_jvm
from bertscore_udf.spark.file_systems import RemoteFiles, translate_errors
from bertscore_udf.store.tables import Tables

_ROWS = 8  # a task each, so that several executors write


def try_a_table(tables: Tables) -> None:
    spark = tables.spark
    # Spark Connect cannot delete a folder, so there one table is used again and again.
    name = f"doctor_{uuid.uuid4().hex[:8]}" if tables.is_schema or has_jvm(spark) else "doctor"
    name = (
        f"{locations.quoted_name(tables.home)}.{name}"
        if tables.is_schema
        else f"{tables.home}/{name}"
    )
    writer = spark.range(0, _ROWS, 1, _ROWS).write.format("delta")
    try:
        with translate_errors(f"The output {tables.home} cannot be written"):
            if tables.is_schema:
                tables.writer.destination.prepare()
                writer.saveAsTable(name)
                spark.table(name).collect()
            else:
                writer.save(name, mode="overwrite")
                spark.read.format("delta").load(name).collect()
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"A table in {tables.home} was not written and read back: "
            f"{cause_of(error).rstrip('.')}. Choose storage that all machines share."
        ) from None
    finally:
        with suppress(Exception):  # it may never have been made
            if tables.is_schema:
                spark.sql(f"DROP TABLE IF EXISTS {name}")
            else:
                RemoteFiles(spark, name).delete(name)
