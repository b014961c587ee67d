"""Causes, entry times and groups, through the public API and against a simulated truth."""

from functools import cache, partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from skinterp import (
    AalenJohansen,
    CauseSpecific,
    DeepSurv,
    InterpolatedSurvival,
    NeuralDiscreteSurvival,
    StackedSurvival,
    compare,
    load,
    make_target,
    predict_survival_function,
    save,
    tabular_pipeline,
)
from skinterp.datasets import make_competing_survival
from skinterp.model_selection import cross_val_predict_survival
from skinterp.neural._trainer import Trainer
from tests.neural._oracles import cohort

LOSSES = ["logistic_hazard", "mtlr", "deephit", "pc_hazard"]
MODELS = {loss: partial(NeuralDiscreteSurvival, loss) for loss in LOSSES} | {"deepsurv": DeepSurv}
FEW = {"n_estimators": 2, "random_state": 0}
QUICK = FEW | {"max_epochs": 3}
TIMES = np.linspace(0.5, 8, 16)


def incidence_error(model):
    """Average over new rows, the causes and the deciles of the event times."""
    y = make_competing_survival(7000, random_state=0)[1]
    times = np.quantile(y["time"][y["event"]], np.arange(1, 10) / 10)
    X, y, truth = make_competing_survival(7000, times=times, random_state=0)
    curves = model.fit(X[:6000], y[:6000]).predict_survival_function(X[6000:])
    found = curves.with_method("linear").incidence
    return np.mean([np.abs(found(times, cause) - true[6000:]) for cause, true in truth.items()])


@cache
def cox_incidence_error():
    return incidence_error(CauseSpecific())


@pytest.mark.parametrize("loss", LOSSES)
def test_non_linear_incidences_are_recovered_better_than_by_cox(loss):
    model = NeuralDiscreteSurvival(loss, n_estimators=5, random_state=0)
    assert incidence_error(model) < min(0.025, cox_incidence_error())


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_entry_undoes_the_bias_of_truncation(make):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3))
    rate = 0.2 * np.exp(X @ [0.7, -0.4, 0])
    failure, entry = rng.exponential(1 / rate), rng.uniform(0, 4, 3000)
    time, seen = np.minimum(failure, entry + rng.uniform(0, 12, 3000)), failure > entry
    assert 0.32 < 1 - seen.mean() < 0.36

    def error(**fields):
        y = make_target(time[seen], (time == failure)[seen], **fields)
        curves = make(**FEW).fit(X[seen], y).predict_survival_function(X).with_method("linear")
        return curves(TIMES) - np.exp(-np.outer(rate, TIMES))

    assert np.abs(error(entry=entry[seen])).mean() < 0.035
    assert error().mean() > 0.1


@pytest.mark.parametrize("make", MODELS.values(), ids=MODELS)
def test_one_cause_and_entry_at_zero_change_nothing(make):
    X, y = cohort()
    others = [make_target(y["time"], y["event"], entry=np.zeros(len(y)))]
    if make is not DeepSurv:
        others.append(make_target(y["time"], y["event"] * 1, causes=[1], censored_value=0))
    expected = make(**QUICK).fit(X, y).predict_survival_function(X).values
    for other in others:
        assert_allclose(make(**QUICK).fit(X, other).predict_survival_function(X).values, expected)


@pytest.mark.parametrize(
    "model",
    [NeuralDiscreteSurvival(**QUICK), DeepSurv(**QUICK), StackedSurvival(cv=2, random_state=0)],
)
def test_an_event_before_the_others_enter_leaves_only_conditional_curves(model):
    X, y = cohort()
    first = np.arange(len(y)) == y["event"].argmax()
    y = make_target(np.where(first, 0.5, 1 + y["time"]), y["event"], entry=1.0 - first)
    curves = model.fit(X, y).predict_survival_function(X)
    with pytest.raises(ValueError, match="conditional"):
        curves(2)
    assert curves.conditional(1)(2).mean() == pytest.approx(0.38, abs=0.08)


