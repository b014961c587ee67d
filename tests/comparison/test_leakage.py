import re

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sksurv import datasets

from skinterp import RidgeCox, compare, make_target, tabular_pipeline, validate
from skinterp._checks import check_outcome, refuse_leaks
from skinterp.exceptions import DataError


def refusal(X, y):
    try:
        refuse_leaks(X, check_outcome(y), ())
    except DataError as error:
        return str(error)
    return ""


def leaks(X, y):
    return re.findall(r"^Column '(.*?)' of X", refusal(X, y), flags=re.MULTILINE)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_compare_and_validate_refuse_a_leak_unless_it_is_listed(cohort, n_jobs):
    X, y = cohort
    table, models = pd.DataFrame({"marker": X[:, 0], "days": y["time"]}), {"cox": RidgeCox(1e4)}
    options = {"cv": 2, "baselines": False, "verbose": False, "n_jobs": n_jobs}
    with pytest.raises(
        DataError, match=r"Column 'days' of X orders the subjects.*as_is=\['days'\]"
    ):
        compare(models, table, y, **options)
    with parallel_config("threading"):
        assert compare(models, table, y, as_is=["days"], **options).scores["auc"].item() > 0.8
        listed = {"own": tabular_pipeline(RidgeCox(1e4), as_is=["days"])}
        assert not compare(models | listed, table, y, **options).failures
    model = RidgeCox(1).fit(table.assign(days=X[:, 1])[:20], y[:20])
    with pytest.raises(DataError, match="Column 'days'"):
        validate(model, table[20:], y[20:], times=[5])
    with pytest.raises(ValueError, match=r"as_is lists \['day'\]"):
        compare(models, table, y, as_is=["day"], **options)


def test_the_cause_of_death_is_the_only_leak_in_flchain():
    assert leaks(*datasets.load_flchain()) == ["chapter"]


@pytest.mark.parametrize(
    "name", ["gbsg2", "whas500", "veterans_lung_cancer", "aids", "breast_cancer"]
)
def test_honest_cohorts_are_quiet(name):
    assert leaks(*getattr(datasets, f"load_{name}")()) == []


def test_copies_of_the_outcome_in_disguise(gbsg2):
    X, y = gbsg2
    time, event, rng = y["time"], y["cens"], np.random.default_rng(0)
    disguises = {
        "log time": -np.log(time),
        "whole years": time // 365,
        "noisy time": time + rng.normal(0, 30, len(y)),
        "time as text": time.astype(str),
        "duration": pd.to_timedelta(time, unit="D"),
        "age at death": np.where(event, X["age"], np.nan),
        "status": np.where(event, "Dead", "Alive"),
        "status code": np.where(event, 1, rng.choice([0, 2], len(y))),
        "nearly status": event ^ (np.arange(len(y)) % 80 == 0),
        "nullable": pd.array(np.where(event, 1, None), dtype="Int64"),
        "autopsy": np.where(event & (rng.random(len(y)) < 0.3), "done", None),
    }
    for name, column in disguises.items():
        assert leaks(X.assign(**{name: column}), y) == [name]


