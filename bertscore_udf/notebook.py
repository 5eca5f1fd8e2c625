"""What a notebook needs in order to run on Databricks and on a laptop alike."""

import os
import sys
from typing import Any

from bertscore_udf.spark.session import get_session

__all__ = ["get_session", "show", "widget"]


def widget(name: str, default: str) -> str:
    """A Databricks text widget; elsewhere the environment variable BERTSCORE_<NAME>."""
    if (dbutils := _given("dbutils")) is None:
        return os.environ.get(f"BERTSCORE_{name.upper()}", default)
    dbutils.widgets.text(name, default)
    return str(dbutils.widgets.get(name))


def show(value: Any) -> None:
    """A DataFrame as a table, and a run as its report."""
    is_frame = hasattr(value, "sparkSession")
    if (display_html := _given("displayHTML")) and not is_frame and hasattr(value, "_repr_html_"):
        display_html(value._repr_html_())
    elif display := _given("display"):
        display(value)
    elif is_frame:
        value.show(truncate=60)
    else:
        print(value)


def _given(name: str) -> Any:
    """A name that the notebook's runtime has defined."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell.user_ns.get(name) if shell else None
