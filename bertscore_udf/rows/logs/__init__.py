"""A logged record in, a pair of texts out. Plain Python, which runs on the executors."""
