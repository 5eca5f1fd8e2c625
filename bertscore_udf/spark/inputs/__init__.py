"""Opens files, tables and queries through Spark."""
