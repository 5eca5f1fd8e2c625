"""Compares an answer with a reference that is a value, such as a number, a date or a choice."""

from bertscore_udf.grader.values.compare import compare_values
from bertscore_udf.grader.values.comparison import Comparison

__all__ = ["Comparison", "compare_values"]
