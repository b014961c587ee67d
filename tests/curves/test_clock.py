import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from skinterp import InterpolatedSurvival, KaplanMeier, RidgeCox, SurvivalCurves, make_target
from tests.curves._examples import TAILS, corners_of, integrate, random_curves


def clocked(times, values, clock_times, clock_values):
    clock = SurvivalCurves(clock_times, clock_values)
    return SurvivalCurves(times, values, method="kaplan_meier", clock=clock)


def test_proportional_hazards_are_restored_from_one_anchor():
    steps, cohort = [1, 2, 5, 6], np.array([0.9, 0.6, 0.5, 0.3])
    powers = np.array([[0.5], [3.0], [20.0]])
    curves = clocked([6], 0.3**powers, steps, cohort)
    truth = SurvivalCurves(steps, cohort**powers)
    times = np.linspace(0, 6, 25)
    assert_allclose(curves(times), truth(times))
    assert_allclose(curves.restricted_mean(times), truth.restricted_mean(times), atol=1e-12)
    assert_array_equal(curves.quantile([0.1, 0.4, 0.5]), truth.quantile([0.1, 0.4, 0.5]))


def test_where_the_clock_stands_still_the_hazard_is_constant():
    curves = clocked([2, 4], [0.8, 0.2], [1, 9], [0.5, 0.1])
    assert_allclose(curves([0.5, 1, 3]), [[1, 0.8, 0.4]])
    assert_allclose(curves.quantile(0.6), 3)


def test_where_either_reaches_zero_survival_is_linear_in_the_clock():
    assert_allclose(clocked([3], [0.2], [1, 2, 3], [0.75, 0.5, 0])([1, 2, 3]), [[0.8, 0.6, 0.2]])
    assert_allclose(clocked([3], [0.0], [1, 2, 3], [0.9, 0.8, 0.5])([1, 2, 3]), [[0.8, 0.6, 0]])


@pytest.mark.parametrize("tail", TAILS)
def test_areas_and_quantiles_are_exact(tail):
    for seed in range(8):
        curves = random_curves(seed, "kaplan_meier", tail)
        end = curves.times[-1] * (10 if tail in ("hold", "to_zero") else 1)
        times = np.union1d(np.linspace(0, end, 80), corners_of(curves).clip(max=end))
        assert (np.diff(curves(times)) <= 0).all()
        assert_array_equal(curves.values, curves.with_method("linear").values)
        for horizon in (0.43 * curves.times[-1], end):
            literal = integrate(curves, corners_of(curves), horizon)
            assert_allclose(curves.restricted_mean(horizon), literal, atol=1e-9)
        for level in (0.1, 0.5, 0.97):
            when = curves.quantile(level)
            inside = (when > 0) & (when <= end)
            assert (curves[inside].at(when[inside]) <= 1 - level + 1e-9).all()
            assert (curves[inside].at(when[inside] * (1 - 1e-6)) > 1 - level).all()


@pytest.mark.parametrize("with_entry", [False, True])
def test_the_wrapper_attaches_the_weighted_training_curve(cohort, with_entry):
    X, y = cohort
    rng = np.random.default_rng(0)
    entry = y["time"] * rng.choice([0, 0.5], len(y)) if with_entry else None
    y, weight = make_target(y["time"], y["event"], entry=entry), rng.integers(1, 4, len(y))
    full = KaplanMeier().fit(X, y, weight).predict_survival_function(X[:2])
    model = InterpolatedSurvival(KaplanMeier(), n_anchors=2, anchors="uniform").fit(X, y, weight)
    curves = model.predict_survival_function(X[:4])[:2].with_method("kaplan_meier")
    assert_allclose(curves(full.times), full.values, atol=1e-12)
    assert_allclose(curves.conditional(3).median(), full.conditional(3).median())


def test_it_beats_a_constant_hazard_on_few_even_anchors(gbsg2):
    X, y = gbsg2[0][["age", "pnodes", "progrec"]], gbsg2[1]
    fine = RidgeCox(1.0).fit(X, y).predict_survival_function(X)
    model = InterpolatedSurvival(RidgeCox(1.0), n_anchors=3, anchors="uniform").fit(X, y)
    curves, times = model.predict_survival_function(X), np.arange(100, 1800, 50)
    errors = [
        np.abs(curves.with_method(m)(times) - fine(times)).mean() for m in ("kaplan_meier", "pwe")
    ]
    assert errors[0] < errors[1] / 4


def test_misuse_is_named():
    plain = SurvivalCurves([1, 2], [[0.8, 0.5], [0.7, 0.6]])
    with pytest.raises(ValueError, match=r"have none.*InterpolatedSurvival"):
        plain.with_method("kaplan_meier")
    with pytest.raises(ValueError, match="one survival curve"):
        SurvivalCurves([2], [0.5], clock=plain)
    with pytest.raises(ValueError, match="step curve"):
        SurvivalCurves([2], [0.5], clock=plain[:1].with_method("linear"))
    with pytest.raises(ValueError, match="no hazard rate"):
        SurvivalCurves([2], [0.5], method="kaplan_meier", clock=plain[0]).hazard([1])
