import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sksurv.datasets import load_gbsg2

from skinterp import make_target
from skinterp.exceptions import DataError, DataQualityWarning
from skinterp.inference import logrank_test, survival_table
from tests._reference import EXPECTED, TIMES, design, table

X, Y = load_gbsg2()


def test_incidences_worked_by_hand():
    y = make_target([1, 2, 2, 2, 3, 4, 5, 6], [1, 1, 2, 0, 2, 1, 0, 0], causes=[1, 2])
    assert_allclose(survival_table(y, [4, 2])["estimate"], [0.40625, 0.25])
    assert_allclose(survival_table(y, [4, 2], cause=2)["estimate"], [0.28125, 0.125])
    assert survival_table(y)["at_risk"].to_dict() == {1: 8, 2: 7, 3: 4, 4: 3, 5: 2, 6: 1}


def test_a_row_is_not_at_risk_as_it_enters():
    y = make_target([2, 4, 6, 3, 5], [1, 1, 0, 1, 0], entry=[0, 0, 0, 2, 2])
    found = survival_table(y, [2, 3, 4])
    assert_allclose(found[["at_risk", "estimate"]].T, [[3, 4, 3], [2 / 3, 1 / 2, 1 / 3]])


def test_a_lone_early_entrant_who_wipes_out_a_groups_curve_is_refused():
    y = make_target([1, 4, 5, 4, 5], [1, 1, 0, 1, 0], entry=[0, 2, 2, 0, 0])
    assert survival_table(y, 1)["estimate"].item() == pytest.approx(2 / 3)
    with pytest.raises(DataError, match=r"of 'a'.*risk set of 1 row.*conditional=1.0"):
        survival_table(y, by=list("aaabb"))
    assert survival_table(y, 0.5, by=list("aaabb"))["estimate"].tolist() == [1, 1]
    assert survival_table(y, 4, by=list("aaabb"), conditional=1)["estimate"].tolist() == [0.5, 0.5]
    with pytest.raises(DataError, match="Nobody is followed past"):
        survival_table(y, conditional=5)


def test_the_ends_of_follow_up():
    y = make_target([1, 2, 1, 2, 1, 2], [1, 1, 1, 0, 0, 0])
    found = survival_table(y, [0.5, 3], by=["dead"] * 2 + ["lost"] * 2 + ["well"] * 2)
    assert_allclose(found.xs(0.5, level="time"), [[2, 1, 0, 0.025**0.5, 1]] * 3)
    assert_allclose(found.loc[("dead", 3)], [0, 0, np.nan, np.nan, np.nan])
    assert found.xs(3, level="time").loc[["lost", "well"], "estimate"].isna().all()


def test_a_time_within_rounding_of_an_event_counts_it():
    y = make_target([0.1 + 0.2, 1], [1, 0])
    assert survival_table(y, 0.3)["estimate"].tolist() == [0.5]


def test_the_error_of_an_incidence_is_by_subject():
    rows = table("intervals")
    y = make_target(
        rows["stop"], rows["event"], causes=[1], entry=rows["start"], subject=rows["id"]
    )
    in_r = EXPECTED["kaplan_meier"]["intervals"]["se_robust"]
    assert_allclose(survival_table(y, TIMES)["standard_error"], in_r, rtol=1e-8)


def test_limits_of_an_incidence_are_symmetric_on_the_log_log_scale():
    found = survival_table(design("plain", causes=True)[1], TIMES, level=0.9)
    estimate = found["estimate"]
    margin = 1.6448536 * found["standard_error"] / estimate / -np.log(estimate)
    assert_allclose(found["lower"], estimate ** np.exp(margin), rtol=1e-6)
    assert_allclose(found["upper"], estimate ** np.exp(-margin), rtol=1e-6)


def test_groups_keep_their_declared_order_and_equal_their_own_tables():
    by = pd.Categorical(X["tgrade"], ["III", "unused", "I", "II"])
    found = survival_table(Y, [365, 1000], by=by)
    assert found.index.unique("group").tolist() == ["III", "I", "II"]
    assert_frame_equal(found.loc["I"], survival_table(Y[by == "I"], [365, 1000]))


def test_slips_of_typing_make_no_group():
    typed = X["horTh"].astype(object)
    typed.iloc[np.flatnonzero(typed == "yes")[:2]] = ["yes ", "YES"]
    assert logrank_test(Y, typed) == logrank_test(Y, X["horTh"])
    assert survival_table(Y, 365, by=typed).index.unique("group").tolist() == ["no", "yes"]
    with pytest.warns(DataQualityWarning, match="differ only in case"):
        assert logrank_test(Y, np.where(X["age"] > 50, "aa", "Aa")).df == 1


def literal_logrank(time, event, entry, first):
    excess = variance = 0
    for moment in np.unique(time[event]):
        at_risk, dying = (entry < moment) & (time >= moment), event & (time == moment)
        n, d, share = at_risk.sum(), dying.sum(), first[at_risk].mean()
        excess += first[dying].sum() - d * share
        variance += d * (n - d) / max(n - 1, 1) * share * (1 - share)
    return excess**2 / variance


@pytest.mark.parametrize(("name", "cause"), [("entry", 1), ("entry", 2), ("intervals", None)])
def test_logrank_with_entry_causes_and_changing_groups(name, cause):
    rows, y, _ = design(name, causes=True)
    event = y["event" if cause is None else f"cause:{cause}"]
    expected = literal_logrank(y["time"], event, y["entry"], rows["x4"].to_numpy())
    assert logrank_test(y, rows["x4"], cause=cause).statistic == pytest.approx(expected)


def test_a_group_that_is_never_at_risk_adds_no_degree():
    y = make_target([1, 2, 3, 4, 5, 0.5], [1, 1, 1, 1, 0, 0])
    assert logrank_test(y, list("ababac")) == pytest.approx(logrank_test(y[:5], list("ababa")))


@pytest.mark.parametrize("function", [survival_table, logrank_test])
@pytest.mark.parametrize(
    ("by", "message"),
    [
        ("horTh", r"such as X\['horTh'\]"),
        (X["horTh"][:5], "5 values"),
        (X["horTh"].where(X["age"] > 30), "7 missing"),
        (np.where(X["age"] > 30, "a", " "), "7 missing"),
        (np.arange(len(Y)), "pandas.cut"),
        (X[["horTh", "tgrade"]], "one-dimensional"),
    ],
)
def test_bad_groups(function, by, message):
    with pytest.raises(ValueError, match=message):
        function(Y, by=by)


def test_groups_in_the_place_of_times():
    with pytest.raises(ValueError, match="by="):
        survival_table(Y, 1 * (X["horTh"] == "yes"))


def test_pairs_of_labels_are_groups():
    pairs = pd.Series(zip(X["horTh"], X["menostat"], strict=True))
    assert survival_table(Y, 365, by=pairs).index[0] == ("no, Post", 365)


def test_groups_that_cannot_be_compared():
    with pytest.raises(ValueError, match="two or more"):
        logrank_test(Y, np.ones(len(Y)))
    with pytest.raises(ValueError, match="in one stratum"):
        logrank_test(Y, X["horTh"], strata=X["horTh"])
