"""No field of the outcome is ever ignored: all that is public uses it, or refuses it.

Each call is made with a field and without it. To *use* the field, the two results must differ.
"""

import inspect
from dataclasses import make_dataclass, replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator
from sksurv.linear_model import CoxPHSurvivalAnalysis

import skinterp
from skinterp import (
    CauseSpecific,
    RidgeCox,
    inference,
    inspection,
    make_target,
    metrics,
    model_selection,
    plot,
    predict_survival_function,
)
from skinterp._checks import check_outcome
from skinterp._outcome._record import ARRAY_NAMES, Outcome
from skinterp.neural import SurvivalLoss
from tests._estimators import WITH_LIFELINES
from tests._reference import COLUMNS, table
from tests.test_public_api import public_objects

ROWS = table("cohort")[:200]
X, TIMES, HORIZON = ROWS[COLUMNS].to_numpy(), [4, 8], 8
BY = ROWS["x4"].to_numpy()
PLAIN = make_target(ROWS["time"], ROWS["event"])


def with_subjects():
    """The same people, each cut into two rows, of which the later has other values."""
    middle = (ROWS["time"] / 2).to_numpy()
    entry, time = np.append(0 * middle, middle), np.append(middle, ROWS["time"])
    event = np.append(0 * ROWS["event"], ROWS["event"])
    return make_target(time, event, entry=entry, subject=np.tile(ROWS["id"], 2))


def without_subjects(y):
    return replace(check_outcome(y), subject=None, subject_rows=None).to_array()


# The rows, y with the field, and y without it.
CASES = {
    "causes": (X, make_target(ROWS["time"], ROWS["cause"], causes=[1, 2], censored_value=0), PLAIN),
    "entry": (X, make_target(ROWS["time"], ROWS["event"], entry=ROWS["entry"]), PLAIN),
    "subject": (
        np.vstack([X, X + np.array([0, 0, 0.3, 0])]),
        with_subjects(),
        without_subjects(with_subjects()),
    ),
}
COX, SHRUNK = RidgeCox(0).fit(X, PLAIN), RidgeCox(100).fit(X, PLAIN)
ELSEWHERE = RidgeCox(0).fit(X, make_target(PLAIN["time"] + 0.5, PLAIN["event"]))


def cox_for(y):
    return CauseSpecific(RidgeCox(0)) if "cause:1" in y.dtype.names else RidgeCox(0)


def by(X):
    return X[:, 3]


def fitting(estimator):
    def call(X, y):
        model = clone(estimator).fit(X, y)
        risks = predict_survival_function(model, X[:5]).incidence(TIMES)
        searched = getattr(model, "cv_results_", None) or {}
        return risks, np.asarray(searched.get("mean_test_score", 0))

    return call


def judging(function, *arguments, **options):
    return lambda X, y: function(y, COX.predict_survival_function(X), *arguments, **options)


def scoring(name):
    return lambda X, y: metrics.make_survival_scorer(name, times=TIMES)(COX, X, y)


def inferring(function, **options):
    return lambda X, y: function(cox_for(y).fit(X, y), X, y, **options)


def drawing(make):
    def call(X, y):
        make(X, y)
        drawn = [line.get_xydata() for ax in plt.gcf().axes for line in ax.lines]
        drawn += [
            path.vertices for ax in plt.gcf().axes for c in ax.collections for path in c.get_paths()
        ]
        plt.close("all")
        return drawn

    return call


def displays(display, *arguments):
    name = f"plot.{display.__name__}"
    return {
        f"{name}.from_predictions": drawing(judging(display.from_predictions, *arguments)),
        f"{name}.from_estimator": drawing(
            lambda X, y: display.from_estimator(COX, X, y, *arguments)
        ),
    }


