"""The Delta tables under an output: schemas, commits and migrations."""
