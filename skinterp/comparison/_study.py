"""What a paper reports about a cohort and its models, besides their scores."""

import platform
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from skinterp._outcome._product_limit import censoring_survival
from skinterp._outcome._risk_sets import RiskSets
from skinterp._utils._environment import library_versions
from skinterp._utils._frames import frame_columns, is_frame
from skinterp.comparison.report import Calibration, Exhibits
from skinterp.metrics import Evaluation, benefit_table, calibration_groups, smooth_curve
from skinterp.plot import round_times, spread_of

# Below about this many events per group, a calibration plot shows mostly noise.
_EVENTS_PER_GROUP = 10


def describe_study(
    evaluation: Evaluation,
    X: Any,
    models: dict[str, str],
    blanks: dict[str, dict[str, Any]] | None,
    *,
    n_folds: int = 0,
    n_untested: int = 0,
    frozen: Sequence[str] = (),
    seed: Any = None,
) -> dict[str, Any]:
    """Describe the scored rows, the folds, the models and the software, in plain values."""
    counted, horizon = evaluation.weight > 0, evaluation.horizon
    outcome, weight = evaluation.follow_up[counted], evaluation.weight[counted]
    group = evaluation.outcome.units()
    n_groups = 1 if group is None else len(np.unique(group[counted]))
    # The reverse Kaplan-Meier median: a plain median of the times is shortened by the events.
    times, followed = censoring_survival(outcome, weight)
    return {
        "n_subjects": len(outcome),
        "n_events": int(outcome.event.sum()),
        "n_competing": int(outcome.ended.sum() - outcome.event.sum()),
        "n_groups": n_groups if n_groups > 1 else None,
        "n_folds": n_folds,
        "n_untested": n_untested,
        "has_entry": evaluation.outcome.entry is not None,
        "weighted": bool((weight != 1).any()),
        "median_follow_up": float(times[followed <= 0.5 + 1e-12].min(initial=np.inf)),
        "longest_follow_up": float(times[-1]),
        "events_by_horizon": int(outcome.event[outcome.time <= horizon].sum()),
        "followed_past_horizon": int(np.sum(outcome.time > horizon)),
        "risk_by_horizon": float(evaluation.observed()),
        "censoring": evaluation.censoring,
        "columns": [str(name) for name in (frame_columns(X) if is_frame(X) else [])],
        "n_rows": len(counted) + n_untested,
        "blanks": blanks,
        "models": models,
        "frozen": list(frozen),
        "random_state": None if seed is None else int(seed),
        "versions": library_versions() | {"Python": platform.python_version()},
    }


def describe_model(model: Any) -> str:
    """Write a model on one line, without the memory addresses of functions."""
    return re.sub(r" at 0x[0-9a-fA-F]+", "", " ".join(repr(model).split()))


def make_exhibits(evaluation: Evaluation, risks: pd.DataFrame) -> Exhibits:
    """Compute what the figures show of each column of risks, and the numbers at risk."""
    counted, horizon = evaluation.weight > 0, evaluation.horizon
    outcome, weight = evaluation.follow_up[counted], evaluation.weight[counted]
    columns = {name: risk.to_numpy()[counted] for name, risk in risks.items()}
    n_events = outcome.event[outcome.time <= horizon].sum()
    n_bins = int(np.clip(n_events // _EVENTS_PER_GROUP, 3, 10))
    # Past the risks of nearly all subjects, net benefit rests on a handful of them.
    highest = max(np.quantile(risk, 0.98) for risk in columns.values())
    top = np.clip(max(highest, 1.5 * float(evaluation.observed())), 0.01, 0.9)
    # Kaplan-Meier's risk of the treated would be biased, but not that of the known statuses.
    known = weight if evaluation.propensity is None else evaluation.status()[1][counted]
    return Exhibits(
        follow_up=_follow_up(evaluation),
        calibration={
            name: Calibration(
                *calibration_groups(outcome, weight, risk, horizon, n_bins),
                smooth_curve(outcome, weight, risk, horizon),
                spread_of(risk, weight),
            )
            for name, risk in columns.items()
        },
        benefit={
            name: benefit_table(outcome, known, risk, horizon, np.linspace(0, top, 61))
            for name, risk in columns.items()
        },
    )


def _follow_up(evaluation: Evaluation) -> pd.DataFrame:
    """Count the rows at risk and the events so far, at round times and at the horizon."""
    outcome, counted = evaluation.follow_up, (evaluation.weight > 0).astype(np.float64)
    times = round_times(0, outcome.time[counted > 0].max())
    times = np.sort(
        np.append(times[~np.isclose(times, evaluation.horizon, atol=0)], evaluation.horizon)
    )
    by_then = outcome.time[:, None] <= times
    return pd.DataFrame(
        {
            "at_risk": RiskSets(outcome, times).at_risk(counted),
            "events": (counted * outcome.event) @ by_then,
            "competing": (counted * (outcome.ended & ~outcome.event)) @ by_then,
            "risk": evaluation.observed(times),
        },
        index=times,
    )
