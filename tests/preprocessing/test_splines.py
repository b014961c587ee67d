import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.interpolate import CubicSpline
from sklearn.model_selection import GridSearchCV

from skinterp import RidgeCox, load, make_target, save, tabular_pipeline
from skinterp.exceptions import DataQualityWarning

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "bmi": RNG.uniform(15, 35, 1500),
        "crp": RNG.lognormal(size=1500),
        "grade": RNG.integers(1, 5, 1500),
        "sex": RNG.choice(["f", "m"], 1500),
    }
)
TRUTH = ((TABLE["bmi"] - 25) / 7) ** 2
Y = make_target(RNG.exponential(np.exp(-TRUTH)), RNG.random(1500) < 0.8)


def preparer(splines):
    return tabular_pipeline(None, splines=splines)["prepare"]


def test_the_terms_span_the_natural_cubic_splines_and_run_straight_beyond():
    prepare = preparer(True).fit(TABLE[["crp"]])
    knots = np.quantile(TABLE["crp"], [0.05, 0.275, 0.5, 0.725, 0.95], method="inverted_cdf")
    at = np.linspace(-5, 30, 2000)
    inside = at.clip(knots[0], knots[-1])
    spline = CubicSpline(knots, np.eye(5), bc_type="natural")
    expected = spline(inside) + (at - inside)[:, None] * spline(inside, 1)
    terms = np.column_stack([np.ones(2000), prepare.transform(pd.DataFrame({"crp": at}))])
    assert_allclose(terms @ np.linalg.lstsq(terms, expected)[0], expected, atol=1e-8)


def test_a_search_finds_the_u_shape_and_the_model_is_saved(tmp_path):
    grid = {"prepare__splines": [False, ["bmi"]]}
    search = GridSearchCV(tabular_pipeline(RidgeCox(1)), grid, cv=2).fit(TABLE, Y)
    assert np.std(search.predict(TABLE) - TRUTH) < 0.15 < 0.5 < np.std(TRUTH)
    save(search, tmp_path / "model")
    assert_array_equal(load(tmp_path / "model").predict(TABLE), search.predict(TABLE))


@pytest.mark.parametrize(
    ("splines", "bent"),
    [(True, {"bmi": 3, "crp": 3}), ([1], {"crp": 3}), (["grade"], {"grade": 2}), ([], {})],
)
def test_which_columns_bend(splines, bent):
    names = preparer(splines).fit(TABLE).get_feature_names_out().tolist()
    assert names[4:] == [f"{column}_spline{k + 1}" for column, n in bent.items() for k in range(n)]


def test_the_unit_changes_no_term_and_a_blank_lies_on_the_curve():
    table = TABLE.assign(crp=TABLE["crp"].mask(TABLE.index < 100))
    terms = preparer(True).fit_transform(table)
    assert_allclose(
        preparer(True).fit_transform(table.eval("crp = 5 + crp / 1000")), terms, atol=1e-8
    )
    fitted = preparer(True).fit(table)
    j, crp = next((j, t) for j, t in enumerate(fitted.terms()) if t.column == "crp")
    filled = table[:1].assign(crp=crp.center + crp.scale * terms[0, j])
    assert_allclose(fitted.transform(filled)[:, :-1], terms[:1, :-1])


@pytest.mark.parametrize(
    "values",
    [
        [0] * 97 + [1, 2, 3],
        [*range(50), *[50] * 950],
        10.0 ** np.linspace(-12, 12.5, 100),
        [1.5, 2, 7],
    ],
)
def test_awkward_columns_give_terms_of_a_sane_size(values):
    terms = preparer([0]).fit_transform(np.array(values)[:, None])
    assert terms.shape[1] > 1
    assert (terms.std(axis=0) < 1.01).all()


@pytest.mark.parametrize("splines", [None, 3, [True], ["sex"], ["weight"], [9]])
def test_splines_lists_numeric_columns(splines):
    with pytest.raises(ValueError, match=r"splines (must|lists)"):
        preparer(splines).fit(TABLE)


def test_a_column_of_two_values_stays_straight():
    with pytest.warns(DataQualityWarning, match="'grade', but its 2 distinct"):
        assert preparer(["grade"]).fit_transform(TABLE.eval("grade = grade > 2")).shape[1] == 4
