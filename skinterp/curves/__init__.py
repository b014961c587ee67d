"""Survival curves: the only code that decides a value between or beyond anchors."""

from skinterp.curves._curves import SurvivalCurves
from skinterp.curves._views import CumulativeHazards

__all__ = ["CumulativeHazards", "SurvivalCurves"]