def test_identifiers_entry_dates_and_empty_columns_are_no_leaks():
    rng = np.random.default_rng(0)
    entry, time = rng.uniform(0, 5, 400), rng.exponential(40, 400)
    y = make_target(np.minimum(time, 6 - entry), time < 6 - entry)
    table = pd.DataFrame(
        {"id": [f"P{i}" for i in range(400)], "entry": entry, "empty": np.nan, "same": 1}
    )
    assert leaks(table.assign(family=np.arange(400) // 2, notes=[[1, 2]] * 400), y) == []


@pytest.mark.parametrize("n", [4, 12, 30])
def test_many_columns_of_noise_in_a_small_cohort_are_quiet(n):
    rng = np.random.default_rng(n)
    y = make_target(rng.integers(1, 4, n), np.arange(n) > 1)
    assert leaks(rng.normal(size=(n, 200)).round(), y) == []


def test_arrays_and_polars_frames(cohort):
    X, y = cohort
    assert leaks(np.column_stack([X, y["event"]]), y) == ["x3"]
    frame = pytest.importorskip("polars").DataFrame({"a": X[:, 0], "t": y["time"]})
    assert leaks(frame, y) == ["t"]


def test_patients_with_several_rows_make_no_leak_but_many_causes_of_death_do(cohort):
    X, y = cohort
    rows = np.repeat(np.arange(len(y)), 4)
    cause = np.where(y["event"], [f"C{i % 30}" for i in range(len(y))], "alive")
    table = pd.DataFrame({"marker": X[:, 0], "patient": map(str, range(len(y))), "cause": cause})
    assert leaks(table.iloc[rows], y[rows]) == ["cause"]


@pytest.mark.parametrize("living", ["[Not Available]", "N/A", "", " - ", "Alive", "000", 0])
def test_a_cause_of_death_that_is_known_for_some_of_the_dead(gbsg2, living):
    X, y = gbsg2
    rng = np.random.default_rng(0)
    known = y["cens"] & (rng.random(len(y)) < 0.6)
    known[np.flatnonzero(~y["cens"])[0]] = True  # died after the study had closed
    causes = rng.choice([50, 34, 21] if living == 0 else ["C50", "C34", "I21"], len(y))
    assert leaks(X.assign(cause=np.where(known, causes, living)), y) == ["cause"]


def test_a_stage_that_nobody_survives_is_no_leak(gbsg2):
    X, y = gbsg2
    spread = y["cens"] & (np.arange(len(y)) % 3 == 0)
    assert leaks(X.assign(spread=np.where(spread, "M1", "M0")), y) == []


@pytest.mark.parametrize("unit", ["serial", "years", "mixed", "gaps", "yyyymmdd"])
def test_a_start_and_an_end_give_the_time_away(gbsg2, unit):
    X, y = gbsg2
    start = np.random.default_rng(0).integers(30_000, 45_000, len(y))
    end = start + y["time"]
    start, end = {
        "serial": (start, end),
        "years": ((start / 365).round(1), (end / 365).round(1)),
        "mixed": (1900 + start / 365.25, end * 86_400),
        "gaps": (start, np.where(np.arange(len(y)) % 5 == 0, np.nan, end)),
        "yyyymmdd": [
            pd.to_datetime(d, unit="D").strftime("%Y%m%d").astype(int) for d in (start, end)
        ],
    }[unit]
    assert leaks(X.assign(start=start), y) == []
    assert leaks(table := X.assign(start=start, end=end), y) == ["end"]
    assert "'end' of X and column 'start' together give" in refusal(table, y)


@pytest.mark.parametrize("n_noise", [0, 400])
def test_periods_that_add_up_to_the_time_and_doses_whose_ratio_it_is(gbsg2, n_noise):
    (X, y), rng = gbsg2, np.random.default_rng(0)
    X = X.join(pd.DataFrame(rng.normal(size=(686, n_noise))).add_prefix("gene"))
    parts = y["time"][:, None] * rng.dirichlet(np.ones(4), 686) + rng.normal(0, 10, (686, 4))
    parts[::50, 0] = np.nan
    periods = X.assign(**dict(zip("abcd", parts.T, strict=True)))
    assert set(re.findall("'([abcd])'", refusal(periods, y))) == set("abcd")
    assert leaks(periods.drop(columns=["a", "b"]), y) == []
    daily = np.exp(rng.normal(size=686))
    assert leaks(X.assign(daily=daily, total=daily * y["time"]), y) == ["total"]


def test_on_the_age_scale_the_age_at_entry_is_no_leak_but_that_at_exit_is():
    rng = np.random.default_rng(0)
    age, years = rng.uniform(30, 90, 400), rng.exponential(2, 400)
    y = make_target(age + years, rng.random(400) < 0.6, entry=age)
    assert leaks(pd.DataFrame({"age": age, "whole": age.round()}), y) == []
    assert leaks(pd.DataFrame({"exit": age + years, "years": years}), y) == ["exit", "years"]


def test_a_column_that_tells_one_cause():
    status = np.arange(300) % 3
    y = make_target(np.random.default_rng(0).random(300), status, causes=[1, 2])
    assert leaks(pd.DataFrame({"relapsed": status == 1}), y) == ["relapsed"]
