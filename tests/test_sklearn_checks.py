"""scikit-learn's own checks, with none skipped or expected to fail.

Arguments are the defaults, but for the size of the slowest ensembles.
"""

import pytest
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    check_estimator,
)

from skinterp import (
    AalenJohansen,
    BootstrappedSurvival,
    CauseSpecific,
    ClassifierSurvival,
    DeepSurv,
    FineGray,
    InterpolatedSurvival,
    KaplanMeier,
    LassoCox,
    LifelinesSurvival,
    NeuralDiscreteSurvival,
    ParametricSurvival,
    RandomNonlinearProjection,
    RandomProjectionCox,
    RecalibratedSurvival,
    RidgeCox,
    StackedSurvival,
    StratifiedSurvival,
    SurvivalForest,
    TorchSurvival,
)
from tests._estimators import needs_lifelines, needs_skorch

MODELS = [
    KaplanMeier,
    ParametricSurvival,
    RidgeCox,
    RandomProjectionCox,
    NeuralDiscreteSurvival,
    DeepSurv,
]
ESTIMATORS = [
    RandomNonlinearProjection(),
    InterpolatedSurvival(),
    *(model() for model in MODELS),
    *(InterpolatedSurvival(model()) for model in MODELS),
    AalenJohansen(),
    LassoCox(cv=2),
    CauseSpecific(),
    FineGray(),
    StratifiedSurvival(),
    RecalibratedSurvival(),
    BootstrappedSurvival(n_resamples=2),
    SurvivalForest(5),
    ClassifierSurvival(),
    pytest.param(TorchSurvival(max_epochs=3), marks=needs_skorch),
    StackedSurvival([("cox", RidgeCox(1.0)), ("forest", SurvivalForest(3))], cv=2),
    pytest.param(LifelinesSurvival(), marks=needs_lifelines),
    pytest.param(InterpolatedSurvival(LifelinesSurvival()), marks=needs_lifelines),
]


# The checks pass times without events, and tables that no unpenalised model can fit.
@pytest.mark.filterwarnings("ignore::skinterp.exceptions.UncensoredTargetWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.filterwarnings("ignore::RuntimeWarning:lifelines")
@pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)
def test_check_estimator(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] != "passed"] == []
    assert len(results) > 40
    check_dataframe_column_names_consistency(type(estimator).__name__, estimator)
