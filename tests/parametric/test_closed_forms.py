"""Readings of parametric curves against textbook formulas, alone and through the wrappers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.integrate import quad
from sklearn.model_selection import GridSearchCV

import skinterp
from skinterp import (
    BootstrappedSurvival,
    CauseSpecific,
    InterpolatedSurvival,
    ParametricSurvival,
    RecalibratedSurvival,
    RidgeCox,
    StackedSurvival,
    make_target,
    predict_survival_function,
)
from skinterp.datasets import make_competing_survival
from skinterp.exceptions import DataError
from skinterp.model_selection import cross_val_predict_survival
from tests._cohorts import simulate

X, Y = simulate()
CAUSES = make_competing_survival(300, random_state=0)
WEIBULL = ParametricSurvival("weibull")


def fitted_with_law(distribution, spread):
    """Return one row's curve, and the same law from SciPy."""
    time = 5 * np.random.default_rng(0).lognormal(0, spread, len(X))
    model = ParametricSurvival(distribution).fit(X, make_target(time, np.ones(len(X))))
    slope = np.diff(model.baseline_)[0] / np.diff(model.knots_)[0]
    scale = np.exp(
        model.knots_[0] - (model.baseline_[0] + (X[0] - model.mean_) @ model.coef_) / slope
    )
    law = {"weibull": stats.weibull_min, "loglogistic": stats.fisk, "lognormal": stats.lognorm}
    shape = 1 / slope if distribution == "lognormal" else slope
    return model.predict_survival_function(X[:1]), law[distribution](shape, scale=scale)


@pytest.mark.parametrize("spread", [0.02, 1.0, 1.7])
@pytest.mark.parametrize("distribution", ["weibull", "loglogistic", "lognormal"])
def test_readings_are_those_of_the_distribution(distribution, spread):
    curves, law = fitted_with_law(distribution, spread)
    levels = np.array([1e-4, 0.3, 0.5, 0.9999])
    times = law.ppf(levels)
    assert_allclose(curves([0, *times])[0], [1, *(1 - levels)])
    assert_allclose(curves.quantile([0, *levels, 1])[0], [0, *times, np.inf])
    assert_allclose(curves.hazard(times)[0], law.pdf(times) / law.sf(times))
    assert_allclose(curves.restricted_mean(np.inf), law.mean(), rtol=1e-7)
    before = quad(law.sf, 0, times[2], points=times[:2])[0]
    assert_allclose(curves.restricted_mean([0, times[2]])[0], [0, before], rtol=1e-7)
    assert_allclose(curves.remaining(times[2]), 2 * (law.mean() - before), rtol=1e-6)


def test_a_heavy_tail_has_no_mean():
    curves, _ = fitted_with_law("loglogistic", 3.0)
    assert curves.remaining(1) == curves.restricted_mean(np.inf) == np.inf
    assert curves.hazard([0]) == np.inf
    assert curves[:0].restricted_mean(1).shape == (0,)
    assert 0 < curves.remaining(1, window=1e6) < 1e6


def test_many_rows_get_the_areas_of_one():
    model = ParametricSurvival(n_knots=2).fit(X, Y)
    rows = np.random.default_rng(0).normal(size=(2000, 3))
    assert_allclose(model.predict(rows)[:5], model.predict(rows[:5]), atol=1e-9)


def test_incidences_are_the_integrals_of_the_cause_specific_hazards():
    X, y = CAUSES
    model = CauseSpecific(ParametricSurvival(n_knots=1, time_varying=[0])).fit(X, y)
    curves = model.predict_survival_function(X[:3])
    first = model.estimators_["1"].predict_survival_function(X[:1])
    far = 5 * y["time"].max()

    def density(t):
        return (curves[:1]([t]) * first.hazard([t])).item()

    by_3, after_3 = quad(density, 0, 3)[0], quad(density, 3, far)[0]
    assert_allclose(curves.incidence([far, 0, 3])[0], [by_3 + after_3, 0, by_3], atol=1e-7)
    later = curves.conditional([3, 1, 2])
    assert_allclose(later.incidence([2, far])[0], [0, after_3 / curves([3])[0, 0]], atol=1e-7)
    assert_allclose(later([far]) + later.incidence([far], 1) + later.incidence([far], 2), 1)
    assert curves.time_lost(3)[0] == pytest.approx(quad(lambda t: (3 - t) * density(t), 0, 3)[0])
    assert_allclose(
        later.time_lost(far, 1) + later.time_lost(far, 2) + later.restricted_mean(far), far
    )


