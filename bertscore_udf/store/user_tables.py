"""Opens a table that a user names beside a stored run: labels, or the golden answers."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from bertscore_udf.rows.local_input import NeedsSpark, open_local
from bertscore_udf.rows.request import Request
from bertscore_udf.rows.source import Source
from bertscore_udf.store.tables import Tables

_MAX_LOCAL_ROWS = 200_000


@contextmanager
def open_user_table(tables: Tables, given: Any, request: Request) -> Iterator[Source]:
    """A small file is read without Spark, unless Spark is running and may know its path better."""
    given = os.fspath(given) if isinstance(given, os.PathLike) else given
    source = None
    if tables.session is None:
        with suppress(NeedsSpark):
            source = open_local(given, "the input", request, _MAX_LOCAL_ROWS)
    if source:
        yield source
        return
    from bertscore_udf.spark.inputs.sources import open_input

    with open_input(tables.spark, given, request) as source:
        yield source
