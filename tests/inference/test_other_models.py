"""Inference on parametric models, against R's flexsurv."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sksurv.datasets import load_gbsg2

from skinterp import CauseSpecific, ParametricSurvival, RidgeCox, make_target, tabular_pipeline
from skinterp.exceptions import DataQualityWarning
from skinterp.inference import (
    effect,
    hazard_ratios,
    plot_effect,
    residuals,
    standardize,
    term_tests,
)
from skinterp.plot import HazardRatioDisplay
from tests._reference import design

ALL, DAYS = load_gbsg2()
X, Y = ALL[["horTh", "age", "pnodes"]], make_target(DAYS["time"] / 365.25, DAYS["cens"])
THERAPY = "horTh: yes vs no"


def fitted(rows=X, y=Y, sample_weight=None, **options):
    model = tabular_pipeline(ParametricSurvival(**options))
    return model.fit(rows, y, sample_weight=sample_weight), rows, y


def axes():
    return Figure().subplots()


VARYING = fitted(n_knots=2, time_varying=["horTh"])


@pytest.mark.parametrize(
    ("options", "in_r", "ratio", "label"),
    [
        ({"distribution": "weibull"}, [-0.38359, 0.12797], "hazard_ratio", "Hazard ratio"),
        ({"distribution": "loglogistic"}, [-0.54045, 0.16753], "odds_ratio", "Odds ratio"),
        ({"distribution": "lognormal"}, [-0.29965, 0.09748], None, "Shift in the probit"),
        ({"n_knots": 2}, [-0.35200, 0.12824], "hazard_ratio", "Hazard ratio"),
        ({"n_knots": 2, "scale": "odds"}, [-0.49963, 0.16614], "odds_ratio", "Odds ratio"),
    ],
)
def test_each_scale_has_the_errors_of_r_and_its_own_name(options, in_r, ratio, label):
    given = fitted(**options)
    table = hazard_ratios(*given)
    assert_allclose(table.loc[THERAPY, ["coef", "standard_error"]], in_r, atol=3e-4)
    assert table.filter(like="ratio").columns.tolist() == [ratio] * bool(ratio)
    assert table[ratio or "coef"].between(table["lower"], table["upper"]).all()
    assert HazardRatioDisplay(table).plot(axes()).ax_.get_xlabel().startswith(label)
    assert plot_effect(*given, "age", ax=axes()).ax_.get_ylabel().startswith(label)
    assert_allclose(term_tests(*given)["pvalue"], table["pvalue"])


def test_a_time_varying_ratio_is_that_of_the_hazards():
    found = effect(*VARYING, "horTh", values=["yes"], times=[1, 5])
    assert_allclose(found["hazard_ratio"], [0.6568, 0.7747], atol=1e-3)
    patients = pd.DataFrame({"horTh": ["yes", "no"], "age": 55, "pnodes": 3})
    hazards = VARYING[0].predict_survival_function(patients).hazard([1, 5])
    assert_allclose(found["hazard_ratio"], hazards[0] / hazards[1])
    # By the delta method on flexsurv's covariance.
    assert_allclose(found["standard_error"], [0.1834, 0.2231], atol=1e-3)


def test_refits_for_a_blank_that_says_nothing_reach_the_same_maximum():
    rows = pd.concat([X, X[:1].assign(age=np.nan)], ignore_index=True)
    y = make_target(np.append(Y["time"], 1e-9), np.append(Y["event"], False))
    with_blank = fitted(rows, y, n_knots=2, time_varying=["horTh"])
    for column, value in (("horTh", "yes"), ("age", 70)):
        asked = {"values": [value], "times": [1, 5]}
        found = effect(*with_blank, column, n_imputations=2, **asked)["hazard_ratio"]
        assert_allclose(found, effect(*VARYING, column, **asked)["hazard_ratio"], rtol=1e-6)


def test_a_time_varying_column_has_no_one_ratio():
    table, tests = hazard_ratios(*VARYING), term_tests(*VARYING)
    assert table["hazard_ratio"].isna().tolist() == [True, False, False]
    assert tests["df"].to_dict() == {"horTh": 2, "horTh: time-varying": 1, "age": 1, "pnodes": 1}
    assert table.loc[THERAPY, "pvalue"] == pytest.approx(tests.loc["horTh", "pvalue"])
    # Twice flexsurv's gain in log likelihood, which Wald's statistic is near.
    assert tests.loc["horTh: time-varying", "statistic"] == pytest.approx(0.2808, abs=0.01)
    with pytest.raises(ValueError, match="times="):
        effect(*VARYING, "horTh")
    with pytest.warns(DataQualityWarning, match="follow-up ends at 7.2"):
        effect(*VARYING, "horTh", times=20)
    display = plot_effect(*VARYING, "horTh", ax=axes())
    assert (len(display.lines_), display.ax_.get_xlabel()) == (1, "Time")
    with pytest.raises(ValueError, match="time_varying="):
        residuals(*VARYING)


def test_weights_entry_causes_and_clusters():
    rows, y, weight = design("entry_weighted", causes=True)
    model = CauseSpecific(ParametricSurvival("weibull")).fit(rows, y, sample_weight=weight)
    options = {"sample_weight": weight, "cause": 1}
    found = hazard_ratios(model, rows, y, **options)
    own = make_target(y["time"], y["cause:1"], entry=y["entry"])
    centre = np.arange(len(y)) % 15
    refits = [
        ParametricSurvival("weibull").fit(rows, own, sample_weight=weight * (centre != g)).coef_
        for g in range(15)
    ]
    literal = np.sqrt(14 / 15 * np.square(refits - found["coef"].to_numpy()).sum(axis=0))
    clustered = hazard_ratios(model, rows, y, groups=centre, **options)
    assert_allclose(clustered["standard_error"], literal, rtol=0.03)
    with pytest.raises(ValueError, match="not what the model was fitted to"):
        hazard_ratios(model, rows, y)


def test_blanks_are_imputed_under_the_parametric_model():
    rows = X.assign(horTh=X["horTh"].mask(np.arange(len(Y)) % 4 == 0))
    asked = {"values": ["yes"], "times": [1, 5]}
    given = fitted(rows, n_knots=2, time_varying=["horTh"])
    found, whole = (
        effect(*given, "horTh", n_imputations=5, **asked),
        effect(*VARYING, "horTh", **asked),
    )
    assert (abs(found["coef"] - whole["coef"]) < whole["standard_error"]).all()
    assert (found["standard_error"] / whole["standard_error"]).between(1, 1.5).all()


@pytest.mark.parametrize(("causes", "measure"), [(False, "restricted_mean"), (True, "risk")])
def test_standardize_imputes_for_a_parametric_model(causes, measure):
    rows, y, _ = design("plain", causes=causes)
    rows, asked = rows[["x1", "x4"]], {"column": "x4", "times": [12], "measure": measure}

    def means(model, rows):
        model = CauseSpecific(tabular_pipeline(model)) if causes else tabular_pipeline(model)
        found = standardize(model.fit(rows, y), rows, y, n_imputations=2, **asked)
        return pd.concat([found.estimates, found.contrasts])[["estimate", "standard_error"]]

    found = means(ParametricSurvival("weibull"), rows.assign(x1=rows["x1"].mask(rows.index < 3)))
    by_cox = means(RidgeCox(0), rows)
    assert (abs(found["estimate"] - by_cox["estimate"]) < by_cox["standard_error"]).all()
    assert_allclose(found["standard_error"], by_cox["standard_error"], rtol=0.12)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_separated_or_collinear_term_of_a_parametric_model_has_no_number():
    never = ~Y["event"] & (np.arange(len(Y)) % 20 == 0)
    given = fitted(X.assign(never=never, months=12 * X["age"]), distribution="weibull")
    with pytest.warns(DataQualityWarning, match=r"\['age', 'never', 'months'\]"):
        assert hazard_ratios(*given).loc[[THERAPY, "pnodes"]].notna().all(axis=None)
