"""Accuracy and speed of the metrics, and the coverage of the intervals of `compare`."""
