"""Survival models on scikit-learn's regression trees."""

from skinterp.trees._boosting import BoostedHazards
from skinterp.trees._forest import SurvivalForest

__all__ = ["BoostedHazards", "SurvivalForest"]
