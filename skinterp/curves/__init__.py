"""Survival curves: the only code that decides a value between or beyond anchors."""

from skinterp.curves._curves import SurvivalCurves
from skinterp.curves._support import (
    censored_at,
    curve_end,
    pooled_hazard,
    thin_risk_sets,
    thin_risk_sets_by_stratum,
)
from skinterp.curves._views import CumulativeHazards

__all__ = [
    "CumulativeHazards",
    "SurvivalCurves",
    "censored_at",
    "curve_end",
    "pooled_hazard",
    "thin_risk_sets",
    "thin_risk_sets_by_stratum",
]
