"""Slices, comparisons, the gate, trends and calibration. Only sums reach the driver."""
