"""The warnings of a fit reach the caller from any worker, and no filter is changed."""

import warnings
from concurrent.futures import ThreadPoolExecutor

import joblib
import pytest
from sklearn.exceptions import ConvergenceWarning
from sksurv.linear_model import CoxPHSurvivalAnalysis

from skinterp import CauseSpecific, KaplanMeier, RidgeCox
from skinterp.datasets import make_competing_survival
from skinterp.model_selection import cross_val_predict_survival

X, Y = make_competing_survival(150, random_state=0)


@pytest.mark.parametrize("backend", ["sequential", "threading", "loky"])
@pytest.mark.parametrize("model", [RidgeCox(1, max_iter=1), CoxPHSurvivalAnalysis(n_iter=1)])
def test_each_cause_that_does_not_converge_warns_once_at_the_callers_line(backend, model):
    with joblib.parallel_config(backend), pytest.warns(ConvergenceWarning) as heard:
        causes = CauseSpecific(model, n_jobs=2).fit(X, Y).causes_
    for cause, warning in zip(causes, heard, strict=True):
        assert warning.filename == __file__
        assert f"the model of '{cause}'" in str(warning.message)


def test_folds_leave_the_filters_alone_in_other_threads():
    before, seen = (warnings.filters, warnings.showwarning), []

    class Watchful(KaplanMeier):
        def fit(self, X, y):
            seen.append(warnings.filters)
            return super().fit(X, y)

    with ThreadPoolExecutor(1) as pool:
        pool.submit(cross_val_predict_survival, CauseSpecific(Watchful()), X, Y, cv=2).result()
    assert [filters is before[0] for filters in seen] == [True] * 4
    assert (warnings.filters, warnings.showwarning) == before
