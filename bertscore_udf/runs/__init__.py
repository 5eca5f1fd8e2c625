"""A complete run, and all that can be asked of it."""

from bertscore_udf.runs.run import Run, open_run

__all__ = ["Run", "open_run"]
