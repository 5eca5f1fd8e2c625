"""Statistics of stored scores. They run in either engine, and only sums reach the driver."""