@pytest.mark.parametrize(
    "model", [NeuralDiscreteSurvival(**QUICK), DeepSurv(**QUICK), StackedSurvival(weights="equal")]
)
def test_curves_end_with_follow_up(model):
    X, y = cohort()
    y = make_target(np.where(y["time"] < 1, y["time"], 1.5), y["event"] & (y["time"] < 1))
    curves = model.fit(X, y).predict_survival_function(X)
    assert_allclose(curves(1.5), curves(1))
    with pytest.raises(ValueError, match=r"1\.5"):
        curves(1.6)


@pytest.mark.parametrize("loss", LOSSES)
def test_training_starts_at_aalen_johansen_with_entry_and_an_absent_cause(loss):
    X, y = make_competing_survival(300, random_state=0)
    entry = y["time"] * np.random.default_rng(0).random(300) * (np.arange(300) % 2)
    code = y["cause:1"] + 3 * y["cause:2"]
    y = make_target(y["time"], code, causes=[1, 2, 3], censored_value=0, entry=entry)
    model = NeuralDiscreteSurvival(loss, learning_rate=1e-12, **QUICK).fit(X, y)
    times = model.anchors_[:-1]
    ours, null = (m.predict_survival_function(X[:2]) for m in (model, AalenJohansen().fit(X, y)))
    for cause in "123":
        assert_allclose(ours.incidence(times, cause), null.incidence(times, cause), atol=1e-6)


def test_a_search_tunes_the_interpolation_of_causes_on_a_raw_frame(tmp_path):
    X, y = make_competing_survival(400, n_causes=2, random_state=0)
    frame = pd.DataFrame(X[:, :3], columns=list("abc")).assign(arm=np.where(X[:, 3] > 0, "A", "B"))
    frame.loc[::17, "a"] = np.nan
    status = np.select([y["cause:1"], y["cause:2"]], ["relapse", "death"], "alive").astype(object)
    status[y["event"].argmax()] = "transplant"  # One fold trains without it.
    causes = ["relapse", "death", "transplant"]
    y = make_target(y["time"], status, causes=causes, censored_value="alive")
    model = InterpolatedSurvival(tabular_pipeline(NeuralDiscreteSurvival(**QUICK)), random_state=0)
    grid = {"method": ["linear", "kaplan_meier"], "n_anchors": [3, 10]}
    search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(frame, y)
    assert len(set(search.cv_results_["mean_test_score"])) == 4

    save(search, tmp_path / "model")
    curves, reloaded = (
        predict_survival_function(fitted, frame) for fitted in (search, load(tmp_path / "model"))
    )
    assert curves.causes == tuple(causes)
    assert len(curves.times) == search.best_params_["n_anchors"]
    assert_allclose(sum(curves.incidence(TIMES, cause) for cause in causes), 1 - curves(TIMES))
    assert_array_equal(reloaded.incidence(TIMES, "death"), curves.incidence(TIMES, "death"))


def compare_one(model, *arguments, **options):
    return compare({"network": model}, *arguments, random_state=0, **options)


@pytest.mark.parametrize(
    "model",
    [DeepSurv(**QUICK), InterpolatedSurvival(tabular_pipeline(NeuralDiscreteSurvival(**QUICK)))],
    ids=["bare", "wrapped"],
)
@pytest.mark.parametrize("run", [cross_val_predict_survival, compare_one])
def test_early_stopping_holds_out_whole_groups(run, model, monkeypatch):
    X, y = cohort(120)
    groups = np.arange(120) % 30
    X[:, 2] = groups
    shared, train = [], Trainer.run

    def record(trainer, start, *parts):
        group = np.append(trainer.table.inputs[:, 2].numpy(), np.nan)
        shared.extend(len(np.intersect1d(group[a], group[b])) for a, b in zip(*parts, strict=True))
        return train(trainer, start, *parts)

    monkeypatch.setattr(Trainer, "run", record)
    run(model, X, y, cv=2, groups=groups)
    clone(model).fit(X, make_target(y["time"], y["event"], group=groups))
    assert shared == [0] * 6
    run(model, X, y, cv=2)
    assert min(shared[6:]) > 0