CALLS = {
    **{name: fitting(estimator) for name, estimator in WITH_LIFELINES.items()},
    "InterpolatedSurvival of scikit-survival": fitting(
        skinterp.InterpolatedSurvival(CoxPHSurvivalAnalysis())
    ),
    "frozen update": fitting(skinterp.RecalibratedSurvival(FrozenEstimator(ELSEWHERE))),
    "neural.SurvivalLoss.encode": lambda X, y: np.nan_to_num(
        SurvivalLoss(TIMES, causes=check_outcome(y).causes).encode(y).numpy()
    ),
    "predict_interval": lambda X, y: (
        clone(WITH_LIFELINES["bootstrapped"]).fit(X, y).predict_interval(X[:5], TIMES)
    ),
    "score": lambda X, y: COX.score(X, y),
    "InterpolatedSurvival.score": lambda X, y: (
        skinterp.InterpolatedSurvival(FrozenEstimator(COX)).fit(X[:200], PLAIN).score(X, y)
    ),
    "compare": lambda X, y: (
        skinterp.compare(
            {"Cox": cox_for(y)}, X, y, cv=2, baselines=False, random_state=0, verbose=False
        ).scores
    ),
    "validate": lambda X, y: skinterp.validate(COX, X, y, horizon=HORIZON).at_horizon,
    "inspection.HorizonRisk.fit": lambda X, y: (
        inspection.HorizonRisk(cox_for(y), HORIZON).fit(X, y).predict(X)
    ),
    "inspection.HorizonRisk.score": lambda X, y: inspection.HorizonRisk(COX, HORIZON).score(X, y),
    "metrics.concordance_index": judging(metrics.concordance_index),
    "metrics.concordance_index_ipcw": judging(metrics.concordance_index_ipcw, tau=HORIZON),
    "metrics.brier_score": judging(metrics.brier_score, TIMES),
    "metrics.integrated_brier_score": judging(metrics.integrated_brier_score, TIMES),
    "metrics.cumulative_dynamic_auc": judging(metrics.cumulative_dynamic_auc, TIMES),
    "metrics.calibration_curve": judging(metrics.calibration_curve, HORIZON),
    "metrics.d_calibration": judging(metrics.d_calibration),
    "metrics.net_benefit": judging(metrics.net_benefit, HORIZON),
    **{
        f"scorer {name}": scoring(name)
        for name in ("concordance", "concordance_ipcw", "neg_integrated_brier", "cumulative_auc")
    },
    "model_selection.SurvivalKFold.split": lambda X, y: next(
        model_selection.SurvivalKFold().split(X, y)
    ),
    "model_selection.cross_val_predict_survival": lambda X, y: (
        model_selection.cross_val_predict_survival(cox_for(y), X, y, cv=2).incidence(TIMES)
    ),
    "model_selection.optimism": lambda X, y: model_selection.optimism(
        cox_for(y), X, y, n_resamples=2, random_state=0
    ),
    "inference.hazard_ratios": inferring(inference.hazard_ratios, robust=True),
    "inference.proportional_hazards_test": inferring(inference.proportional_hazards_test),
    "inference.effect": inferring(inference.effect, column=0, values=[1], robust=True),
    "inference.term_tests": inferring(inference.term_tests, robust=True),
    "inference.plot_effect": drawing(inferring(inference.plot_effect, column=0, robust=True)),
    "inference.residuals": inferring(inference.residuals),
    "inference.survival_table": lambda X, y: inference.survival_table(y, TIMES),
    "inference.restricted_means": lambda X, y: inference.restricted_means(y, HORIZON).estimates,
    "inference.standardize": lambda X, y: (
        inference.standardize(cox_for(y).fit(X, y), X, y, 3, HORIZON).estimates
    ),
    "inference.logrank_test": lambda X, y: inference.logrank_test(y, by(X)),
    "inference.plot_cohort": drawing(lambda X, y: inference.plot_cohort(y, by=by(X))),
    "inference.plot_schoenfeld": drawing(inferring(inference.plot_schoenfeld, columns=["x0"])),
    "plot.ContrastDisplay.from_estimator": drawing(
        lambda X, y: plot.ContrastDisplay.from_estimator({"Cox": COX, "shrunk": SHRUNK}, X, y)
    ),
    "plot.ContrastDisplay.from_predictions": drawing(
        lambda X, y: plot.ContrastDisplay.from_predictions(
            y, {repr(model): model.predict_survival_function(X) for model in (COX, SHRUNK)}
        )
    ),
    **displays(plot.CalibrationDisplay, HORIZON),
    **displays(plot.DecisionCurveDisplay, HORIZON),
    **displays(plot.TimeDependentScoreDisplay),
}

