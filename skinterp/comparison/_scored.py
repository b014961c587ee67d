"""From a model's prediction to its scores as estimates, and from those to the public tables."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from skinterp._utils._arguments import Floats, Ints
from skinterp.metrics import (
    AT_HORIZON,
    Estimate,
    Evaluation,
    Prediction,
    contrast_table,
    estimate_of,
    interval_table,
)

OVER_TIME = ("ibs", "ipa", "auc", "concordance", "calibration_slope", "observed_over_expected")
# The scores at the horizon that neither follow from others nor come with those over time.
_HORIZON_ONLY = tuple(name for name in AT_HORIZON if name not in OVER_TIME or name == "auc")


class Scored(NamedTuple):
    """All that is reported of one model."""

    prediction: Prediction
    over_time: dict[str, Estimate]
    at_horizon: dict[str, Estimate]
    brier: Floats | None
    auc: Floats | None
    is_frozen: bool = False  # the same in every fold, and so ranked across them


def score(
    evaluation: Evaluation, prediction: Prediction, unit: Ints | None, fold: Ints | None = None
) -> Scored:
    """Score a prediction; the two IPAs are missing until `tabulate` knows the null model."""
    assessment = evaluation.assess(prediction, fold)
    assert prediction.horizon_risk is not None  # (start, stop] rows are refused before
    risk, survival = prediction.horizon_risk, prediction.horizon_survival
    scores = evaluation.assess_horizon(risk, fold, survival=survival, names=_HORIZON_ONLY)
    over_time, own = (
        {name: estimate_of(one, unit, evaluation.weight) for name, one in found.items()}
        for found in (assessment.scores, scores)
    )
    at_horizon = over_time | own
    at_horizon = {name: at_horizon[name] for name in AT_HORIZON if name in at_horizon}
    return Scored(prediction, over_time, at_horizon, assessment.brier, assessment.auc)


def independent_units(group: Ints | None, weight: Floats) -> Ints | None:
    """Label the units of the intervals from 0; a row without weight makes no unit of its own."""
    if group is not None and np.ptp(group[weight > 0]) == 0:
        group = None  # One hospital alone is judged as a population of its own.
    if group is None and weight.all():
        return None
    unit = np.arange(len(weight)) if group is None else group
    return np.unique(np.where(weight > 0, unit, unit[weight.argmax()]), return_inverse=True)[1]


def tabulate(
    models: dict[str, Scored], null: Scored, evaluation: Evaluation, fold: Ints
) -> dict[str, Any]:
    """Return the scores and predictions that a Comparison holds, by the names of its fields."""
    over_time = {
        name: _with_skill(model.over_time, null.over_time, "ibs", OVER_TIME)
        for name, model in models.items()
    }
    at_horizon = {
        name: _with_skill(model.at_horizon, null.at_horizon, "brier", AT_HORIZON)
        for name, model in models.items()
    }
    held = [key for key in OVER_TIME if any(key in row for row in over_time.values())]
    values = [
        [row[key].value if key in row else np.nan for key in held] for row in over_time.values()
    ]
    index = pd.Index(evaluation.times, name="time")
    curves = {name: model for name, model in models.items() if model.brier is not None}
    predicted = {name: model.prediction for name, model in models.items()}
    return {
        "scores": pd.DataFrame(values, pd.Index(list(models), name="model"), held),
        "intervals": interval_table(over_time),
        "contrasts": contrast_table(over_time),
        "at_horizon": interval_table(at_horizon),
        "horizon_contrasts": contrast_table(at_horizon, metrics=AT_HORIZON),
        "brier": pd.DataFrame({name: model.brier for name, model in curves.items()}, index),
        "auc": pd.DataFrame({name: model.auc for name, model in curves.items()}, index),
        "predictions": {name: _by_row(predicted[name].survival, fold) for name in curves},
        "horizon_risks": pd.DataFrame(
            {name: _by_row(one.horizon_risk, fold) for name, one in predicted.items()}
        ),
        "_horizon_survival": {name: one.horizon_survival for name, one in predicted.items()},
        "_propensity": evaluation.propensity,
        "times": evaluation.times,
        "horizon": evaluation.horizon,
        "cause": evaluation.cause,
        "censoring": evaluation.censoring,
        "folds": fold,
    }


def _with_skill(
    scores: dict[str, Estimate], null: dict[str, Estimate], loss: str, order: tuple[str, ...]
) -> dict[str, Estimate]:
    if loss in scores:
        scores = scores | {"ipa": scores[loss].skill(null[loss])}
    return {name: scores[name] for name in order if name in scores}


def _by_row(values: Any, fold: Ints) -> Any:
    """Give values of the tested rows their places among all rows; the others are NaN."""
    if len(values) == len(fold):
        return values
    placed = np.full((len(fold), *values.shape[1:]), np.nan, dtype=values.dtype)
    placed[fold >= 0] = values
    return placed
