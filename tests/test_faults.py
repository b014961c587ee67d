"""Kinds of fault that users of survival libraries meet, over every estimator they apply to."""

import tracemalloc
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sksurv.linear_model import CoxPHSurvivalAnalysis

from skinterp import (
    DeepSurv,
    InterpolatedSurvival,
    KaplanMeier,
    LifelinesSurvival,
    NeuralDiscreteSurvival,
    ParametricSurvival,
    RandomProjectionCox,
    RidgeCox,
    TorchSurvival,
    make_target,
    predict_survival_function,
    tabular_pipeline,
)
from skinterp.exceptions import DataError, ModelFailedWarning
from tests._cohorts import assert_valid_curves, simulate
from tests._estimators import FOREIGN, SMALL, WITH_LIFELINES, each_of, needs_lifelines

model = each_of(WITH_LIFELINES)
any_model = each_of(WITH_LIFELINES | FOREIGN)

X, Y = simulate()
METHODS = ["step_fwd", "step_bwd", "linear", "pwe", "spline"]


@pytest.mark.parametrize(
    "cox",
    [
        RidgeCox(),
        RandomProjectionCox(5),
        DeepSurv(**SMALL),
        CoxPHSurvivalAnalysis(alpha=1),
        InterpolatedSurvival(CoxPHSurvivalAnalysis(alpha=1), method="step_fwd"),
        pytest.param(LifelinesSurvival(), marks=needs_lifelines),
    ],
    ids=lambda cox: type(cox).__name__,
)
def test_the_null_cox_model_starts_at_one(cox):
    cox.fit(np.zeros((4, 1)), make_target([1, 2, 3, 4], [1, 1, 1, 0]))
    curves = predict_survival_function(cox, np.zeros((1, 1)))
    assert_allclose(curves([0, 0.5, 1, 3]), [[1, 1, 0.77880, 0.33847]], atol=5e-6)
    assert curves.median() == 3
    assert_allclose(curves.conditional(1)(3), [[0.43460]], atol=5e-6)


def test_constant_and_duplicated_columns(any_model):
    wide = np.column_stack([X, np.full(len(X), 0.1), X[:, 0]])
    assert np.isfinite(any_model.fit(wide, Y).predict(wide)).all()
    assert_valid_curves(any_model.predict_survival_function(wide).values)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_a_column_that_orders_the_times_perfectly(model):
    penalties = [name for name in model.get_params() if name.endswith(("alpha", "penalizer"))]
    model.set_params(**dict.fromkeys(penalties, 0.001))
    y = make_target(np.arange(1, 41), np.arange(40) % 4 > 0)
    rows = -y["time"][:, None]
    assert np.isfinite(model.fit(rows, y).predict(rows)).all()
    assert_valid_curves(model.predict_survival_function(rows).values)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("seed", range(4))
def test_a_huge_column_that_orders_the_times_overflows_nothing(seed):
    rows = np.sort(np.random.default_rng(seed).uniform(1e99, 6e99, (2, 1)), axis=0)[::-1]
    fitted = RidgeCox(1.0).fit(rows, make_target([1, 1], [1, 0]))
    assert_allclose(fitted.predict_survival_function(rows)(1), [[np.exp(-1)], [1]], atol=1e-9)


def test_events_at_time_zero_count(model):
    y = make_target([0] * 30 + [*range(1, 31)], [1] * 30 + [0] * 28 + [1, 0])
    curves = model.fit(X[:60], y).predict_survival_function(X[:60])
    assert_valid_curves(curves([0, 1, 15, 29]))
    if isinstance(model, TorchSurvival):
        # Its free output for (0, 29] spreads the one event over all who were censored there.
        assert curves(0).mean() == pytest.approx(0.5, abs=0.1)  # 1 without those events
    else:
        assert curves(29).mean() < 0.45  # Kaplan-Meier says 0.25, and 0.5 without those events


@pytest.mark.parametrize("inner", [NeuralDiscreteSurvival(**SMALL), RidgeCox(), KaplanMeier()])
def test_tied_times_leave_fewer_anchors(inner):
    y = make_target([1, 1, 2, 2, 3, 3], [1] * 6)
    fitted = InterpolatedSurvival(inner, n_anchors=10).fit(X[:6], y)
    assert fitted.anchors_.tolist() == fitted.estimator_.unique_times_.tolist() == [1, 2, 3]


def with_time(value):
    y = Y.copy()
    y["time"][3] = value
    return y


