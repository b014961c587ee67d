"""Whether a fitted model, or any model inside it, has seen some rows."""

from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator

from skinterp._nesting._children import descendants
from skinterp._nesting._declared import Declared
from skinterp._outcome._fingerprint import shares_rows
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats
from skinterp.exceptions import DataError

_FEWEST_TIMES = 20


def was_fitted_on(model: Any, outcome: Outcome, weight: Floats | None = None) -> bool:
    """Tell whether these rows are the model's training rows, a part of them, or hold them.

    A model without a fingerprint, such as one of scikit-survival, is known by its distinct times.
    """
    parts = list(descendants(model, fitted=True))
    ours = [part for part in parts if isinstance(part, Declared)]
    if stored := [part._fingerprint for part in ours if part._fingerprint is not None]:
        return shares_rows(stored, outcome, weight)
    times = np.unique(outcome.time)
    return len(times) >= max(_FEWEST_TIMES, len(outcome) / 2) and any(
        np.array_equal(np.setdiff1d(getattr(part, "unique_times_", []), 0), times[times > 0])
        for part in parts
    )


def refuse_frozen_on_training_rows(
    estimator: Any, outcome: Outcome, weight: Floats | None, who: str
) -> None:
    """Refuse an estimator that is, or holds, a frozen model which was fitted on these rows."""
    for part in descendants(estimator, thaw=False):
        if isinstance(part, FrozenEstimator) and was_fitted_on(part, outcome, weight):
            raise DataError(
                f"{who} is frozen, or holds a frozen model, that was fitted on rows among these "
                f"{len(outcome)}. No fold can hide them from it, so it would look better than it "
                "is. Pass the model without FrozenEstimator, so that each fold refits it, or use "
                "rows that it has not seen."
            )
