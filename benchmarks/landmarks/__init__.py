"""Landmark models: calibration on a drifting marker, honesty on noise, and cost."""
