"""Checking the shapes and ranges of what a metric is given."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skinterp._checks import check_length, check_outcome, check_pairing
from skinterp._nesting import as_curves
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, check_times, check_weights
from skinterp.curves import CumulativeHazards, SurvivalCurves


def read_outcome(y: Any, sample_weight: ArrayLike | None, scored: Any) -> tuple[Outcome, Floats]:
    """Return the outcome and one weight per row, to go with `scored`: predictions, or features."""
    outcome = check_outcome(y)
    if isinstance(scored, SurvivalCurves) and scored._index is not None:
        scored = pd.DataFrame(index=scored._index)
    check_pairing(scored, y, "y")
    check_pairing(y if isinstance(y, pd.DataFrame) else scored, sample_weight, "sample_weight")
    return outcome, check_weights(sample_weight, len(outcome))


def read_horizon(time: ArrayLike, name: str = "time") -> Floats:
    """Return a single time as an array of one."""
    horizon = check_times(time, name)
    if len(horizon) != 1:
        raise ValueError(f"{name} must be a single time; got {len(horizon)} of them.")
    return horizon


def holds_curves(predictions: Any) -> bool:
    """Tell curves, or a sequence of step functions, from an array of numbers."""
    if isinstance(predictions, SurvivalCurves | CumulativeHazards):
        return True
    if isinstance(predictions, np.ndarray):
        return predictions.ndim == 1 and len(predictions) > 0 and callable(predictions[0])
    return (
        isinstance(predictions, list | tuple) and len(predictions) > 0 and callable(predictions[0])
    )


def read_curves(curves: Any, n_rows: int | None, name: str) -> SurvivalCurves:
    """Return a batch of survival curves, of `n_rows` subjects if that is given."""
    if isinstance(curves, CumulativeHazards) or not holds_curves(curves):
        raise ValueError(
            f"{name} must be survival curves, as predict_survival_function(X) returns them; "
            f"got {type(curves).__name__}."
        )
    if n_rows is not None:
        check_length(len(curves), n_rows, name)
    return as_curves(curves)
