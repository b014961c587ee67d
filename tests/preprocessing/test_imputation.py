import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from skinterp import RidgeCox, make_target, tabular_pipeline


def filled(table, column):
    """Return a column as the model sees it, in the user's units."""
    prepare = tabular_pipeline(None)["prepare"]
    terms = prepare.fit_transform(table)
    j, term = next((j, t) for j, t in enumerate(prepare.terms()) if t.column == column)
    assert_allclose(prepare.transform(table[:3]), terms[:3])
    return term.center + term.scale * terms[:, j]


@pytest.mark.parametrize("n", [3000, 12_000])
def test_a_blank_takes_its_expected_value_given_what_the_row_has(n):
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, n))
    men = rng.random(n) < 0.5
    lacks_b, blank = rng.random(n) < 0.3, rng.random(n) < np.where(a > 0, 0.7, 0.1)
    table = pd.DataFrame(
        {"a": a, "b": np.where(lacks_b, np.nan, b), "sex": np.where(men, "m", "f")}
    )
    table["lab"] = np.where(blank, np.nan, 50 + 2 * a + b + men + noise)
    found, expected = filled(table, "lab"), 50 + 2 * a + b * ~lacks_b + men
    assert np.abs(found - expected)[blank].mean() < 0.1
    assert_allclose(filled(table[::-1], "lab"), found[::-1], atol=1e-4)


def test_a_wide_table_finds_the_one_column_that_tells():
    values = np.random.default_rng(0).normal(size=(100, 1200))
    values[:, 700] = values[:, 701] + 0.1 * values[:, 700]
    table = pd.DataFrame(values.copy()).add_prefix("g")
    table.loc[:9, ["g700", "g5"]] = np.nan
    assert np.abs(filled(table, "g700") - values[:, 700]).max() < 0.5
    assert_allclose(filled(table, "g5")[:10], values[10:, 5].mean())


def test_blanks_that_go_with_a_low_risk_are_predicted_so():
    rng = np.random.default_rng(0)
    lab, blank = rng.normal(size=4000), rng.random(4000) < 0.3
    hazard = np.where(blank, 0.4, np.exp(0.5 * lab))
    time = rng.exponential(1 / hazard)
    table = pd.DataFrame({"lab": np.where(blank, np.nan, lab)})
    model = tabular_pipeline(RidgeCox(0)).fit(table, make_target(time.clip(max=2), time < 2))
    risk = 1 - model.predict_survival_function(table, times=[1])[blank]
    assert risk.mean() == pytest.approx(1 - np.exp(-0.4), abs=0.03)


def test_columns_that_are_missing_together_share_an_indicator():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 4)), columns=list("abcd"))
    table.loc[:49, "a"] = table.loc[:47, "b"] = table.loc[100:129, "c"] = np.nan
    table.loc[195:, "d"] = np.nan
    prepare = tabular_pipeline(None)["prepare"].fit(table)
    assert [term.column for term in prepare.terms() if term.kind == "blank"] == ["a", "c"]


@pytest.mark.parametrize(("n_blank", "n_terms"), [(12, 2), (100, 3)])
def test_blanks_among_which_no_event_is_expected_get_no_indicator(n_blank, n_terms):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(400, 2)), columns=["age", "lab"])
    y = make_target(rng.exponential(size=400), np.arange(400) % 20 == 19)
    X.loc[: n_blank - 1, "lab"] = np.nan
    assert len(tabular_pipeline(RidgeCox(alpha=0)).fit(X, y)[-1].coef_) == n_terms
