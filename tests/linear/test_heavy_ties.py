import numpy as np
import pytest
from sksurv import datasets

from skinterp import RandomProjectionCox, RidgeCox, make_target
from skinterp._cox import ignore_heavy_ties
from skinterp.exceptions import DataQualityWarning


def cohort(per_year, rate=0.22, n_rows=3000):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 2))
    hazard = rate * np.exp(X @ [0.8, -0.4])
    time = np.ceil(per_year * rng.exponential(1 / hazard)) / per_year
    return X, make_target(time.clip(max=5), time <= 5), -np.expm1(-hazard).mean()


@pytest.mark.parametrize("model", [RidgeCox(), RandomProjectionCox(40, random_state=0)], ids=repr)
def test_yearly_times_draw_the_warning_and_its_remedy_works(model):
    X, y, truth = cohort(per_year=1)
    with pytest.warns(DataQualityWarning, match=f'{type(model).__name__}.*ties="efron"') as heard:
        breslow = 1 - model.fit(X, y).predict_survival_function(X, times=[1]).mean()
    assert [warning.filename for warning in heard] == [__file__]
    model = type(model)(**model.get_params() | {"ties": "efron"})
    efron = 1 - model.fit(X, y).predict_survival_function(X, times=[1]).mean()
    assert truth - breslow > 0.025
    assert abs(truth - efron) < 0.015


@pytest.mark.parametrize(
    "settings",
    [(12, 0.22, 3000), (1, 0.005, 20_000), (1, 0.22, 60)],
    ids=["monthly", "rare", "few"],
)
def test_ties_that_bias_little_draw_none(settings):
    X, y, _ = cohort(*settings)
    assert RidgeCox(1).fit(X, y).coef_[0] > 0


@pytest.mark.parametrize("name", ["gbsg2", "whas500", "veterans_lung_cancer", "aids", "flchain"])
def test_ordinary_cohorts_draw_none(name):
    X, y = getattr(datasets, f"load_{name}")()
    numbers = X.select_dtypes("number").fillna(0).rank(pct=True)
    assert RidgeCox(1).fit(numbers, y).coef_.any()


def test_an_internal_fit_can_be_silent():
    X, y, _ = cohort(per_year=1)
    with ignore_heavy_ties():
        RidgeCox(1).fit(X, y)
    with pytest.warns(DataQualityWarning, match="heavily tied"):
        RidgeCox(1).fit(X, y)
