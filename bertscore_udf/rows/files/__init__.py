"""Bytes in, records out. Plain Python, which runs on the executors."""
