from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import GridSearchCV

from skinterp import InterpolatedSurvival, NeuralDiscreteSurvival, RidgeCox, tabular_pipeline
from skinterp.model_selection import SurvivalKFold
from tests._cohorts import simulate
from tests._estimators import SMALL

X, Y = simulate()


def count_fits(monkeypatch, cls):
    fits, fit = [], cls.fit

    def counted(self, X, y, sample_weight=None):
        fits.append(self)
        return fit(self, X, y, sample_weight)

    monkeypatch.setattr(cls, "fit", counted)
    return fits


@pytest.mark.parametrize(
    ("inner", "fits_per_fold"), [(NeuralDiscreteSurvival(**SMALL), 2), (RidgeCox(1), 1)]
)
def test_a_grid_over_methods_fits_once(inner, fits_per_fold, gbsg2, tmp_path, monkeypatch):
    fits = count_fits(monkeypatch, type(inner))
    grid = {"method": ["step_fwd", "step_bwd", "linear", "pwe", "spline"], "n_anchors": [3, 6]}

    def scores(memory):
        model = InterpolatedSurvival(tabular_pipeline(inner), memory=memory)
        search = GridSearchCV(model, grid, cv=SurvivalKFold(3), refit=False)
        return search.fit(*gbsg2).cv_results_["mean_test_score"]

    cached = scores(str(tmp_path))
    assert len(fits) == 3 * fits_per_fold
    fits.clear()
    assert_array_equal(cached, scores(None))
    assert len(fits) == 3 * 10
    assert len(set(cached)) == 10


def changed(array, field=None):
    array = array.copy()
    (array if field is None else array[field]).flat[-1] = 0.5
    return array


@pytest.mark.parametrize(
    ("data", "arguments"),
    [
        ((changed(X), Y), {}),
        ((X, changed(Y, "time")), {}),
        ((X, Y, changed(np.ones(len(X)))), {}),
        ((X, Y), {"estimator__model__dropout": 0.5}),
        ((X, Y), {"anchors": "uniform"}),
        ((X, Y), {"random_state": 1}),
    ],
)
def test_no_change_reuses_a_stale_fit(data, arguments, tmp_path):
    inner = tabular_pipeline(NeuralDiscreteSurvival(**SMALL).set_params(random_state=None))
    model = InterpolatedSurvival(inner, memory=joblib.Memory(tmp_path, verbose=0), random_state=0)
    before = model.fit(X, Y).predict(X)
    after = model.set_params(**arguments).fit(*data).predict(X)
    assert not np.array_equal(after, before)
    assert_array_equal(after, model.set_params(memory=None).fit(*data).predict(X))


def test_two_processes_share_one_folder(run_python):
    code = """
        import numpy as np
        from skinterp import InterpolatedSurvival, RidgeCox
        from skinterp.datasets import make_nonlinear_survival

        for seed in [*range(25)] * 2:
            X, y = make_nonlinear_survival(200, random_state=seed)
            risks = [
                InterpolatedSurvival(RidgeCox(1), memory=memory).fit(X, y).predict(X)
                for memory in ("cache", None)
            ]
            print(np.array_equal(*risks))
    """
    with ThreadPoolExecutor(2) as pool:
        assert [out.split() for out in pool.map(run_python, [code] * 2)] == [["True"] * 50] * 2
