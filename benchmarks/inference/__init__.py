"""Hazard ratios and tests: published values, coverage and speed."""
