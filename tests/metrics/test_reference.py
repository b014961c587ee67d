"""The scores against R's values."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from skinterp import make_target, metrics
from skinterp._checks import check_outcome
from skinterp.metrics._calibration import read_horizon_risk
from skinterp.metrics._confidence import estimate_of
from skinterp.metrics._evaluation import plan_evaluation
from skinterp.metrics._pairs import harrell
from skinterp.metrics._smooth import smooth_curve
from tests._reference import EXPECTED, design, table

META = EXPECTED["meta"]
COHORT = table("cohort")


def close(found, expected):
    assert_allclose(found, expected, rtol=0, atol=1e-7)


@pytest.mark.parametrize("name", EXPECTED["concordance"])
def test_concordance(name):
    rows, expected = (
        table("intervals" if "intervals" in name else "cohort"),
        EXPECTED["concordance"][name],
    )
    X, y, weight = design(name)
    outcome = check_outcome(y)
    if "stratum" in X:
        outcome = replace(outcome, stratum=X["stratum"].to_numpy() - 1)
    found = metrics.concordance_index(outcome.to_array(), rows["score"], sample_weight=weight)
    close(found, expected["estimate"])
    weight = np.ones(len(y)) if weight is None else weight
    score = harrell(outcome, weight, rows["score"].to_numpy(), influence=True)
    close(np.linalg.norm(estimate_of(score, rows["id"].to_numpy()).influence), expected["se"])


@pytest.mark.parametrize(("column", "time"), list(enumerate(META["score_times"])))
def test_scores_of_a_cause_with_their_errors_and_contrasts(column, time):
    y = design("plain", causes=True)[1]
    evaluation = plan_evaluation(check_outcome(y), None, time)
    risks = {name: COHORT[f"{name}_{time}"].to_numpy() for name in "ab"}
    risks["null"] = evaluation.null().horizon_risk
    found = {
        name: {key: estimate_of(score) for key, score in evaluation.assess_horizon(risk).items()}
        for name, risk in risks.items()
    }
    found["b_minus_a"] = {key: b.plus(found["a"][key], -1) for key, b in found["b"].items()}
    for name, scores in EXPECTED["score"].items():
        for key, expected in scores.items():
            close(found[name][key].value, expected["estimate"][column])
            if name != "null":
                close(found[name][key].standard_error(), expected["se_exact"][column])
    close(metrics.brier_score(y, 1 - risks["a"], time), found["a"]["brier"].value)
    close(metrics.cumulative_dynamic_auc(y, risks["a"], time)[1], found["a"]["auc"].value)


@pytest.mark.parametrize(("column", "time"), list(enumerate(META["score_times"])))
def test_wolbers(column, time):
    risk, late = COHORT[f"a_{time}"], COHORT["time"] > time
    cut = make_target(COHORT["time"], COHORT["cause"] * ~late, causes=[1, 2], censored_value=0)
    close(metrics.concordance_index(cut, risk), EXPECTED["wolbers"]["unweighted"][column])
    # R weighs a pair with a later row by 1 / (G(T-) G(T)), and we by 1 / G(T-) ** 2.
    y = design("plain", causes=True)[1]
    found = metrics.concordance_index_ipcw(y, risk, tau=time + 0.5)
    assert 0 < abs(found - EXPECTED["wolbers"]["ipcw"][column]) < 1e-3
    at_horizon = plan_evaluation(check_outcome(y), None, time).assess_horizon(risk.to_numpy())
    close(at_horizon["concordance_ipcw"].value, found)


@pytest.mark.parametrize("kind", ["single", "competing"])
def test_external_validation(kind):
    rows, expected, time = table("external"), EXPECTED["external"][kind], META["horizon"]
    y, risk = make_target(rows["time"], rows["event"]), rows["risk_any"].to_numpy()
    if kind == "competing":
        y = make_target(rows["time"], rows["cause"], causes=[1, 2], censored_value=0)
        risk = rows["risk_cause1"].to_numpy()
    found = plan_evaluation(check_outcome(y), None, time).assess_horizon(risk)
    hazard = expected["hazard"]["efron"]
    close(found["observed_over_expected"].value, expected["ratio"])
    close(found["calibration_slope"].value, expected["logistic"]["slope"])
    close(found["hazard_slope"].value, hazard["slope"])
    for name in ("ici", "e50", "e90"):
        close(found[name].value, hazard[name])
    curve = metrics.calibration_curve(y, 1 - risk, time, n_bins=1)
    close(curve.observed, expected["observed"])
    close(curve[2:], [expected["ratio"], expected["logistic"]["slope"]])
    benefit = metrics.net_benefit(y, 1 - risk, time, thresholds=META["thresholds"])
    close(benefit.T, [expected["net_benefit"], expected["treat_all"]])
    smooth = smooth_curve(*read_horizon_risk(y, 1 - risk, time, None), time, 5000)
    close(np.interp(risk[:6], *smooth), hazard["smooth"])
