"""Survival models on scikit-learn's regression trees."""

from skinterp.trees._boosting import BoostedHazards
from skinterp.trees._forest import SurvivalForest
from skinterp.trees._histogram import HistogramBoosting

__all__ = ["BoostedHazards", "HistogramBoosting", "SurvivalForest"]
