"""Adds the present format's columns to older tables. Reading needs no migration."""

import json
from dataclasses import replace
from functools import partial
from typing import Any

from pyspark.sql import Column
from pyspark.sql import functions as F

from bertscore_udf.config import SignalSettings
from bertscore_udf.errors import InputError
from bertscore_udf.signals.facts import FactChecks
from bertscore_udf.signals.lexical import Lexical
from bertscore_udf.store.delta import UNREVISED, Tables
from bertscore_udf.store.record import FORMAT_VERSION, RunRecord
from bertscore_udf.store.schemas import PAIRS, RUNS, SCORES, SLICES, TABLES, Table


def rows_of_known_format(tables: Tables, table: Table, needed: Column) -> list[dict[str, Any]]:
    """Refuses an output that a newer release has written to."""
    is_newer = F.col("format_version") > FORMAT_VERSION
    rows = [json.loads(row) for row in tables.rows_as_json(table, needed | is_newer)]
    if (newest := max((row.get("format_version", 0) for row in rows), default=0)) > FORMAT_VERSION:
        raise InputError(
            f"{tables.home} has format version {newest}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade bertscore-udf."
        )
    return rows


def migrate(tables: Tables) -> None:
    """`runs` comes last, so a migration that was killed is taken up again."""
    # Format 4 adds to `pairs` and `scores` alone. Each earlier one added to `runs`.
    if any(_missing_columns(tables, table) for table in (RUNS, PAIRS, SCORES)):
        for table in TABLES:
            if table is RUNS and all(tables.find(each) is not None for each in (SCORES, SLICES)):
                tables.create_views()  # format 1's views do not know of generations
            tables.commit(table, partial(_add_missing_columns, tables, table))


def upgraded(record: RunRecord) -> RunRecord:
    """Format 1 did not list a run's signals. They follow from its settings."""
    record = record.changed(revision=record.revision or UNREVISED)
    if record.format_version > 1:
        return record
    settings = record.config.section(SignalSettings)
    scorer = record.scorer_settings
    signals = (*FactChecks.configured(settings, scorer), *Lexical.configured(settings, scorer))
    measures = [
        replace(each, signature=signal.signature.replace(f"|v:{signal.version}", "|v:1"))
        for signal in signals
        for each in signal.measures
    ]
    return record.changed(signals=measures)


def _add_missing_columns(tables: Tables, table: Table) -> None:
    if missing := _missing_columns(tables, table):
        tables.add_columns(table, missing)


def _missing_columns(tables: Tables, table: Table) -> list[str]:
    present = table.columns if (frame := tables.find(table)) is None else frame.columns
    return [name for name in table.columns if name not in present]
