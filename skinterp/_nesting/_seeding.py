"""Seeds for whatever in an estimator has none."""

from typing import Any

import numpy as np
from sklearn.base import clone

from skinterp._nesting._children import descendants
from skinterp._nesting._protocols import (
    is_estimator,
)
from skinterp._utils._arguments import check_seed


def seeded_clone(estimator: Any, random_state: Any) -> Any:
    """Clone an estimator, and seed each model, candidate and splitter that has no seed."""
    estimator = clone(estimator)
    if random_state is None:
        return estimator
    # An integer is passed on as it is, so that wrapping a model does not change its draw.
    seed = random_state
    if not isinstance(seed, int | np.integer):
        seed = check_seed(random_state).randint(np.iinfo(np.int32).max)
    for part in descendants(estimator, thaw=False):
        own = vars(part)
        # A splitter that does not shuffle refuses a seed when it is copied.
        draws = is_estimator(part) or own.get("shuffle", True)
        if draws and own.get("random_state", seed) is None:
            part.random_state = seed
    return estimator
