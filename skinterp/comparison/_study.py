"""What a paper reports about a comparison besides its scores."""

import platform
import re
from typing import Any

import numpy as np

from skinterp._data._environment import library_versions
from skinterp._data._product_limit import censoring_survival
from skinterp.comparison._folds import Design
from skinterp.metrics._calibration import observed_risk


def describe_study(
    design: Design, X: Any, models: dict[str, Any], *, grouped: bool, seed: Any
) -> dict[str, Any]:
    """Describe the cohort, the folds, the models and the software, in plain values."""
    outcome, horizon = design.evaluation.outcome, design.evaluation.horizon
    ones = np.ones(len(outcome))
    # The reverse Kaplan-Meier median: a plain median of the times is shortened by the events.
    times, followed = censoring_survival(outcome, ones)
    return {
        "n_subjects": len(outcome),
        "n_events": int(outcome.event.sum()),
        "n_groups": int(design.unit.max() + 1) if grouped else None,
        "n_folds": len(design.splits),
        "median_follow_up": float(times[followed <= 0.5 + 1e-12].min(initial=np.inf)),
        "longest_follow_up": float(times[-1]),
        "events_by_horizon": int(outcome.event[outcome.time <= horizon].sum()),
        "followed_past_horizon": int(np.sum(outcome.time > horizon)),
        "risk_by_horizon": float(observed_risk(outcome, ones, horizon)),
        "columns": [str(name) for name in getattr(X, "columns", [])],
        "models": {name: _describe_model(model) for name, model in models.items()},
        "random_state": int(seed),
        "versions": library_versions() | {"Python": platform.python_version()},
    }


def _describe_model(model: Any) -> str:
    """Write a model on one line, without the memory addresses of functions."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(repr(model).split()))
