import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skinterp import KaplanMeier, RidgeCox, make_target
from skinterp.datasets import make_nonlinear_survival


@pytest.mark.parametrize(
    ("function", "term"), [("f1", np.square), ("f2", lambda x: np.exp(-x * x))]
)
def test_nonlinear_risks_are_the_published_ones(function, term):
    X, _, risk = make_nonlinear_survival(50, 3, function=function, return_risk=True)
    values = term(X).sum(axis=1)
    assert X.shape == (50, 3)
    assert_allclose(risk, 1.5 * values / values.std())


def test_f3_is_linear():
    X, _, risk = make_nonlinear_survival(function="f3", return_risk=True, random_state=0)
    assert_allclose(X @ np.linalg.lstsq(X, risk)[0], risk, atol=1e-12)
    assert risk.std() == pytest.approx(1.5)


def test_times_follow_the_stated_distributions():
    X, y, risk = make_nonlinear_survival(40_000, function="f3", return_risk=True, random_state=0)
    times = np.array([1000, 2000, 3000])
    cox = RidgeCox(0).fit(risk[:, None], y)
    assert cox.coef_[0] == pytest.approx(1, abs=0.03)
    hazard = cox.predict_cumulative_hazard_function([[0]], times=times)
    assert_allclose(hazard[0], times / 20000, rtol=0.06)
    censoring = KaplanMeier().fit(X, make_target(y["time"], ~y["event"]))
    uncensored = censoring.predict_survival_function(X[:1], times=times)
    assert_allclose(uncensored[0], np.exp(-((times / 2914) ** 2.5)), atol=0.01)


def test_a_seed_fixes_the_cohort():
    first, same, other = (make_nonlinear_survival(20, random_state=seed) for seed in (0, 0, 1))
    assert len(first) == 2
    assert_array_equal(first[1], same[1])
    assert not np.array_equal(first[1], other[1])


@pytest.mark.parametrize(("name", "value"), [("n_samples", 1), ("n_features", 0), ("function", 1)])
def test_bad_arguments_are_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} must"):
        make_nonlinear_survival(**{name: value})
