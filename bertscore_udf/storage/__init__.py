"""Readers for input files; the Delta tables and their commits."""
