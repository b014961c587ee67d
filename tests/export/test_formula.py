"""A reader who has nothing but the printed text."""

import re
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtr
from sklearn.base import clone

from skinterp import (
    CauseSpecific,
    FineGray,
    InterpolatedSurvival,
    LassoCox,
    ParametricSurvival,
    RandomProjectionCox,
    RecalibratedSurvival,
    RidgeCox,
    StratifiedSurvival,
    export,
    predict_survival_function,
    tabular_pipeline,
)
from tests.export._cohort import TIMES, cohort, spared

TERMS = {"splines": True, "interactions": [("age", "stage"), ("age", "marker")]}
COX = tabular_pipeline(RidgeCox(1.0), **TERMS)
VARYING = {"n_knots": 1, "time_varying": ["age", "treated"], "alpha": 1}
MODELS = {
    "Cox": COX,
    "lasso": tabular_pipeline(LassoCox(8.0), **TERMS),
    "strata": StratifiedSurvival(COX, by="centre"),
    "recalibrated": RecalibratedSurvival(tabular_pipeline(RidgeCox(1.0), splines=True), cv=2),
    "pwe": InterpolatedSurvival(COX, method="pwe", n_anchors=4),
    "causes": FineGray(COX, cause="death"),
    "Weibull": tabular_pipeline(ParametricSurvival("weibull", alpha=1), **TERMS),
    "lognormal": tabular_pipeline(ParametricSurvival("lognormal")),
    "time-varying": tabular_pipeline(ParametricSurvival(**VARYING)),
    "time-varying spline": tabular_pipeline(
        ParametricSurvival(scale="odds", **VARYING), splines=True
    ),
}


def by_hand(text, X, t):
    _, *equations, table, _ = text.split("\n\n")
    baseline = pd.read_csv(StringIO(table), sep=r"\s+").query("time == @t")
    baseline = X.merge(baseline, how="left") if baseline.shape[1] > 2 else baseline
    names = {
        "max": np.maximum,
        "min": np.minimum,
        "exp": np.exp,
        "log": np.log,
        "Phi": ndtr,
        "t": t,
    }
    names |= {name: column.to_numpy() for name, column in X.items()}
    names[baseline.columns[-1]] = lambda _: baseline.iloc[:, -1].to_numpy()
    for equation in reversed(equations):
        name, right = " ".join(equation.split()).replace("^", "**").split(" = ", 1)
        names[name] = eval(re.sub(r"\[(\w+) = (\w+)\]", r"(\1 == '\2')", right), names)
    return names["risk(t)"]


@pytest.mark.parametrize("name", MODELS)
def test_the_printed_text_alone_gives_the_models_risks(name):
    model = clone(MODELS[name]).fit(*cohort(causes=name == "causes"))
    text, X = str(export.formula(model, TIMES)), cohort(200, 1, blanks=False)[0]
    found = np.column_stack([by_hand(text, X, t) for t in TIMES])
    assert_allclose(found, predict_survival_function(model, X).incidence(TIMES), rtol=0, atol=2e-5)


def test_the_frames_of_a_bare_model_are_its_coefficients_and_its_baseline():
    X, y = cohort(blanks=False)
    X = X[["age", "marker"]].rename(columns={"age": "age (days)"}) * [365, 1]
    model = RidgeCox(0).fit(X, y)
    found = export.formula(model, TIMES)
    assert found.terms.index.tolist() == ["1", '"age (days)"', "marker"]
    assert_allclose(found.terms["coefficient"], [-model.mean_ @ model.coef_, *model.coef_], 1e-5)
    average = model.predict_survival_function(X.mean().to_frame().T, times=TIMES)
    assert_allclose(found.baseline["survival"], average[0], 1e-5)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (tabular_pipeline(RandomProjectionCox(5, alpha=1)), "RandomProjectionCox has no formula"),
        (CauseSpecific(COX), "integral over all their hazards"),
        (InterpolatedSurvival(COX, n_anchors=3), "away from the form of RidgeCox's"),
    ],
)
def test_what_has_no_formula_is_refused(model, message):
    model = clone(model).fit(*cohort(causes=isinstance(model, CauseSpecific)))
    with pytest.raises(ValueError, match=message):
        export.formula(model, TIMES)


@pytest.mark.filterwarnings("ignore:The Cox fit at alpha=0")
@pytest.mark.parametrize("stages", [["I"], ["II"], ["III"], ["I", "III"]], ids=str)
def test_a_level_without_events_spoils_no_risk(stages):
    X, y = spared(stages)
    model = tabular_pipeline(RidgeCox(0)).fit(X, y)
    expected = predict_survival_function(model, X).incidence([2])[:, 0]
    assert_allclose(by_hand(str(export.formula(model, TIMES)), X, 2), expected, rtol=0, atol=2e-5)
