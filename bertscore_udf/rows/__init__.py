"""From an input's records to pairs: the same rules for Spark and for `check`."""
