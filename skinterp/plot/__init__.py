"""Displays, which hold the numbers of a figure and draw it. matplotlib loads on first use."""

from skinterp.plot._curves import SurvivalCurveDisplay

__all__ = ["SurvivalCurveDisplay"]
