"""The models that a new one has to beat."""

from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from skinterp._outcome._record import Outcome
from skinterp._utils._frames import is_frame
from skinterp.linear import RidgeCox
from skinterp.meta._cause_specific import CauseSpecific
from skinterp.meta._pipeline import tabular_pipeline
from skinterp.nonparametric import AalenJohansen, KaplanMeier


class Baseline(NamedTuple):
    """A model and the name that it has unless a user's model took it."""

    name: str
    model: Any


def cox_baselines(X: Any, outcome: Outcome) -> list[Baseline]:
    """Return Cox with splines and without, each on a raw table and with a tuned penalty."""
    model: Any = RidgeCox()
    names = "Spline Cox", "Ridge Cox"
    if outcome.causes:
        model, names = CauseSpecific(model), ("Cause-specific spline Cox", "Cause-specific Cox")
    if not is_frame(X) and np.ndim(X) > 2:
        return []  # Images and sequences are no table.
    if issparse(X):
        return [Baseline(names[1], model)]  # Preparing it as a table would make it dense.
    return [
        Baseline(names[0], tabular_pipeline(model, splines=True)),
        Baseline(names[1], tabular_pipeline(model)),
    ]


def null_baseline(outcome: Outcome) -> Baseline:
    """Return the model without covariates."""
    if outcome.causes:
        return Baseline("Aalen-Johansen", AalenJohansen())
    return Baseline("Kaplan-Meier", KaplanMeier())


def free_name(name: str, taken: Any) -> str:
    """Name a baseline so that it does not replace one of the user's models."""
    return free_name(f"{name} (baseline)", taken) if name in taken else name
