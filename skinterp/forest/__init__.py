"""Survival models on scikit-learn's regression trees."""

from skinterp.forest._forest import SurvivalForest

__all__ = ["SurvivalForest"]
