"""Censoring weights that are conditional on the predicted risks."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from skinterp import RidgeCox, compare, make_target, validate


def dropout(n_rows, effect, seed=0):
    """Return x, the true risks by time 5, and y; dropout has a log hazard ratio of `effect`."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=n_rows)
    time, lost = rng.exponential(10 * np.exp(-x)), rng.exponential(14 * np.exp(-effect * x))
    lost = np.minimum(lost, rng.uniform(4, 12, n_rows))
    return x, -np.expm1(-0.5 * np.exp(x)), make_target(np.minimum(time, lost), time <= lost)


def test_dropout_of_the_sick_does_not_reward_risks_that_are_too_low():
    _, risk, y = dropout(6000, 1)
    models = {"true": risk, "low": 1 - (1 - risk) ** 0.85}
    result = validate(models, None, y, horizon=5)
    marginal = validate(models, None, y, horizon=5, censoring="marginal").at_horizon["estimate"]
    found = result.at_horizon["estimate"]
    assert marginal["true", "observed_over_expected"] < 0.94
    assert found["true", "observed_over_expected"] == pytest.approx(1, abs=0.025)
    assert found["true", "calibration_slope"] == pytest.approx(1, abs=0.08)
    assert found["true", "brier"] < found["low", "brier"]
    assert found["Kaplan-Meier", "observed_over_expected"] == pytest.approx(1)
    assert result.censoring == "conditional"
    assert "conditional on the predicted risks" in repr(result)
    assert_allclose(result.by(np.zeros(6000)).loc[0.0, "estimate"], found)


def test_compare_weighs_by_the_risks_of_its_folds():
    x, _, y = dropout(1500, 1.5)
    options = {"times": [2, 5], "baselines": False, "cv": 3, "random_state": 0, "verbose": False}
    ratios = [
        compare({"Cox": RidgeCox(1)}, x[:, None], y, censoring=censoring, **options)
        .scores["observed_over_expected"]
        .item()
        for censoring in ("marginal", "auto")
    ]
    assert ratios[0] < 0.92
    assert ratios[1] == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize("whole_years", [False, True])
def test_independent_censoring_keeps_the_marginal_curve(whole_years):
    _, risk, y = dropout(2000, 0)
    if whole_years:
        # An event and a loss in one year: the event is seen, so it was not at risk of the loss.
        rng = np.random.default_rng(0)
        time, lost = np.ceil(rng.exponential(-5 / np.log1p(-risk))), rng.integers(1, 9, 2000)
        y = make_target(np.minimum(time, lost), time <= lost)
    found = {
        censoring: validate(risk, None, y, horizon=5, censoring=censoring)
        for censoring in ("auto", "marginal", "conditional")
    }
    assert [one.censoring for one in found.values()] == ["marginal", "marginal", "conditional"]
    assert_frame_equal(found["auto"].at_horizon, found["marginal"].at_horizon)
    assert_allclose(
        *(found[name].at_horizon["estimate"][:5] for name in ("auto", "conditional")), atol=0.01
    )
    with pytest.raises(ValueError, match="censoring must be"):
        validate(risk, None, y, horizon=5, censoring="cox")
