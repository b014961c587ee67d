"""Counts, sampling weights and clusters, in every table and test."""

import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from scipy import stats

from skinterp import FineGray, RidgeCox, make_target
from skinterp.exceptions import DataError, DataQualityWarning
from skinterp.inference import (
    hazard_ratios,
    logrank_test,
    plot_cohort,
    plot_schoenfeld,
    proportional_hazards_test,
    survival_table,
)
from tests._reference import design, table

ROWS = table("cohort")
X, Y, WEIGHT = design("weighted")
CAUSES = design("plain", causes=True)[1]
COX = RidgeCox(0, ties="breslow")


def band(model, X, y, **options):
    return plot_schoenfeld(model, X, y, ax=Figure().subplots(4), **options).smooth


def everything(rows, weight=None, model=COX, outcome=Y, **options):
    options["sample_weight"] = weight
    x, y = X.to_numpy()[rows], outcome[rows]
    fit = model.fit(x, y, sample_weight=weight), x, y
    found = [
        hazard_ratios(*fit, **options),
        proportional_hazards_test(*fit, **options),
        survival_table(y, [0.5, 6, 12], by=x[:, 3], **options).drop(columns="at_risk"),
        logrank_test(y, x[:, 3], **options),
    ]
    return np.concatenate([np.ravel(each) for each in found])


def test_sampling_weights_and_clusters_give_the_defaults_of_r():
    # survfit's std.err and coxph's rscore, from survival 3.8.
    found = survival_table(Y, [6, 12], sample_weight=WEIGHT)["standard_error"]
    assert_allclose(found, [0.02851896979, 0.03488802495])
    late, clusters = design("entry")[1], {"groups": ROWS["cluster"]}
    found = survival_table(late, [6, 12], sample_weight=WEIGHT, **clusters)["standard_error"]
    assert_allclose(found, [0.03387118681, 0.03652194495])
    found = survival_table(CAUSES, [6, 12], **clusters)["standard_error"]
    assert_allclose(found, [0.01890424673, 0.02269873778])
    assert_allclose(logrank_test(Y, ROWS["stratum"], sample_weight=WEIGHT)[:2], [5.379623934, 2])
    found = logrank_test(late, ROWS["x4"], strata=ROWS["stratum"], **clusters)
    assert_allclose(found.statistic, 0.002147209264)


@pytest.mark.parametrize("factor", [1e-3, 1000.1])
def test_the_sum_of_sampling_weights_does_not_matter(factor):
    rows = slice(None)
    assert_allclose(everything(rows, factor * WEIGHT), everything(rows, WEIGHT), rtol=1e-5)


@pytest.mark.parametrize(("model", "outcome"), [(RidgeCox(0), Y), (FineGray(COX), CAUSES)])
def test_whole_weights_are_copies(model, outcome):
    count = np.arange(len(Y)) % 3
    copies = np.repeat(np.arange(len(Y)), count)
    counted = everything(slice(None), count, model, outcome)
    assert_allclose(counted, everything(copies, None, model, outcome), rtol=1e-5)


def test_the_group_of_the_outcome_makes_copies_count_once():
    twice = np.repeat(np.arange(len(Y)), 2)
    grouped = make_target(ROWS["time"], ROWS["event"], group=ROWS["id"])
    once = everything(slice(None), robust=True)
    assert_allclose(everything(twice, outcome=grouped), once, rtol=1e-5)
    x = X.to_numpy()[twice]
    fit = COX.fit(x, grouped[twice]), x, grouped[twice]
    bands = band(*fit), band(COX.fit(X, Y), X, Y, robust=True)
    assert_allclose(bands[0].iloc[[0, -1]], bands[1].iloc[[0, -1]], rtol=1e-5)
    display = plot_cohort(grouped[twice], ax=Figure().subplots())
    assert_allclose(display.table["lower"], survival_table(Y, robust=True)["lower"])


def test_robust_bands_are_near_the_usual_ones_for_independent_rows():
    usual, robust = (band(COX.fit(X, Y), X, Y, robust=robust) for robust in (False, True))
    ratio = (robust["upper"] - robust["lower"]) / (usual["upper"] - usual["lower"])
    assert ratio.median() == pytest.approx(1, abs=0.1)
    assert ratio.std() > 0.01


def test_few_clusters_get_the_jackknife():
    centre = np.arange(len(Y)) % 5
    model = RidgeCox(0).fit(X, Y)
    found = hazard_ratios(model, X, Y, groups=centre)
    refits = [RidgeCox(0).fit(X[centre != g], Y[centre != g]).coef_ for g in range(5)]
    literal = np.sqrt(0.8 * np.square(refits - model.coef_).sum(axis=0))
    assert_allclose(found["standard_error"], literal, rtol=0.03)
    margin = np.log(found["upper"] / found["hazard_ratio"]) / found["standard_error"]
    assert margin.between(stats.t.ppf(0.975, 4), stats.t.ppf(0.975, 3)).all()


def test_survival_in_few_clusters_without_censoring_has_the_error_of_their_means():
    time, centre = ROWS["time"], np.arange(len(Y)) % 3
    found = survival_table(make_target(time, time > 0, group=centre), 6).iloc[0]
    error = (time > 6).groupby(centre).mean().sem()
    assert found["standard_error"] == pytest.approx(error)
    power = np.exp(stats.t.ppf(0.975, 2) * error / -np.log(found["estimate"]) / found["estimate"])
    assert found["lower"] == pytest.approx(found["estimate"] ** power)


def test_clusters_too_few_for_a_test():
    centre = ROWS["stratum"]
    with pytest.warns(UserWarning, match=r"\['global'\] have as many terms"):
        test = proportional_hazards_test(COX.fit(X, Y), X, Y, groups=centre)
    assert test["pvalue"].isna().tolist() == [False] * 4 + [True]
    with pytest.raises(DataError, match="3 clusters are too few"):
        logrank_test(Y, centre, groups=centre)
    with pytest.warns(DataQualityWarning, match="all in one cluster"):
        found = survival_table(Y, [0.5, 6], by=centre, groups=centre)
    assert found["lower"].isna().all()


def test_no_event_is_no_certainty():
    y = make_target([5] * 20 + [1] * 10, [0] * 20 + [2] * 10, causes=[1, 2], censored_value=0)
    exact = stats.binomtest(0, 30).proportion_ci().high
    assert_allclose(survival_table(y, [0, 3])[["lower", "upper"]], [[0, 0], [0, exact]])
    alive = make_target([5] * 30, [0] * 30)
    for options in {}, {"sample_weight": np.full(30, 0.1)}:
        assert survival_table(alive, 3, **options)["lower"].item() == pytest.approx(1 - exact)