@pytest.mark.parametrize("causes", [False, True])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda model: InterpolatedSurvival(model, n_anchors=40),
        lambda model: InterpolatedSurvival(InterpolatedSurvival(model), method="kaplan_meier"),
        lambda model: StackedSurvival([("a", model), ("b", model)], weights=[0.3, 0.7]),
        lambda model: InterpolatedSurvival(StackedSurvival([("a", model), ("b", model)], cv=2)),
        lambda model: BootstrappedSurvival(model, n_resamples=2, random_state=0),
        lambda model: GridSearchCV(model, {}, cv=2),
    ],
)
def test_wrappers_keep_the_tail(wrap, causes, tmp_path):
    (rows, y), model = (CAUSES, CauseSpecific(WEIBULL)) if causes else ((X, Y), WEIBULL)
    skinterp.save(wrap(model).fit(rows, y), tmp_path / "model")
    curves = predict_survival_function(skinterp.load(tmp_path / "model"), rows[:4])
    own = predict_survival_function(skinterp.tabular_pipeline(model).fit(rows, y), rows[:4])
    end = y["time"].max()
    for ask in (
        lambda c: c([end, 2 * end]),
        lambda c: c.remaining(end),
        lambda c: c.conditional(end).quantile(0.9),
        lambda c: c.conditional(end).time_lost(3 * end),
    ):
        assert_allclose(ask(curves), ask(own), rtol=1e-5, atol=1e-12)
    assert_allclose(curves.incidence([3 * end]), own.incidence([3 * end]), atol=1e-3)
    assert_allclose(curves.time_lost(3 * end), own.time_lost(3 * end), atol=0.01 * end)


def test_members_of_the_causes_may_be_wrapped():
    X, y = CAUSES
    far = [2 * y["time"].max()]
    own = CauseSpecific(WEIBULL).fit(X, y).predict_survival_function(X[:3])
    stack = StackedSurvival([("a", WEIBULL), ("b", WEIBULL)], weights=[0.5, 0.5])
    for member in (InterpolatedSurvival(WEIBULL), stack):
        curves = CauseSpecific(member).fit(X, y).predict_survival_function(X[:3])
        assert_allclose(curves(far), own(far))
        assert_allclose(curves.incidence(far), own.incidence(far), atol=1e-3)


def test_a_chosen_tail_replaces_the_formula_and_a_member_with_an_end_ends_the_stack():
    held = InterpolatedSurvival(WEIBULL, extrapolation="hold").fit(X, Y)
    assert np.ptp(held.predict_survival_function(X[:1], times=[90, 900])) == 0
    stack = StackedSurvival([("a", WEIBULL), ("b", RidgeCox(1))], weights=[0.5, 0.5]).fit(X, Y)
    curves = stack.predict_survival_function(X[:3])
    with pytest.raises(DataError, match="past the end"):
        curves([200])
    first, second = (model.predict_survival_function(X[:3]) for model in stack.estimators_)
    longer = curves.with_method("mixed", extrapolation="hold")
    assert_allclose(longer([200]), (first([200]) + second([90])) / 2)


def test_recalibrated_and_cross_fitted_curves_go_on():
    own = (
        ParametricSurvival("weibull")
        .fit(X, Y)
        .predict_cumulative_hazard_function(X, times=[90, 200])
    )
    model = RecalibratedSurvival(WEIBULL, cv=2).fit(X, Y)
    hazard = model.predict_cumulative_hazard_function(X, times=[90, 200])
    assert_allclose(hazard[:, 1] / hazard[:, 0], own[:, 1] / own[:, 0])
    assert np.isfinite(cross_val_predict_survival(WEIBULL, X, Y, cv=2).remaining(100)).all()
    curves = RecalibratedSurvival(CauseSpecific(WEIBULL), cv=2).fit(*CAUSES)
    curves, far = curves.predict_survival_function(CAUSES[0][:3]), [1e3]
    assert_allclose(curves(far) + curves.incidence(far, 1) + curves.incidence(far, 2), 1)
