"""Interpolation along the cohort's curve."""
