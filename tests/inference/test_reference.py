"""Every design of tests/reference, against R."""

import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import Pipeline

from skinterp import CauseSpecific, FineGray, RidgeCox, StratifiedSurvival, tabular_pipeline
from skinterp.inference import (
    hazard_ratios,
    logrank_test,
    proportional_hazards_test,
    residuals,
    survival_table,
)
from tests._reference import EXPECTED, TIMES, design, table

both_ties = pytest.mark.parametrize("ties", ["breslow", "efron"])


def same(found, in_r):
    assert_allclose(found, in_r, rtol=1e-6, atol=1e-7)


def cox(name, ties, prepared=True):
    model = RidgeCox(0, ties=ties)
    model = tabular_pipeline(model) if prepared else model
    return StratifiedSurvival(model, by="stratum") if "strata" in name else model


@both_ties
@pytest.mark.parametrize("name", EXPECTED["cox"])
def test_errors_tests_and_residuals(name, ties):
    (X, y, weight), in_r = design(name), EXPECTED["cox"][name][ties]
    model, weights = cox(name, ties, prepared=ties == "efron"), {"sample_weight": weight}
    key = "model__sample_weight" if isinstance(model, Pipeline) else "sample_weight"
    given = model.fit(X, y, **{key: weight}), X, y
    ratios = hazard_ratios(*given, **weights)
    assert ratios.index.tolist() == ["x1", "x2", "x3", "x4"]
    same(ratios["coef"], in_r["coef"])
    same(ratios["standard_error"], in_r["se" if weight is None else "se_robust"])
    same(hazard_ratios(*given, robust=False, **weights)["standard_error"], in_r["se"])
    same(hazard_ratios(*given, robust=True, **weights)["standard_error"], in_r["se_robust"])
    cluster = table("intervals" if "intervals" in name else "cohort")["cluster"]
    same(hazard_ratios(*given, groups=cluster, **weights)["standard_error"], in_r["se_cluster"])
    test = proportional_hazards_test(*given, robust=False, **weights)
    same(test["statistic"], in_r["zph_chisq"])
    same(test["pvalue"], in_r["zph_p"])
    same(residuals(*given, **weights)[:6], in_r["martingale"])
    assert_allclose(
        residuals(*given, kind="schoenfeld", **weights).iloc[:6], in_r["schoenfeld"], atol=1e-6
    )


@both_ties
@pytest.mark.parametrize("name", EXPECTED["cause_specific"])
def test_cause_specific_errors(name, ties):
    (X, y, weight), in_r = design(name, causes=True), EXPECTED["cause_specific"][name][ties]
    model = CauseSpecific(cox(name, ties)).fit(X, y, sample_weight=weight)
    for cause, coef, error in zip([None, 2], in_r["coef"], in_r["se"], strict=True):
        ratios = hazard_ratios(model, X, y, sample_weight=weight, cause=cause, robust=False)
        same(ratios[["coef", "standard_error"]].T, [coef, error])


@both_ties
@pytest.mark.parametrize("name", ["plain", "entry"])
def test_fine_gray_errors_are_robust(name, ties):
    (X, y, _), in_r = design(name, causes=True), EXPECTED["fine_gray"][name][ties]
    ratios = hazard_ratios(FineGray(cox(name, ties)).fit(X, y), X, y)
    same(ratios[["coef", "standard_error"]].T, [in_r["coef"], in_r["se_robust"]])


@pytest.mark.parametrize("name", EXPECTED["kaplan_meier"])
def test_kaplan_meier(name):
    (_, y, weight), in_r = design(name), EXPECTED["kaplan_meier"][name]
    found = survival_table(y, TIMES, sample_weight=weight, robust=False).drop(columns="at_risk")
    same(found.T, [in_r[key] for key in ("survival", "se", "lower", "upper")])
    robust = survival_table(y, TIMES, sample_weight=weight, robust=weight is None or None)
    same(robust["standard_error"], in_r["se_robust"])


@pytest.mark.parametrize("cause", [1, 2])
@pytest.mark.parametrize("name", EXPECTED["aalen_johansen"])
def test_aalen_johansen(name, cause):
    (_, y, weight), in_r = design(name, causes=True), EXPECTED["aalen_johansen"][name]
    found = survival_table(y, TIMES, cause=cause, sample_weight=weight)
    same(found["estimate"], in_r["probability"][cause])
    same(found["standard_error"], in_r["se"][cause])


@pytest.mark.parametrize("name", EXPECTED["logrank"])
def test_logrank(name):
    rows, (by, _, strata) = table("cohort"), name.partition("_within_")
    result = logrank_test(design("plain")[1], rows[by], strata=rows["stratum"] if strata else None)
    in_r = EXPECTED["logrank"][name]
    same(result, [in_r["chisq"], len(in_r["observed"]) - 1, in_r["p"]])