@pytest.mark.parametrize(
    ("rows", "y", "message"),
    [
        (X, make_target(Y["time"], np.zeros(len(Y))), "y holds no event"),
        (X, with_time(-1), "time in y.*negative"),
        (X, with_time(np.nan), "time in y.*NaN"),
        (X, with_time(np.inf), "time in y.*infinite"),
        (X, make_target(0 * Y["time"], Y["event"]), "Every time in y is 0"),
        (np.where(X > 2, np.nan, X), Y, "X .*NaN"),
        (X[:-1], Y, "X has 119 rows, but y has 120"),
        (X, np.column_stack([Y["time"], Y["event"] + 1]), r"make_target\(.*event_value=\.\.\.\)"),
        (
            X,
            np.column_stack([np.arange(120) % 3, Y["time"]]),
            r"make_target\(.*event_value=\.\.\.\)",
        ),
        (X, pd.DataFrame(Y).replace({"event": {True: "Dead", False: "Alive"}}), "and 'Dead'"),
        (X, Y["event"], "event column alone"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named(any_model, rows, y, message):
    if "NaN" in message and message.startswith("X") and "Forest" in repr(any_model):
        rows, message = np.where(X > 2, np.inf, X), "X .*inf"  # a forest takes missing values
    with pytest.raises(ValueError, match=message):
        any_model.fit(rows, y)


def test_text_outside_tabular_pipeline_is_named(model, gbsg2):
    with pytest.raises(ValueError, match=r"\['horTh', 'menostat', 'tgrade'\].*tabular_pipeline"):
        model.fit(*gbsg2)


def test_an_unseen_category_is_named(any_model):
    table = pd.DataFrame({"x": X[:, 0], "smoker": np.where(X[:, 1] > 0, "yes", "no")})
    pipeline = tabular_pipeline(any_model).fit(table, Y)
    with pytest.raises(DataError, match="'smoker' holds 'ex'"):
        pipeline.predict_survival_function(table.assign(smoker="ex"))


def test_a_median_that_is_not_reached_is_infinite(any_model):
    y = make_target(Y["time"], Y["event"] & (Y["time"] < 3))
    curve = any_model.fit(X, y).predict_survival_function(np.zeros((1, 3)))
    if isinstance(any_model, ParametricSurvival):  # its curve has no end
        assert curve(curve.median()) == pytest.approx(0.5)
    else:
        assert np.isinf(curve.median())


@pytest.mark.parametrize(
    "inner",
    [KaplanMeier(), RidgeCox(1.0), RandomProjectionCox(5, alpha=1.0), DeepSurv(**SMALL)],
    ids=lambda inner: type(inner).__name__,
)
def test_memory_follows_the_times_asked(inner):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(100_000, 2))
    y = make_target(rng.exponential(np.exp(rows[:, 0])), np.ones(len(rows)))
    if isinstance(inner, DeepSurv):
        inner.set_params(max_epochs=1)
    fitted = InterpolatedSurvival(inner).fit(rows, y)
    assert len(fitted.anchors_) == 100_000
    for method in METHODS:
        tracemalloc.start()
        values = fitted.set_params(method=method).predict_survival_function(rows, times=[0.1, 1, 2])
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert values.shape == (100_000, 3)
        assert peak < 60e6


@st.composite
def awkward_cohorts(draw):
    n = draw(st.integers(2, 50))
    rng = np.random.default_rng(draw(st.integers(0, 2**31)))
    times = {
        "tied": np.full(n, 10 ** rng.uniform(-9, 9)),
        "spread": 10 ** rng.uniform(-9, 9, n),
        "few": rng.integers(0, 3, n),
    }
    time = times[draw(st.sampled_from(list(times)))]
    event = rng.random(n) < draw(st.sampled_from([0, 0.5, 1]))
    event[rng.integers(n)] = True
    noise = rng.normal(size=n)
    columns = {
        "plain": noise,
        "constant": np.full(n, 1e9),
        "large": 1e12 * noise,
        "huge": 1e100 * noise,
        "tiny": 1e-100 * noise,
        "offset": 1e12 + noise,
        "outlier": np.append(1e12, noise[1:]),
        "outcome": -time,
    }
    chosen = draw(st.lists(st.sampled_from(list(columns)), min_size=1, max_size=4))
    return np.column_stack([columns[name] for name in chosen]), make_target(time, event)


@pytest.mark.parametrize(
    "name",
    [pytest.param(n, marks=needs_lifelines if n == "lifelines" else ()) for n in WITH_LIFELINES],
)
@settings(max_examples=30, phases=[Phase.generate])  # shrinking a failure takes minutes
@given(awkward_cohorts())
def test_awkward_cohorts_give_curves_or_a_named_cause(name, cohort):
    rows, y = cohort
    estimator = clone(WITH_LIFELINES[name])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        warnings.filterwarnings("ignore", "Column.* have very low variance")  # lifelines' own kind
        in_a_fold = "The member 'cox' failed .* ValueError: (Every time in y is 0|X holds values)"
        warnings.filterwarnings("ignore", in_a_fold, ModelFailedWarning)
        try:
            estimator.fit(rows, y)
        except ValueError as error:
            causes = ["Every time in y is 0", "CoxPHFitter found no solution", "X holds values"]
            causes += {
                "recalibrated": ["One fold holds every event"],
                "bootstrapped": ["resamples failed, the first with ValueError: y holds no event"],
            }.get(name, [])
            if not any(cause in str(error) for cause in causes):
                raise
            return
    curves = estimator.predict_survival_function(rows)
    with_tail = curves.with_method(curves.method, extrapolation="exponential")
    assert_valid_curves(curves.values)
    assert_valid_curves(with_tail(np.sort([0, *y["time"], 2 * y["time"].max()])))
    assert np.isfinite(estimator.predict(rows)).all()
    assert not np.isnan(curves.median()).any()
