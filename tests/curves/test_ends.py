"""A curve ends with its data, whichever model or wrapper it comes from."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from skinterp import (
    BootstrappedSurvival,
    CauseSpecific,
    FineGray,
    InterpolatedSurvival,
    KaplanMeier,
    RecalibratedSurvival,
    RidgeCox,
    StackedSurvival,
    StratifiedSurvival,
    SurvivalCurves,
    make_target,
    predict_survival_function,
)
from skinterp._utils._held_out import scoring_held_out
from skinterp.exceptions import DataError
from skinterp.inspection import HorizonRisk
from skinterp.model_selection import cross_val_predict_survival
from tests._estimators import FOREIGN, OWN, each_of

any_model = each_of({name: one for name, one in (OWN | FOREIGN).items() if name != "parametric"})
COX = RidgeCox(0.01)
BY_SITE = StratifiedSurvival(COX, by="site")


def cut_at(end, n=300, shape=1.0, causes=False):
    """Pairs of equal times with a median of about 7, and follow-up cut at `end`, one or per row."""
    rng = np.random.default_rng(0)
    time = 10 * rng.weibull(shape, n // 2).repeat(2)
    status = (time <= end) * (rng.integers(1, 3, n // 2).repeat(2) if causes else 1)
    y = make_target(np.minimum(time, end), status, causes=[1, 2] if causes else None)
    return rng.normal(size=(n, 2)), y


def two_sites(n, **options):
    site = np.where(np.arange(n) % 2, "short", "long")
    X, y = cut_at(np.where(site == "short", 4, 10), n, **options)
    return pd.DataFrame({"x": X[:, 0], "site": site}), y


def test_every_model_reads_up_to_the_end_of_follow_up_and_refuses_past_it(any_model):
    X, y = cut_at(5)
    curves = any_model.fit(X, y).predict_survival_function(X[:3])
    last = curves([5])
    for ask in (curves, curves.at, curves.restricted_mean, curves.conditional, curves.incidence):
        with pytest.raises(DataError, match=r"which is 5,.*ParametricSurvival.*extrapolation="):
            ask(5.1)
    assert np.isinf(curves.quantile(0.99)).all()
    with scoring_held_out():
        assert_array_equal(curves([10]), last)


def test_tools_that_read_one_horizon_refuse_it_too():
    X, y = cut_at(5)
    model = BootstrappedSurvival(COX, n_resamples=40, random_state=0).fit(X, y)
    for ask in (
        lambda: HorizonRisk(model, 10).predict(X),
        lambda: HorizonRisk(model, 10).score(*cut_at(12)),
        lambda: model.predict_interval(X, 10),
    ):
        with pytest.raises(DataError, match="past the end"):
            ask()


def test_anchors_that_stop_before_the_events_do_are_the_end():
    X, y = cut_at(5)
    model = InterpolatedSurvival(COX, anchors=[1, 2])
    for curves in (
        model.fit(X, y).predict_survival_function(X),
        cross_val_predict_survival(model, X, y, cv=2),
    ):
        with pytest.raises(DataError, match="which is 2,"):
            curves([3])


@pytest.mark.parametrize("tail", ["raise", "nan"])
def test_a_curve_at_zero_is_complete(tail):
    curves = SurvivalCurves([1, 2], [[0.5, 0], [0.5, 0.1]], extrapolation=tail)
    assert_array_equal(curves.at([9, 2]), [0, 0.1])
    assert curves[:1].restricted_mean(9) == 1.5


WRAPPED_STRATA = {
    "bare": BY_SITE,
    "interpolated": InterpolatedSurvival(BY_SITE, n_anchors=30),
    "stack": InterpolatedSurvival(
        StackedSurvival([("a", BY_SITE), ("b", clone(BY_SITE))], weights=[0.5, 0.5]), n_anchors=30
    ),
    "causes": CauseSpecific(BY_SITE),
    "causes, Fine-Gray": FineGray(BY_SITE),
}


@pytest.mark.parametrize("name", WRAPPED_STRATA)
def test_each_stratum_has_its_own_end_and_equal_strata_rank_alike(name):
    X, y = two_sites(2000, shape=1.5, causes="causes" in name)
    model = clone(WRAPPED_STRATA[name]).fit(X, y)
    new = pd.DataFrame({"x": 0.0, "site": ["long", "short"]})
    curves = model.predict_survival_function(new)
    with pytest.raises(DataError, match="stratum 'short', which is 4, in 1 row"):
        curves.incidence([5])
    assert curves.at([10, 4]).shape == (2,)
    assert curves.times[-1] <= 4 < curves[:1].times[-1]
    assert model.predict_survival_function(new, return_array=True).shape == (2, len(curves.times))
    long, short = model.predict(new)
    assert short == pytest.approx(long, rel=0.05)  # Holding the last value gives about half.
    assert model.predict(new[1:]) == pytest.approx(short)


def test_a_fold_holds_its_curves_as_far_as_its_stratum_was_followed():
    X, y = two_sites(200)
    y["time"][:2], y["event"][:2] = [11, 4.5], False
    curves = cross_val_predict_survival(BY_SITE, X, y, cv=3)
    assert np.isfinite(curves.at(np.where(X["site"] == "short", 4.5, 11))).all()
    with pytest.raises(DataError, match="'short'"):
        curves([5])


def test_lines_stop_at_their_ends_and_a_tail_is_marked():
    X, y = two_sites(200)
    curves = predict_survival_function(clone(BY_SITE).fit(X, y), X[:2])
    display = curves.plot(Figure().subplots(), max_time=20)
    drawn = [line.get_xdata()[np.isfinite(line.get_ydata())].max() for line in display.lines_]
    assert (drawn, display.ends_) == ([10, 4], [])
    longer = curves.with_method("pwe", extrapolation="exponential")
    display = longer.plot(Figure().subplots(), max_time=20)
    assert [line.get_xdata()[0] for line in display.ends_] == [4, 10]


def test_the_exponential_tail_starts_at_the_end_and_hardly_depends_on_the_anchors():
    X, y = cut_at(10, 2000)
    y["time"][:5], y["event"][:5] = 12, False
    rates = []
    for n_anchors, rule in ((3, "quantile"), (10, "quantile"), (10, "uniform"), (None, None)):
        model = InterpolatedSurvival(
            KaplanMeier(), n_anchors=n_anchors, anchors=rule, extrapolation="exponential"
        )
        hazard = model.fit(X, y).predict_cumulative_hazard_function(X[:1])([10.8, 12, 13])[0]
        assert hazard[0] == pytest.approx(hazard[1])
        rates.append(hazard[2] - hazard[1])
    assert 0.04 < min(rates) <= max(rates) < 1.15 * min(rates)


@pytest.mark.parametrize("method", ["step_fwd", "linear", "spline"])
@pytest.mark.parametrize("tail", ["exponential", "to_zero"])
def test_causes_share_a_tail_that_starts_after_the_last_event(method, tail):
    X, y = cut_at(10, causes=True)
    model = InterpolatedSurvival(CauseSpecific(COX), method=method, n_anchors=4, extrapolation=tail)
    curves, times = model.fit(X, y).predict_survival_function(X[:2]), np.linspace(0, 30, 30001)
    first, second = curves.incidence(times, 1), curves.incidence(times, 2)
    assert_allclose(curves(times) + first + second, 1)
    assert_allclose(curves.time_lost(30), 30 * first.mean(axis=1), atol=1e-3)
    assert (first[:, -1] > first[:, 10000]).all() or method == "step_fwd"


@pytest.mark.parametrize(
    "model",
    [
        COX,
        InterpolatedSurvival(COX),
        InterpolatedSurvival(COX, anchors=[6, 10]),
        RecalibratedSurvival(COX, cv=2),
        StratifiedSurvival(COX),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_death_in_a_risk_set_of_one_leaves_the_conditional_curves(model):
    X, y = cut_at(8, 1000)
    time, entry = y["time"] + 2, np.full(1000, 2.0)
    time[0], entry[0], y["event"][0] = 1, 0, True
    model = clone(model).fit(X, make_target(time, y["event"], entry=entry))
    curves = model.predict_survival_function(np.zeros((1, 2)))
    with pytest.raises(DataError, match="conditional"):
        curves([6])
    assert curves([0.9]) == 1
    assert curves.conditional(1)([6]) == pytest.approx(np.mean(time[1:] > 6), abs=0.005)
    assert np.isfinite(model.predict(X)).all()
