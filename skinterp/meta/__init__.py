"""Estimators that wrap other models. The public names are offered by the top-level package."""
