"""The state of a table preparer as earlier releases stored it, with the numbers that it gave.

That of format 1 held scikit-learn's imputer, scaler and encoder. They may come from another
version of scikit-learn, so only their public fitted attributes are read, and no method is called.
"""

from typing import Any

import numpy as np

from skinterp._utils._levels import MISSING, MOST_CLOSED_LEVELS
from skinterp._utils._spelling import plain_spelling
from skinterp.preprocessing._categories import Levels
from skinterp.preprocessing._imputation import no_regressions
from skinterp.preprocessing._splines import N_KNOTS, N_POWERS, N_TERMS


def upgrade_preparer(state: dict[str, Any]) -> dict[str, Any]:
    """Return the attributes of today's preparer; a present one passes unchanged."""
    # An old one is in scikit-learn's own Pipeline, whose `score` marks no row as held out. A
    # refusal there would turn a search's scores into NaN.
    state.setdefault("unfamiliar", "predict")
    if "kept_" not in state or "encodings_" in state:
        return state
    state = state if "levels_" in state else _from_format_1(state)
    none = np.empty(0, dtype=np.intp)
    return {
        "encodings_": list(map(_encoding, state.pop("levels_"), state.pop("rare_"))),
        "fill_": state.pop("median_"),
        "regressions_": tuple(no_regressions()),
        "is_binary_": np.zeros(len(state["numeric_"]), dtype=np.bool_),
        "flagged_": none,
        "as_is_": np.zeros(state["n_features_in_"], dtype=np.bool_),
        "products_": none.reshape(0, 2),
    } | state


def _encoding(slots: dict[str, int], pool: int) -> tuple[Any, ...]:
    """Blanks were a level, and an unseen level joined the pool, or else the reference."""
    fallback = np.zeros((2, max(slots.values()) + 1))
    for row, slot in enumerate([slots.get(MISSING, pool), pool]):
        fallback[row, slot] = slot >= 0
    if len(slots) - (MISSING in slots) <= MOST_CLOSED_LEVELS:
        return tuple(Levels("closed", slots, pool, fallback))
    # A pooled name is dropped, unless it would then be read as another level's spelling.
    named = {plain_spelling(level) for level, slot in slots.items() if slot != pool}
    slots = {level: slot for level, slot in slots.items() if plain_spelling(level) in named}
    return tuple(Levels("open", slots, pool, fallback))


def _from_format_1(state: dict[str, Any]) -> dict[str, Any]:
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