REMEDIES = {
    "causes": ["CauseSpecific"],
    "entry": ["make_target(time - entry, event)", "make_survival_scorer"],
    "subject": [
        "subject=",
        "weights='equal'",
        "make_target(time - entry, event)",
        "make_survival_scorer",
    ],
}
ONE_EVENT = [
    "kaplan_meier",
    "parametric",
    "ridge_cox",
    "lasso_cox",
    "projection_cox",
    "deepsurv",
    "lifelines",
    "stratified",
]
AROUND_ONE_EVENT = ["recalibrated", "bootstrapped", "interpolated_cox", "predict_interval"]
FOREIGN = "InterpolatedSurvival of scikit-survival"
RANKING = ["metrics.concordance_index", "scorer concordance"]
REFUSES = {
    "causes": {*ONE_EVENT, *AROUND_ONE_EVENT, FOREIGN, "frozen update", "metrics.d_calibration"},
    "entry": {FOREIGN, "inspection.HorizonRisk.score"},
    # Of all scores, only Harrell's concordance is defined on (start, stop] rows.
    "subject": {
        *(name for name in CALLS if name.startswith(("metrics", "scorer", "plot"))),
        *("compare", "validate", "InterpolatedSurvival.score", "inspection.HorizonRisk.score"),
        *("inference.standardize", FOREIGN, "stack"),
    }
    - set(RANKING),
}
UNCHANGED = {
    "causes": set(),
    # Folds are balanced by event and time.
    "entry": {"model_selection.SurvivalKFold.split"},
    # A risk set is the same whoever owns its rows. Only folds, resamples and robust errors ask.
    "subject": {
        *("neural.SurvivalLoss.encode", "classifier"),
        *(
            "kaplan_meier",
            "aalen_johansen",
            "lifelines",
            "parametric",
            "cause_specific",
            "fine_gray",
        ),
        *("stratified", "bootstrapped", "interpolated_cox", "frozen update", "score", *RANKING),
        *("inspection.HorizonRisk.fit", "inference.survival_table", "inference.logrank_test"),
        *(
            "inference.residuals",
            "inference.proportional_hazards_test",
            "inference.plot_schoenfeld",
        ),
    },
}


def numbers(result):
    if isinstance(result, pd.DataFrame | pd.Series):
        result = pd.DataFrame(result).select_dtypes("number").to_numpy()
    if isinstance(result, tuple | list):
        return np.concatenate([numbers(part) for part in result])
    return np.ravel(result).astype(float)


def behaviour(name, field):
    rows, y, stripped = CASES[field]
    try:
        found = numbers(CALLS[name](rows, y))
    except ValueError as error:
        if any(remedy in str(error) for remedy in REMEDIES[field]):
            return "refuses"
        raise
    blind = numbers(CALLS[name](rows, stripped))
    same = found.shape == blind.shape and np.allclose(found, blind, atol=1e-9, equal_nan=True)
    return "unchanged" if same else "uses"


@pytest.mark.filterwarnings("ignore::skinterp.exceptions.EvaluationWindowWarning")
@pytest.mark.filterwarnings("ignore:These are training rows")
@pytest.mark.parametrize("field", CASES)
@pytest.mark.parametrize("name", CALLS)
def test_each_field_is_used_or_refused(name, field):
    if name == "lifelines":
        pytest.importorskip("lifelines")
    expected = "unchanged" if name in UNCHANGED[field] else "uses"
    if name in REFUSES[field]:
        expected = "refuses"
    assert behaviour(name, field) == expected


@pytest.mark.parametrize("name", sorted(set(CALLS) - {"model_selection.SurvivalKFold.split"}))
def test_a_new_field_is_refused_until_it_is_listed(name, monkeypatch):
    """Add a field as the recipe does: to the record, and to the names of its array."""
    if name == "lifelines":
        pytest.importorskip("lifelines")
    frail = make_dataclass("Frail", [("frailty", object, None)], bases=(Outcome,), frozen=True)
    for member in ("__init__", "__dataclass_fields__", "frailty"):
        monkeypatch.setattr(Outcome, member, getattr(frail, member), raising=False)
    monkeypatch.setitem(ARRAY_NAMES, "frailty", "frailty")
    y = Outcome(PLAIN["time"], PLAIN["event"], frailty=np.ones(len(X))).to_array()
    with pytest.raises(ValueError, match="y holds the field 'frailty', which"):
        CALLS[name](X, y)


def test_the_table_holds_all_that_takes_an_outcome():
    taking = {
        name.removeprefix("skinterp.")
        for name, value in public_objects()
        if inspect.isfunction(value) or inspect.ismethod(value)
        if "y" in inspect.signature(value).parameters
    }
    models = {type(estimator).__name__ for estimator in WITH_LIFELINES.values()}
    covered = {*CALLS, *(f"{name}.{method}" for name in models for method in ("fit", "score"))}
    covered.add("make_landmarks")  # in tests/landmarks, as its y must have a group
    never_read_y = {"RandomNonlinearProjection.fit", "model_selection.SurvivalKFold.get_n_splits"}
    assert taking - covered == never_read_y
