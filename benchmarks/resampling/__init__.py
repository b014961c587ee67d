"""Bootstrap intervals, optimism and recalibration, against a simulated truth."""
