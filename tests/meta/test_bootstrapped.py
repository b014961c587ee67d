import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.frozen import FrozenEstimator

from skinterp import (
    AalenJohansen,
    BootstrappedSurvival,
    InterpolatedSurvival,
    KaplanMeier,
    RecalibratedSurvival,
    RidgeCox,
    make_target,
    tabular_pipeline,
)
from skinterp.exceptions import ModelFailedWarning
from tests._reference import EXPECTED, TIMES, design


def width_as_error(model, X, **options):
    lower, upper = model.predict_interval(X[:1], TIMES, **options)
    return (upper - lower)[0] / (2 * 1.96)


@pytest.mark.parametrize("name", ["plain", "weighted", "intervals"])
def test_the_width_is_that_of_rs_robust_error(name):
    X, y, weight = design(name)
    model = BootstrappedSurvival(KaplanMeier(), n_resamples=300, random_state=0)
    found = width_as_error(model.fit(X.to_numpy(), y, weight), X.to_numpy())
    assert np.mean(found / EXPECTED["kaplan_meier"][name]["se_robust"]) == pytest.approx(1, abs=0.1)


def test_limits_are_of_the_risk_of_the_cause_asked():
    X, y, _ = design("plain", causes=True)
    model = BootstrappedSurvival(AalenJohansen(), n_resamples=40, random_state=0).fit(X, y)
    risks = EXPECTED["aalen_johansen"]["plain"]["probability"][1:]
    for cause, risk in zip([None, 2], risks, strict=True):
        lower, upper = model.predict_interval(X[:1], TIMES, cause=cause)
        inner = model.predict_interval(X[:1], TIMES, cause=cause, level=0.5)
        assert ((lower < risk) & (risk < upper)).all()
        assert ((lower <= inner[0]) & (inner[1] < upper)).all()


def test_the_whole_pipeline_is_refitted_and_the_curves_are_those_of_all_rows(gbsg2, capsys):
    X, y = gbsg2
    pipeline = tabular_pipeline(RidgeCox(1))
    model = BootstrappedSurvival(pipeline, n_resamples=4, random_state=0).fit(X, y)
    assert "Resampling" in capsys.readouterr().err
    assert len({member["prepare"].transform(X[:1])[0, 0] for member in model.estimators_}) == 4
    expected = pipeline.fit(X, y).predict_survival_function(X, times=900)
    assert_array_equal(model.predict_survival_function(X, times=900), expected)


def test_weights_are_repeated_rows_in_the_interval_too(cohort):
    X, y = cohort
    weight = np.arange(len(y)) % 3
    model = BootstrappedSurvival(RidgeCox(1), n_resamples=5, random_state=0)
    expected = model.fit(X.repeat(weight, axis=0)[::-1], y.repeat(weight)[::-1])
    expected = expected.predict_interval(X, 20)
    assert_allclose(model.fit(X, y, weight).predict_interval(X, 20), expected)


def test_failed_resamples_are_counted():
    y = make_target(np.arange(1, 21), np.arange(20) == 3)
    model = BootstrappedSurvival(KaplanMeier(), n_resamples=30, random_state=0)
    with pytest.warns(ModelFailedWarning, match=r"\d+ of 30 resamples failed.*no event"):
        model.fit(np.zeros((20, 1)), y)
    assert 0 < model.n_failed_ == 30 - len(model.estimators_)


def test_a_frozen_model_is_refused_unless_it_is_recalibrated(cohort):
    frozen = FrozenEstimator(RidgeCox(1).fit(*cohort))
    with pytest.raises(ValueError, match="interval of no width"):
        BootstrappedSurvival(InterpolatedSurvival(frozen)).fit(*cohort)
    model = BootstrappedSurvival(RecalibratedSurvival(frozen), n_resamples=5, random_state=0)
    assert (width_as_error(model.fit(*cohort), cohort[0]) > 0).all()
    with pytest.raises(ValueError, match="level must be"):
        model.predict_interval(cohort[0], 5, level=95)
