import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV

from skinterp import RidgeCox, StratifiedSurvival, describe, load, save, tabular_pipeline
from tests._cohorts import simulate

VALUES, Y = simulate(300)
X = pd.DataFrame(
    {
        "age": (60 + 10 * VALUES[:, 0]).round(),
        "size": np.exp(VALUES[:, 1]),
        "arm": np.array(["a", "b", "c"])[np.arange(300) % 3],
        "sex": np.where(VALUES[:, 2] > 0.2, "m", "f"),
    }
)


def value_of(term, table):
    """Compute a term from what it states."""
    if term.kind == "product":
        return np.prod([value_of(factor, table) for factor in term.factors], axis=0)
    x = table[term.column].to_numpy()
    if term.kind == "spline":
        cubes = np.maximum(x[:, None] - term.knots, 0) ** 3
        return term.weights[0] + term.weights[1] * x + cubes @ term.weights[2:]
    return x == term.level if term.kind == "level" else (x - term.center) / term.scale


def test_each_term_is_what_it_states_and_is_saved(tmp_path):
    pairs = [("arm", "sex"), ("age", "size"), (2, "age"), ("sex", "arm")]
    model = tabular_pipeline(RidgeCox(1), splines=True, interactions=pairs).fit(X, Y)
    save(model, tmp_path / "model.skops")
    terms = load(tmp_path / "model.skops")["prepare"].terms()
    products = pd.Series([term.column for term in terms if term.kind == "product"])
    assert products.value_counts().to_dict() == {"arm x age": 8, "age x size": 7, "arm x sex": 2}
    stated = np.column_stack([value_of(term, X) for term in terms])
    assert_allclose(model["prepare"].transform(X), stated, atol=1e-8)


def test_an_interaction_is_the_product_made_by_hand():
    male, table = (X["sex"] == "m") * 1.0, X[["age", "sex"]]
    by_hand = np.column_stack([X["age"], male, X["age"] * male])
    model = tabular_pipeline(RidgeCox(0), interactions=[("sex", "age")]).fit(table, Y)
    assert_allclose(model.predict(table), RidgeCox(0).fit(by_hand, Y).predict(by_hand), atol=1e-6)
    grid = {"prepare__interactions": [(), [("sex", "age")]]}
    scores = GridSearchCV(model, grid, cv=2).fit(table, Y).cv_results_["mean_test_score"]
    assert 0 < abs(scores[0] - scores[1]) < 0.1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"interactions": ("age", "sex")}, "list of pairs"),
        ({"interactions": [("age", "sex", "arm")]}, "list of pairs"),
        ({"interactions": [("age", 0)]}, "with itself"),
        ({"interactions": [("age", "Sex")]}, r"\['Sex'\], which X does not have"),
        ({"as_is": [7]}, r"as_is lists \[7\]"),
        ({"as_is": True}, "as_is must be a list"),
        ({"unfamiliar": "warn"}, "unfamiliar must be one of"),
    ],
)
def test_arguments_that_name_nothing(arguments, message):
    with pytest.raises(ValueError, match=message):
        tabular_pipeline(RidgeCox(1), **arguments).fit(X, Y)


def test_a_file_describes_what_each_column_may_hold(tmp_path):
    ward = [*["east", "west"] * 130, *(f"PRIVATE{i}" for i in range(40))]
    table = X.assign(size=X["size"].mask(X.index < 5), ward=ward, ill=[1, None] * 150, note=None)
    model = StratifiedSurvival(tabular_pipeline(RidgeCox(1)), by="sex").fit(table, Y)
    save(model, tmp_path / "model.skops")
    closed = {"kind": "category", "open": False, "blank": False}
    assert describe(tmp_path / "model.skops")["schema"] == {
        "age": {"kind": "number", "range": [X["age"].min(), X["age"].max()], "blank": False},
        "size": {"kind": "number", "range": [*table["size"].agg(["min", "max"])], "blank": True},
        "arm": closed | {"levels": ["a", "b", "c"]},
        "sex": closed | {"levels": ["f", "m"]},
        "ward": closed | {"levels": ["east", "west"], "open": True},
        "ill": closed | {"kind": "tick", "levels": ["1"], "blank": True},
        "note": {"kind": "unused", "blank": True},
    }
