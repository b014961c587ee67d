"""A reader who has nothing but the printed text."""

import re
from io import StringIO

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import ndtr
from sklearn.base import clone
from sklearn.frozen import FrozenEstimator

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
    }
    names |= {name: column.to_numpy() for name, column in X.items()} | {"t": t}
    names[baseline.columns[-1]] = lambda _: baseline.iloc[:, -1].to_numpy()
    names["X"] = X
    for equation in reversed(equations):
        name, right = " ".join(equation.split()).replace("^", "**").split(" = ", 1)
        right = re.sub(r'("\w+")', r"X[\1].to_numpy()", right)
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


def test_a_bare_model_keeps_the_digits_of_a_huge_unit():
    X, y = cohort(blanks=False)
    X = X[["age", "marker"]] * [1e12, 1]
    model = RidgeCox(0).fit(X, y)
    expected = model.predict_survival_function(X).incidence([2])[:, 0]
    assert_allclose(by_hand(str(export.formula(model, 2)), X, 2), expected, rtol=0, atol=2e-5)


def test_a_bare_model_is_tried_on_patients_who_differ_in_any_unit():
    X, y = cohort(blanks=False)
    model = InterpolatedSurvival(RidgeCox(0), anchors=[8]).fit(X[["age"]] * 365 * 24, y)
    with pytest.raises(ValueError, match="away from the form"):
        export.formula(model, 4)


def test_baselines_near_0_and_1_keep_their_digits():
    X, y = cohort(blanks=False)
    X = X[["age", "centre"]].assign(age=X["age"] + 350 * (X["centre"] == "north"))
    model = StratifiedSurvival(tabular_pipeline(RidgeCox(0)), by="centre").fit(X, y)
    expected = model.predict_survival_function(X).incidence([2])[:, 0]
    assert_allclose(by_hand(str(export.formula(model, 2)), X, 2), expected, rtol=0, atol=2e-5)
    # A bare model does not know how far from the average its patients lie.
    with pytest.raises(ValueError, match="rounds to 0"):
        export.formula(StratifiedSurvival(RidgeCox(0), by="centre").fit(X, y), 2)


@pytest.mark.parametrize("name", ["t", "slope"])
def test_a_column_with_the_name_of_a_part_of_the_formula(name):
    X, y = cohort(blanks=False)
    X = X[["age", "marker"]].rename(columns={"marker": name})
    model = tabular_pipeline(ParametricSurvival("weibull", time_varying=["age"])).fit(X, y)
    expected = model.predict_survival_function(X).incidence([2])[:, 0]
    text = str(export.formula(model, 2))
    assert f'* "{name}"' in text
    assert_allclose(by_hand(text, X, 2), expected, rtol=0, atol=2e-5)


def test_names_and_levels_cannot_be_read_as_arithmetic():
    X, y = cohort(blanks=False)
    X = X[["age", "stage", "centre"]].replace({"I": "a] + 3 * [b", "III": ">= 3, or é"})
    X.columns = ['"age"\nin years', "stage", "time"]
    found = export.formula(StratifiedSurvival(tabular_pipeline(RidgeCox(1.0)), by=2).fit(X, y), 2)
    assert set(found.terms.index) == {
        "1",
        r'"\"age\"\nin years"',
        '[stage = "a] + 3 * [b"]',
        '[stage = ">= 3, or é"]',
    }
    assert re.search(r'\n"time" +time +survival\n', str(found))


def test_it_lists_the_levels_for_which_it_holds():
    X, y = cohort(blanks=False)
    surgeons = [f"s{i % 31}" for i in range(300)]
    X = X[["stage"]].assign(surgeon=surgeons, ward=[*surgeons[3:], "a", "b", "c"][::-1])
    text = str(export.formula(tabular_pipeline(RidgeCox(1.0)).fit(X, y), 2))
    named = ", ".join(sorted(set(surgeons)))
    assert "stage must be one of: I, II, III." in text
    assert f"surgeon must be one of: {named}." in text  # another is not the reference
    assert f"ward is (rare) unless it is one of: {named}." in text


@pytest.mark.filterwarnings("ignore:The Cox fit at alpha=0")
def test_the_floor_of_recalibration_is_not_overlooked():
    """A level without events is held at a least score, which a small slope makes a real risk."""
    model = tabular_pipeline(RidgeCox(0)).fit(*spared(["I"]))
    model = RecalibratedSurvival(FrozenEstimator(model)).fit(*cohort(seed=1, blanks=False))
    with pytest.raises(ValueError, match="away from the form"):
        export.formula(model, TIMES)
