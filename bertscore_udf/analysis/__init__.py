"""Spark's queries on scores. Only sums and a few chosen rows reach the driver."""
