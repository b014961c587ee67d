"""However the times were recorded, the mean predicted curve is the cohort's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skinterp import DeepSurv, KaplanMeier, NeuralDiscreteSurvival, make_target

N_ROWS = 5000
LOSSES = ["logistic_hazard", "mtlr", "deephit", "pc_hazard"]
PLAIN = {"init": "random", "time_basis": None, "linear_path": False, "alpha": 0}


def simulate(kind):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N_ROWS, 3))
    risk = np.exp(X @ [0.7, -0.4, 0])
    failure, censoring = 5 * rng.exponential(1 / risk), rng.uniform(0, 15, N_ROWS)
    if kind == "whole":
        failure, censoring = np.ceil(failure / 3), np.ceil(censoring / 3)
    elif kind == "zero-heavy":
        failure *= rng.random(N_ROWS) > 0.1
        censoring *= rng.random(N_ROWS) > 0.03
    elif kind == "churn":
        failure = np.ceil(4 * rng.weibull(0.55, N_ROWS) / risk)
        censoring = rng.integers(1, 73, N_ROWS)
    return X, make_target(np.minimum(failure, censoring), failure <= censoring)


def well_known_times(y):
    """Return time 0 and the observed times at which 100 rows are at risk, thinned."""
    times = np.unique(np.sort(y["time"])[:-99])
    return np.append(0.0, times[:: -max(1, len(times) // 200)][::-1])


def gap(curves, X, y, times):
    cohort = KaplanMeier().fit(X, y).predict_survival_function(X[:1], times=times)[0]
    return np.abs(curves(times).mean(axis=0) - cohort).max()


@pytest.mark.parametrize("kind", ["continuous", "whole", "zero-heavy"])
@pytest.mark.parametrize("loss", LOSSES)
def test_the_mean_curve_follows_kaplan_meier(loss, kind):
    X, y = simulate(kind)
    # Three members save time, but add noise to the thin tail of continuous times.
    n_members = 10 if kind == "continuous" else 3
    model = NeuralDiscreteSurvival(loss, n_estimators=n_members, random_state=0).fit(X, y)
    curves, times = model.predict_survival_function(X), well_known_times(y)
    assert gap(curves.with_method("linear"), X, y, times) < 0.02
    # Between its anchors, a step lags by the share of the events that an interval holds.
    if kind != "whole" and curves.method == "step_fwd":
        times = np.append(0.0, model.anchors_[model.anchors_ <= times[-1]])
    assert gap(curves, X, y, times) < 0.02


def test_the_plain_network_learns_the_events_at_time_zero():
    X, y = simulate("zero-heavy")
    model = NeuralDiscreteSurvival(n_anchors=4, anchors="uniform", n_estimators=1, **PLAIN)
    curves = model.set_params(random_state=0).fit(X, y).predict_survival_function(X)
    assert not model.offset_.any()
    assert model.basis_ is None
    assert_allclose(model.anchors_, np.arange(1, 5) / 4 * y["time"].max())
    assert_allclose(curves([0.0]).mean(), 0.9, atol=0.02)


def test_monthly_churn_leaves_no_gap_between_the_anchors():
    X, y = simulate("churn")
    model = NeuralDiscreteSurvival(n_estimators=3, random_state=0).fit(X, y)
    assert len(model.anchors_) == 20
    assert gap(model.predict_survival_function(X), X, y, well_known_times(y)) < 0.02


def test_deepsurv_follows_kaplan_meier_on_heavily_tied_times():
    X, y = simulate("whole")
    X, y = X[:2000], y[:2000]
    model, times = DeepSurv(n_estimators=2, random_state=0), well_known_times(y)
    assert gap(model.fit(X, y).predict_survival_function(X), X, y, times) < 0.02
    model.set_params(ties="breslow")
    assert gap(model.fit(X, y).predict_survival_function(X), X, y, times) > 0.05
