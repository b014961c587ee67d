"""Curves of a finished model that run in another unit of time than the outcome."""

import numpy as np

from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats
from skinterp.exceptions import DataError

# Where under a tenth of a patient is expected, ten occur with a chance below 1e-16.
_FEWEST, _FACTOR = 10, 100


def refuse_other_unit(
    risk: Floats, observed: float, outcome: Outcome, weight: Floats, horizon: float, name: str
) -> None:
    """Refuse curves that expect under a hundredth of the events by a horizon, or of the others."""
    expected, counted = float(np.average(risk, weights=weight)), weight > 0
    n_events = np.sum(counted & outcome.event & (outcome.time <= horizon))
    n_followed = np.sum(counted & (outcome.time > horizon))
    if n_events >= _FEWEST and _FACTOR * expected < observed:
        seen, units = f"{n_events:,} events", "days and y is in years"
    elif n_followed >= _FEWEST and _FACTOR * (1 - expected) < 1 - observed:
        seen, units = f"{n_followed:,} rows followed for longer", "years and y is in days"
    else:
        return
    raise DataError(
        f"Model '{name}' expects a risk of {expected:.3g} by time {horizon:g}, but y shows "
        f"{observed:.3g}, with {seen}. The unit of time differs, as when a model was fitted in "
        f"{units}. Give y, horizon and times in the model's unit. If the unit is the same, pass "
        "validate the model's risks by the horizon as an array."
    )
