"""Changes the tables. Spark is the only writer."""
