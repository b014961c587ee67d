"""A landmark's row holds what was known then, and nothing else."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

from skinterp import landmark_features, make_landmarks, make_target
from skinterp.exceptions import DataError, DataQualityWarning

NAMES = {"subject": "id", "time": "year"}
NAN = np.nan
VISITS = pd.DataFrame(
    [
        ("Ann", 0.0, 1.0, "I"),
        ("Ann", 0.5, 2.0, None),
        ("Ann", 1.0, NAN, "II"),
        ("Ann", 1.5, 5.0, " "),
        ("Bo", -0.5, NAN, None),
        ("Bo", 2.0, 7.0, "III"),
        ("Cy", 0.0, 3.0, "I"),
    ],
    columns=["id", "year", "bili", "stage"],
)
Y = make_target([4, 6, 1], [1, 1, 1], group=["Ann", "Bo", "Cy"])


def build(visits=VISITS, y=Y, **options):
    defaults = {"landmarks": [0, 1, 2], "window": 3, "history": True}
    return make_landmarks(visits, y, **NAMES, **defaults | options)


def assert_same(found, expected):
    assert_frame_equal(found[0], expected[0])
    assert found[1].tolist() == expected[1].tolist()


def test_rows_worked_by_hand():
    X, y = build()
    assert y["group"].tolist() == ["Ann", "Bo", "Cy", "Ann", "Bo", "Ann", "Bo"]
    assert y["group_rows"].tolist() == [3, 3, 1, 3, 3, 3, 3]
    assert y["time"].tolist() == [3, 3, 1, 3, 3, 2, 3]
    assert y["event"].tolist() == [0, 0, 1, 1, 0, 1, 0]
    expected = {
        "bili": [1, NAN, 3, 2, NAN, 5, 7],
        "stage": ["I", None, "I", "II", None, "II", "III"],
        "landmark": [0.0, 0, 0, 1, 1, 2, 2],
        "bili_change": [0, NAN, 0, 2, NAN, 3, 0],
        "bili_age": [0, NAN, 0, 0.5, NAN, 0.5, 0],
    }
    assert_frame_equal(X, pd.DataFrame(expected))
    X, y = build(window=None, history=False)
    assert list(X) == ["bili", "stage", "landmark"]
    assert y["time"].tolist() == [4, 6, 1, 3, 5, 2, 4]


def test_causes_are_kept_and_a_row_waits_for_entry():
    y = make_target(
        [4, 6, 1], [2, 1, 1], causes=[1, 2], censored_value=[], entry=[1, 0, 0.5], group=Y["group"]
    )
    found = build(y=y, window=4)[1]
    assert "entry" not in found.dtype.names
    assert found[["group", "time", "cause:1", "cause:2"]].tolist() == [
        ("Bo", 4, False, False),
        ("Ann", 3, False, True),
        ("Bo", 4, False, False),
        ("Ann", 2, False, True),
        ("Bo", 4, True, False),
    ]


def test_a_table_as_people_keep_it_gives_the_clean_result():
    typed = VISITS.assign(id=VISITS["id"].mask(VISITS.index == 1, " Ann "))
    second_form = pd.DataFrame({"id": ["Ann"], "year": 1.5, "bili": 5.0})
    split = pd.DataFrame({"id": "Cy", "year": 0.0, "bili": [3, NAN], "stage": [None, "I"]})
    after_the_end = pd.DataFrame({"id": ["Cy"], "year": 1.5, "bili": 90.0})
    empty = VISITS.reindex([-1])
    untidy = pd.concat([typed[:-1], second_form, split, after_the_end, empty])
    X, y = build(untidy.sample(frac=1, random_state=0), landmarks=[2, 0, 1, 1])
    assert_same((X, y), build())


def test_labels_match_whatever_their_type():
    numbered = VISITS.assign(id=VISITS["id"].map({"Ann": 10, "Bo": 9, "Cy": 2}))
    y = make_target(Y["time"], Y["event"], group=[10, 9, 2])
    for kind in (float, str, "category", "Int64"):
        assert_same(build(numbered.astype({"id": kind}), y), build(numbered, y))


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_other_libraries_get_their_own_frame_with_the_same_rows(library):
    module = pytest.importorskip(library)
    make = module.DataFrame if library == "polars" else module.table
    visits = make(VISITS.to_dict("list"))
    X, y = build(visits)
    assert type(X) is type(visits)
    assert_same((X.to_pandas(), y), build())
    now = landmark_features(visits, **NAMES, at=0, history=True)
    assert_frame_equal(now.to_pandas(), build()[0][:3])


def test_columns_keep_their_types():
    kinds = {"a": "category", "b": "Int64", "c": "boolean", "d": "float32", "e": "string"}
    visits = VISITS[["id", "year"]].assign(**dict.fromkeys(kinds, VISITS["bili"] % 2)).astype(kinds)
    X = build(visits)[0]
    assert X.dtypes[list(kinds)].equals(visits.dtypes[list(kinds)])
    assert [name for name in X if name.endswith("_change")] == ["b_change", "d_change"]
    assert X.isna()[list(kinds)].all(axis=1).tolist() == [0, 1, 0, 0, 1, 0, 0]


def test_timedeltas_are_days_and_rounding_moves_no_visit():
    days = VISITS.assign(year=pd.to_timedelta(VISITS["year"], "D"))
    spans = {"landmarks": pd.to_timedelta([0, 1, 2], "D"), "window": pd.Timedelta(days=3)}
    assert_same(build(days, **spans), build())
    tenths = make_target(Y["time"] * 0.1, Y["event"], group=Y["group"])
    X, y = build(
        VISITS.assign(year=VISITS["year"] * 0.1), tenths, landmarks=[0.1, 0.15], window=0.3
    )
    assert X["bili"][y["group"] == "Ann"].tolist() == [2, 5]
    assert y[y["group"] == "Ann"]["event"].all()


def test_a_patient_gets_no_row_before_a_first_visit():
    with pytest.warns(DataQualityWarning, match=r"2 subject.*\['Bo', 'Cy'\].*3 row"):
        y = build(VISITS.drop([4, 6]))[1]
    assert y["group"].tolist() == ["Ann", "Ann", "Ann", "Bo"]
    assert landmark_features(VISITS.drop(4), **NAMES, at=1).index.tolist() == ["Ann", "Cy"]
    with pytest.raises(DataError, match=r"no visit by the time.*\['Bo', 'Di'\]"):
        landmark_features(VISITS.drop(4), **NAMES, at={"Ann": 1, "Bo": 1, "Di": 1})


def test_each_patient_may_have_a_time_of_their_own():
    now = landmark_features(VISITS, **NAMES, at=pd.Series({"Bo": 2, "Ann": 1}), history=True)
    assert_frame_equal(now, build()[0].iloc[[6, 3]].set_axis(pd.Index(["Bo", "Ann"], name="id")))


DATES = pd.Timestamp("2020") + pd.to_timedelta(VISITS["year"], "D")
TWICE = pd.concat([VISITS, VISITS[1:2].assign(bili=9.0)])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"visits": TWICE}, "'bili' has two different values.*subject 'Ann' at 0.5"),
        ({"visits": VISITS.assign(year=DATES)}, "'year' holds dates.*visit_date - start_date"),
        ({"visits": VISITS.assign(year=DATES.dt.date)}, "'year' holds dates"),
        ({"visits": VISITS.assign(year=DATES.astype(str))}, "'year' holds values such as '2020"),
        ({"visits": VISITS.assign(year=VISITS["bili"])}, r"2 visit.*position\(s\) \[2, 4\]"),
        ({"visits": VISITS.assign(landmark=1)}, r"\['landmark'\], which are made here"),
        ({"visits": VISITS.rename(columns={"id": "ID"})}, "must name two columns"),
        ({"visits": VISITS.to_numpy()}, "must be a frame"),
        ({"visits": VISITS[:0]}, "is empty"),
        ({"y": Y[:2]}, r"1 subject\(s\) of visits have no row in y, such as \['Cy'\]"),
        ({"y": np.tile(Y, 2)}, "one row per subject"),
        ({"y": make_target([4, 6, 1], [1, 1, 1])}, "group=patients"),
        ({"y": make_target([4, 6, 1], [1, 1, 1], subject=Y["group"])}, "rows of subjects"),
        ({"landmarks": DATES[:1]}, "landmarks holds dates"),
        ({"landmarks": [0, 365]}, r"landmark\(s\) \[365.0\], no subject is at risk"),
        ({"landmarks": []}, "landmarks is empty"),
        ({"window": 0}, "window must be one positive"),
        ({"history": ["bili"]}, "True or False"),
    ],
)
def test_what_is_ambiguous_is_refused_by_name(options, message):
    with pytest.raises(ValueError, match=message):
        build(**options)


def cohort(n_patients, n_visits):
    rng = np.random.default_rng(0)
    end, person = rng.uniform(1, 9, n_patients), np.arange(n_patients).repeat(n_visits)
    share = np.tile(np.arange(n_visits) / n_visits, n_patients)
    value = np.where(rng.random(len(person)) < 0.3, NAN, rng.normal(size=len(person)))
    visits = pd.DataFrame({"id": person, "year": share * end[person], "x": value})
    return visits, make_target(end, rng.random(n_patients) < 0.5, group=np.arange(n_patients))


@pytest.mark.parametrize("factor", [365.25, 12, 1 / 12, 1 / 365.25])
def test_visits_in_another_unit_are_refused(factor):
    visits, y = cohort(100, 5)
    with pytest.raises(DataError, match="different units"):
        build(visits.assign(year=visits["year"] * factor), y)


@pytest.mark.parametrize("field", ["time", "event"])
def test_the_outcome_among_the_visits_is_refused(field):
    visits, y = cohort(100, 5)
    visits["final"] = y[field][visits["id"]]
    with pytest.raises(DataError, match=r"'final' of visits.*as_is=\['final'\]"):
        build(visits, y)
    assert "final" in build(visits, y, as_is=["final"])[0]


def test_a_table_of_several_blocks_agrees_with_pandas():
    visits, y = cohort(30_000, 10)
    X, rows = build(visits.sample(frac=1, random_state=0), y, landmarks=[1, 4])
    asked = pd.DataFrame({"id": rows["group"], "year": X["landmark"]})
    known = visits.dropna().sort_values("year")
    steps = known.groupby("id").diff()
    known = known.assign(seen=known["year"], change=(steps["x"] / steps["year"]).fillna(0))
    expected = pd.merge_asof(asked, known, on="year", by="id")
    assert_allclose(X["x"], expected["x"])
    assert_allclose(X["x_change"], expected["change"])
    assert_allclose(X["x_age"], expected["year"] - expected["seen"])


VALUES = st.tuples(st.just(NAN) | st.floats(-9, 9), st.sampled_from([None, "a", "b"]))


def visits_in(first, last):
    return st.dictionaries(st.tuples(st.integers(0, 3), st.integers(first, last)), VALUES)


def as_frame(visits):
    return pd.DataFrame(
        [(who, when / 2, *values) for (who, when), values in visits.items()],
        columns=["id", "year", "x", "grade"],
    )


@given(visits_in(-2, 4), visits_in(5, 12), visits_in(5, 12), st.booleans())
def test_later_visits_change_nothing_and_prediction_gets_the_same_row(past, one, other, history):
    past = {(who, 0): (NAN, None) for who in range(4)} | past
    y = make_target([7, 8, 9, 6.5], [1, 0, 1, 1], group=range(4))
    expected = landmark_features(as_frame(past), **NAMES, at=2, history=history)
    for later in (one, other):
        visits = as_frame(later | past)
        X, rows = build(visits, y, landmarks=[0, 2, 4], history=history)
        trained = X.set_axis(pd.Index(rows["group"], name="id")).query("landmark == 2")
        assert_frame_equal(trained, expected, check_exact=True)
        assert_frame_equal(landmark_features(visits, **NAMES, at=2, history=history), expected)
