"""Columns that the penalty leaves alone, named by the user."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import StandardScaler

from skinterp import (
    CauseSpecific,
    FineGray,
    InterpolatedSurvival,
    LassoCox,
    RecalibratedSurvival,
    RidgeCox,
    StratifiedSurvival,
    load,
    save,
    tabular_pipeline,
)
from skinterp._nesting import descendants
from skinterp.inference import hazard_ratios
from tests.cox._oracles import derivatives, tied_cohort

both_models = pytest.mark.parametrize("model", [RidgeCox, LassoCox])


def clinic(n_rows=90):
    X, y, _ = tied_cohort(n_rows)
    stage, centre = np.resize(["I", "II", "III"], n_rows), np.resize(["a", "b"], n_rows)
    columns = {"centre": centre, "gene": X[:, 0], "stage": stage, "other": X[:, 1], "age": X[:, 2]}
    return pd.DataFrame(columns), y


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(80, 5), (150, 80), (40, 100)], ids=str)
def test_the_ridge_optimum_has_no_pull_on_them(shape, form):
    X, y, weight = tied_cohort(*shape)
    coef = RidgeCox(20, unpenalized=[0, 3]).fit(form(X), y, weight).coef_
    pull = 20 * coef * ~np.isin(np.arange(shape[1]), [0, 3])
    assert_allclose(derivatives(X, y, weight, coef)[0], -pull, atol=1e-4)


@both_models
def test_a_huge_penalty_leaves_their_classical_fit_even_if_they_are_collinear(model):
    X, y, _ = tied_cohort()
    X = np.column_stack([X[:, :1], np.eye(3)[X.argmax(axis=1)], X[:, 1:]])
    found = model(1e12, unpenalized=range(4)).fit(X, y).predict(X)
    assert_allclose(found, RidgeCox(0).fit(X[:, :4], y).predict(X[:, :4]), atol=1e-6)


@both_models
def test_with_every_column_exempt_the_fit_is_classical(model):
    X, y, _ = tied_cohort()
    fitted = model(unpenalized=[0, 1, 2]).fit(X, y)
    assert (fitted.alpha_, fitted.cv_results_) == (0, None)
    assert_array_equal(fitted.coef_, RidgeCox(0).fit(X, y).coef_)


@both_models
@pytest.mark.parametrize(
    "wrap",
    [
        lambda cox: cox,
        CauseSpecific,
        FineGray,
        InterpolatedSurvival,
        lambda cox: RecalibratedSurvival(cox, cv=2),
        lambda cox: GridSearchCV(cox, {"ties": ["auto", "breslow"]}, cv=2, error_score="raise"),
    ],
)
def test_a_name_stands_for_all_terms_of_its_column_through_any_wrapper(model, wrap):
    X, y = clinic()
    fitted = tabular_pipeline(wrap(model(1e12, unpenalized=["stage", "age"])), splines=["age"])
    inner = descendants(fitted.fit(X, y), fitted=True)
    (cox,) = (each for each in inner if isinstance(each, model) and hasattr(each, "coef_"))
    free = np.flatnonzero(np.abs(cox.coef_) > 1e-6)
    assert len(free) >= 2 + 2
    same = X.assign(gene=X["gene"][::-1].to_numpy(), other=0.0)
    assert_allclose(fitted.predict(same), fitted.predict(X), atol=1e-7)


@both_models
def test_names_survive_the_removal_of_the_stratum(model):
    X, y = clinic()
    inner = tabular_pipeline(model(1e12, unpenalized=["stage"]))
    fitted = StratifiedSurvival(inner, by="centre").fit(X, y).estimator_
    free = fitted[:-1].get_feature_names_out()[np.abs(fitted[-1].coef_) > 1e-6]
    assert [name[:5] for name in free] == ["stage"] * 2


@both_models
def test_a_level_with_one_event_does_not_derail_the_search(model):
    X, y, _ = tied_cohort(150, 10)
    plain = model(cv=5).fit(X, y)
    rare = np.zeros(150)
    rare[[*np.flatnonzero(~y["event"])[:3], np.flatnonzero(y["event"] & (y["time"] == 2))[0]]] = 1
    fitted = model(cv=5, unpenalized=[10]).fit(np.column_stack([X, rare]), y)
    assert 1 / 3 < fitted.alpha_ / plain.alpha_ < 3


@both_models
def test_an_infinite_effect_warns_and_spares_the_others(model):
    X, y, _ = tied_cohort(150)
    never = ~y["event"] & (X[:, 1] > 0.5)
    with pytest.warns(ConvergenceWarning, match="may be infinite.*unpenalized"):
        fitted = model(3, unpenalized=[3]).fit(np.column_stack([X, never]), y)
    assert_allclose(fitted.coef_[:3], model(3).fit(X[~never], y[~never]).coef_, atol=1e-5)


@both_models
def test_an_unknown_name_is_refused_and_a_saved_model_refits_alike(model, tmp_path):
    X, y = clinic()
    with pytest.raises(ValueError, match=r"unpenalized lists \['Stage'\], which X does not have"):
        tabular_pipeline(model(unpenalized=["Stage"])).fit(X, y)
    fitted = tabular_pipeline(model(9, unpenalized=["stage"])).fit(X, y)
    save(fitted, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").fit(X, y).predict(X), fitted.predict(X))


@pytest.mark.parametrize("column", ["stage", 1])
def test_a_step_after_the_preparer_cannot_change_which_column_is_meant(column):
    X, y = clinic()
    model = tabular_pipeline(LassoCox(20, unpenalized=[column]))
    expected = model.fit(X, y).predict(X)
    model.steps.insert(1, ("scale", "passthrough"))
    assert_array_equal(model.fit(X, y).predict(X), expected)
    with pytest.raises(ValueError, match="a step between tabular_pipeline and the model"):
        model.set_params(scale=StandardScaler()).fit(X, y)


def test_hazard_ratios_list_the_selected_terms_in_the_users_units():
    X, y = clinic()
    X["gene"] *= 10
    model = tabular_pipeline(LassoCox(20, unpenalized=["stage"])).fit(X, y)
    with pytest.warns(UserWarning, match="has a penalty"):
        table = hazard_ratios(model, X, y)
    assert [name[:5] for name in table.index] == ["gene", "stage", "stage"]
    per_unit = model.predict(X.assign(gene=X["gene"] + 1)) - model.predict(X)
    assert_allclose(per_unit, table.loc["gene", "coef"])
    assert table[["lower", "upper", "pvalue"]].isna().all(axis=None)
    with pytest.warns(UserWarning, match="has a penalty"):
        assert hazard_ratios(tabular_pipeline(LassoCox(1e6)).fit(X, y), X, y).empty
