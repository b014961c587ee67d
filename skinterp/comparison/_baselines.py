"""The models that a new one has to beat."""

from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import SplineTransformer

from skinterp._data._checks import Floats
from skinterp.linear import RidgeCox
from skinterp.preprocessing._tabular import tabular_pipeline

KAPLAN_MEIER, RIDGE_COX, SPLINE_COX = "Kaplan-Meier", "Ridge Cox", "Spline Cox"
_MIN_DISTINCT = 10


def cox_baselines() -> dict[str, Pipeline]:
    """Return the two Cox models, each on a raw table and with a cross-validated penalty."""
    # The linear terms stay beside the splines, so the penalty shrinks towards linear Cox.
    splines = SplineTransformer(n_knots=4, knots="quantile", extrapolation="constant")
    expand = ColumnTransformer(
        [("linear", "passthrough", slice(0, None)), ("curved", splines, continuous_columns)]
    )
    # With times in whole years, Breslow's rule is so biased that any model would seem to beat Cox.
    ridge_cox, spline_cox = (tabular_pipeline(RidgeCox(ties="efron")) for _ in range(2))
    spline_cox.steps.insert(-1, ("splines", expand))
    return {SPLINE_COX: spline_cox, RIDGE_COX: ridge_cox}


def continuous_columns(X: Floats) -> list[int]:
    """List the columns with enough distinct values to bend a curve through."""
    columns = np.asarray(X).T
    return [i for i, column in enumerate(columns) if len(np.unique(column)) >= _MIN_DISTINCT]


def free_name(name: str, taken: dict[str, Any]) -> str:
    """Name a baseline so that it does not replace one of the user's models."""
    return free_name(f"{name} (baseline)", taken) if name in taken else name
