"""Sums, intervals, tests and corrections. Knows no table, no verdict and no Spark."""
