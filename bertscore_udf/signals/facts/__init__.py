"""Rules that find a differing number, date, negation or term."""

from bertscore_udf.signals.facts.rules import FACT_FLAGS, FactChecks

__all__ = ["FACT_FLAGS", "FactChecks"]
