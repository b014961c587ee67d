"""The state of a table preparer from a format-1 file, or a pickle of that time.

It held scikit-learn's imputer, scaler and encoder. They may come from another version of
scikit-learn, so only their public fitted attributes are read, and no method is called.
"""

from typing import Any

import numpy as np

from skinterp.preprocessing._levels import MISSING
from skinterp.preprocessing._splines import N_KNOTS, N_POWERS, N_TERMS


def upgrade_preparer(state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes of today's preparer; present and unfitted ones pass unchanged."""
    if "kept_" not in state or "levels_" in state:
        return state
    state = dict(state)
    steps, encoder = state.pop("scale_", None), state.pop("encode_", None)
    # After a refit on another table, the step of a kind of column that it lacks is stale.
    if state["numeric_"]:
        (_, imputer), (_, scaler) = steps.steps
        state |= {"median_": imputer.statistics_, "mean_": scaler.mean_, "std_": scaler.scale_}
    else:
        state |= {name: np.empty(0) for name in ("median_", "mean_", "std_")}
        state["range_"] = np.empty((2, 0))
    state["levels_"], state["rare_"] = [], []
    if state["categorical_"]:
        for levels, rare in zip(encoder.categories_, encoder.infrequent_categories_, strict=True):
            grouped = set(() if rare is None else rare)
            slots = {level: i for i, level in enumerate(x for x in levels if x not in grouped)}
            state["levels_"].append({str(x): slots.get(x, len(slots)) for x in levels})
            state["rare_"].append(len(slots) if grouped else -1)
    # How many values were missing was not recorded, and 1 never draws a warning.
    blank = np.ones(state["n_features_in_"])
    blank[state["categorical_"]] = [MISSING in levels for levels in state["levels_"]]
    return state | {
        "numeric_": np.array(state["numeric_"], dtype=np.intp),
        "blank_": blank,
        "splined_": np.empty(0, dtype=np.intp),
        "knots_": np.empty((0, N_KNOTS)),
        "spline_weights_": np.empty((0, N_POWERS, N_TERMS)),
    }
