"""Case weights mean to the preparation what they mean to the model."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import config_context
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

from skinterp import (
    BootstrappedSurvival,
    CauseSpecific,
    FineGray,
    InterpolatedSurvival,
    ParametricSurvival,
    RecalibratedSurvival,
    RidgeCox,
    StackedSurvival,
    StratifiedSurvival,
    inference,
    make_target,
    tabular_pipeline,
)
from skinterp.exceptions import DataError

RNG = np.random.default_rng(0)
N, TIMES = 300, [0.3, 1]
X = pd.DataFrame(
    {
        "age": RNG.normal(60, 10, N),
        "grade": RNG.choice(["I", "II", "III"], N, p=[0.5, 0.3, 0.2]),
        "site": RNG.choice(["a", "b"], N),
    }
)
X["marker"] = X["age"] / 10 + RNG.normal(size=N)
TIME, STATUS = RNG.exponential(np.exp(6 - X["marker"])), RNG.integers(3, size=N)
Y, CAUSES = make_target(TIME, STATUS > 0), make_target(TIME, STATUS, causes=[1, 2])
GAPS = X.mask(RNG.random(X.shape) < [0, 0.1, 0, 0.2])
GAPS["smoker"] = np.where(RNG.random(N) < 0.3, "x", None)
COUNTS = RNG.integers(4, size=N) * (1 + 3 * (X["grade"] == "III").to_numpy())
COX = tabular_pipeline(RidgeCox(0))


def terms(model):
    return model["prepare"].transform(GAPS)


@pytest.mark.parametrize("scale", [1, 30], ids=["few", "sampled for the regressions"])
def test_a_table_of_counts_is_prepared_as_its_patients_are(scale):
    model, rows = tabular_pipeline(RidgeCox(5), splines=True), np.arange(N).repeat(scale * COUNTS)
    counted = clone(model).fit(GAPS, Y, sample_weight=scale * COUNTS)
    listed = clone(model).fit(GAPS.iloc[rows], Y[rows])
    assert counted["prepare"].terms()[2].reference == "III"
    assert_allclose(terms(counted), terms(listed), atol=1e-5)
    assert_allclose(counted.predict(GAPS), listed.predict(GAPS), atol=1e-5)
    assert not np.allclose(counted["prepare"].knots_, model.fit(GAPS, Y)["prepare"].knots_)


def test_weights_arrive_by_any_route_and_their_sum_does_not_matter():
    weight = COUNTS + 0.5
    expected = terms(clone(COX).fit(GAPS, Y, sample_weight=weight))
    assert not np.allclose(terms(clone(COX).fit(GAPS, Y)), expected)
    assert_allclose(terms(clone(COX).fit(GAPS, Y, sample_weight=weight / 7)), expected, atol=1e-9)
    assert_allclose(terms(clone(COX).fit(GAPS, Y, model__sample_weight=weight)), expected)
    for routing in (False, True):
        with config_context(enable_metadata_routing=routing):
            search = GridSearchCV(COX, {}, cv=2).fit(GAPS, Y, sample_weight=weight)
        assert_allclose(terms(search.best_estimator_), expected)


def test_a_blank_in_a_case_cohort_sample_is_filled_as_in_the_population():
    rng = np.random.default_rng(0)
    known, noise = rng.normal(size=(2, 40_000))
    table = pd.DataFrame({"known": known, "marker": 0.6 * known + 0.8 * noise})
    time = rng.exponential(200 * np.exp(-1.5 * noise))
    drawn = (time < 5) | (rng.random(len(time)) < 0.05)
    y, weight = make_target(time.clip(max=5), time < 5), np.where(time < 5, 1, 20.1)
    model = clone(COX).fit(table[drawn], y[drawn], sample_weight=weight[drawn])
    prepare = model["prepare"]
    filled = prepare.encode(np.array([[-1, np.nan], [1, np.nan]])) * prepare.std_ + prepare.mean_
    # Unweighted, both would be 0.6 too high.
    assert_allclose(filled[:, 1], [-0.6, 0.6], atol=0.08)


@pytest.mark.parametrize(
    "model",
    [
        COX,
        InterpolatedSurvival(COX),
        StratifiedSurvival(COX, by="site"),
        CauseSpecific(COX),
        FineGray(COX),
        RecalibratedSurvival(COX),
        BootstrappedSurvival(COX, n_resamples=3, random_state=0),
        StackedSurvival([("a", COX), ("b", tabular_pipeline(RidgeCox(50)))], random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_level_without_weight_was_never_seen(model):
    y, kept = (
        CAUSES if isinstance(model, CauseSpecific | FineGray) else Y,
        X["grade"] != X["grade"][0],
    )
    weighted, dropped = clone(model).fit(X, y, 1.0 * kept), clone(model).fit(X[kept], y[kept])
    assert_allclose(*(m.predict_survival_function(X[kept])(TIMES) for m in (weighted, dropped)))
    with pytest.raises(DataError, match="grade"):
        weighted.predict_survival_function(X[~kept])


@pytest.mark.parametrize("table", [X, GAPS], ids=["complete", "blanks"])
@pytest.mark.parametrize(
    "model",
    [COX, StratifiedSurvival(COX, by="site"), tabular_pipeline(ParametricSurvival("weibull"))],
    ids=["Cox", "strata", "Weibull"],
)
def test_inference_leaves_out_rows_without_weight(model, table):
    table = table.assign(site=table["site"].mask(X["age"] > 75, "c"))
    kept = (X["grade"] != "I") & (X["age"] <= 75)

    def results(X, y, sample_weight=None):
        fitted = clone(model).fit(X, y, sample_weight=sample_weight), X, y
        options = {"sample_weight": sample_weight, "n_imputations": 2}
        yield inference.hazard_ratios(*fitted, **options)
        yield inference.term_tests(*fitted, **options)
        yield inference.effect(*fitted, "marker", **options)
        yield inference.standardize(*fitted, "grade", 1, **options).contrasts
        if model is COX:
            yield inference.proportional_hazards_test(*fitted, **options)
            residuals = inference.residuals(*fitted, **options)
            yield pd.DataFrame(residuals, index=X.index).loc[X.index[kept[X.index]]]

    for pair in zip(results(table, Y, 1.0 * kept), results(table[kept], Y[kept]), strict=True):
        pd.testing.assert_frame_equal(*pair, rtol=1e-5)
