import itertools

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sksurv.linear_model import CoxPHSurvivalAnalysis

from skinterp import CauseSpecific, RidgeCox, StratifiedSurvival, make_target, tabular_pipeline
from skinterp.exceptions import DataError, DataQualityWarning
from skinterp.inspection import HorizonRisk, explain
from tests._cohorts import simulate

shap = pytest.importorskip("shap")

X, Y = simulate()
TABLE = pd.DataFrame(
    {
        "marker": np.where(np.arange(120) % 7 == 1, np.nan, 1e6 + X[:, 0]),
        "smoker": np.where(np.arange(120) % 9 == 2, None, np.where(X[:, 1] > 0, "yes", "no")),
        "stage": pd.Categorical(np.digitize(X[:, 2], [-0.5, 0.5]) + 1),
        "ignored": 1.0,
    }
)
NEW = TABLE[:6].assign(ignored=[1, 1, np.nan] * 2)


@pytest.fixture(scope="module")
def model():
    return tabular_pipeline(RidgeCox(1), splines=True).fit(TABLE, Y)


def assert_adds_up(found, risk):
    assert_allclose(found.base_values + found.values.sum(axis=1), risk, atol=1e-12)


@pytest.mark.filterwarnings("ignore:.*is blank")
def test_the_values_are_those_of_the_definition(model):
    risk, background = HorizonRisk(model, 20).predict, TABLE[10:30]
    found = explain(model, TABLE[:3], 20, background=background)
    expected, orders = np.zeros((3, 4)), list(itertools.permutations(range(4)))
    for i, order in itertools.product(range(3), orders):
        mixed = background.copy()
        for j in order:
            before = risk(mixed).mean()
            mixed[TABLE.columns[j]] = TABLE.iloc[[i] * 20, j].array
            expected[i, j] += (risk(mixed).mean() - before) / len(orders)
    assert_allclose(found.values, expected, atol=1e-12)
    assert_allclose(found.base_values, risk(background).mean())
    assert found.feature_names == list(TABLE)


@pytest.mark.parametrize(
    "inner",
    [
        tabular_pipeline(CoxPHSurvivalAnalysis(1)),
        StratifiedSurvival(tabular_pipeline(RidgeCox(1)), by="stage"),
    ],
)
def test_any_model_on_a_mixed_table(inner):
    inner.fit(TABLE, Y)
    with pytest.warns(DataQualityWarning, match="'ignored' was complete") as heard:
        found = explain(inner, NEW, 20, background=TABLE[:20])
    assert len(heard) == 1
    assert_adds_up(found, HorizonRisk(inner, 20).predict(TABLE[:6]))
    assert_array_equal(found[:, "ignored"].values, 0)
    assert np.abs(found.values[:, :3]).max(axis=0).min() > 1e-3


@pytest.mark.parametrize("form", ["polars", "array"])
def test_other_kinds_of_table_give_the_same(form):
    table = TABLE.astype({"stage": int})
    other = table.to_numpy()
    if form == "polars":
        other = pytest.importorskip("polars").DataFrame(table.to_dict("list"))
    found = [explain(tabular_pipeline(RidgeCox(1)).fit(t, Y), t[:5], 20) for t in (table, other)]
    assert_allclose(found[0].values, found[1].values, atol=1e-12)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_cause_on_many_columns(form):
    wide = form(np.column_stack([X, np.random.default_rng(0).normal(size=(120, 10))]))
    y = make_target(Y["time"], Y["event"] * (1 + (X[:, 2] > 0)), causes=[1, 2])
    fitted = CauseSpecific(RidgeCox(1)).fit(wide, y)
    for member in fitted.estimators_.values():
        member.coef_[5] = 0
    state = np.random.get_state()[1].copy()  # noqa: NPY002
    found, again = (explain(fitted, wide[:3], 20, cause=2, random_state=0) for _ in range(2))
    assert_adds_up(found, fitted.predict_survival_function(wide[:3]).incidence(20, 2)[:, 0])
    assert_array_equal(found.values[:, 5], 0)
    assert_array_equal(found.values, again.values)
    assert_array_equal(np.random.get_state()[1], state)  # noqa: NPY002


def test_the_plots_of_shap_show_the_raw_values(model):
    found = explain(model, TABLE[:20], 20)
    ax = shap.plots.waterfall(found[2], show=False)
    assert "(missing) = smoker" in [
        label.get_text() for label in ax.figure.axes[0].get_yticklabels()
    ]
    plt.close("all")
    ax = shap.plots.scatter(found[:, "smoker"], show=False)
    assert {label.get_text() for label in ax.get_xticklabels()} == {"(missing)", "no", "yes"}
    for draw in (shap.plots.beeswarm, shap.plots.bar):
        plt.close("all")
        assert {label.get_text() for label in draw(found, show=False).get_yticklabels()} == {*TABLE}
    plt.close("all")


@pytest.mark.parametrize(
    ("rows", "arguments", "message"),
    [
        (TABLE[:1], {}, "one row.*background="),
        (TABLE.iloc[0], {}, r"X must be a table.*X\[:1\]"),
        (TABLE[:2], {"background": TABLE.iloc[:, ::-1]}, "background must have the columns"),
        (TABLE[:2], {"background": TABLE[:0]}, "background must be a table"),
        (TABLE[:2], {"cause": "death"}, "cause='death'"),
    ],
)
def test_what_cannot_be_explained(model, rows, arguments, message):
    with pytest.raises(ValueError, match=message):
        explain(model, rows, 20, **arguments)


def test_a_horizon_past_follow_up_is_refused(model):
    with pytest.raises(DataError, match="past the end"):
        explain(model, TABLE[:2], 1825)
