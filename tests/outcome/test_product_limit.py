import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sksurv.nonparametric import kaplan_meier_estimator

from skinterp import KaplanMeier
from skinterp._outcome._product_limit import censoring_survival, step_values
from skinterp._outcome._record import Outcome


def test_kaplan_meier_agrees_with_scikit_survival_on_repeated_rows(cohort):
    X, y = cohort
    weight = np.arange(len(y)) % 3
    repeated = y.repeat(weight)
    times, survival = kaplan_meier_estimator(repeated["event"], repeated["time"])
    model = KaplanMeier().fit(X, y, sample_weight=weight)
    assert_array_equal(model.unique_times_, times)
    assert_allclose(model.predict_survival_function(X[:2], return_array=True), [survival] * 2)
    assert model.score(X, y) == 0.5


def test_events_leave_before_censorings_at_a_tie():
    outcome = Outcome(np.array([1.0, 2, 2, 3, 4]), np.array([1, 1, 0, 1, 0], dtype=bool))
    times, uncensored = censoring_survival(outcome, np.full(5, 0.1))
    assert_allclose(step_values(times, uncensored, [0, 2, 4]), [1, 2 / 3, 0], atol=0)
    assert_allclose(step_values(times, uncensored, [2, 4], before=True), [1, 2 / 3])
