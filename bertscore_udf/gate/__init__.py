"""From sums to a verdict, and a series' state. Reads and stores nothing."""
