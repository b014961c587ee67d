"""Checks of arguments, versions and migration: nothing particular to survival analysis."""
