"""Estimators that wrap other models."""

from skinterp.meta._interpolated import InterpolatedSurvival
from skinterp.meta._lifelines import LifelinesSurvival

__all__ = ["InterpolatedSurvival", "LifelinesSurvival"]
