import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy.special import expit, logit

from skinterp import make_target, validate
from skinterp.exceptions import DataError
from skinterp.plot import SubgroupDisplay
from tests.plot.test_displays import rendered_text

NAMES = ["$a_b$", "<b>B</b>", "C", "short", "tiny"]
PLACE = np.repeat(NAMES, [200, 200, 200, 60, 4])


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    rate = np.exp(rng.normal(size=len(PLACE)))
    time = rng.exponential(1 / rate / np.where(PLACE == "C", 2.5, 1))
    followed = rng.uniform(0, np.where(PLACE == "short", 0.4, 3))
    y = make_target(np.minimum(time, followed), time <= followed)
    return pd.Series(-np.expm1(-0.5 * rate)), y


@pytest.fixture(scope="module")
def result(data):
    return validate(data[0], None, data[1], horizon=0.5)


@pytest.fixture(scope="module")
def table(result):
    return result.by(PLACE)


def test_a_subgroup_is_validated_as_a_cohort_of_its_own(data, table):
    risks, y = (part[PLACE == "C"] for part in data)
    alone = validate(risks, None, y, horizon=0.5).at_horizon.loc["Model"]
    assert_frame_equal(table.loc["C", "Model"][alone.columns], alone)
    row = table.loc["C", "Model", "auc"]
    assert (row["rows"], row["events"], row["reason"]) == (200, y["event"].sum(), "")
    assert row["events_by_horizon"] == y["event"][y["time"] <= 0.5].sum()
    assert table.index.unique("subgroup").tolist() == [*NAMES, "pooled"]


@pytest.mark.parametrize(
    ("metric", "link", "back", "slope"),
    [
        ("observed_over_expected", np.log, np.exp, lambda v: 1 / v),
        ("auc", logit, expit, lambda v: 1 / (v * (1 - v))),
        ("brier", np.positive, np.positive, np.ones_like),
    ],
)
def test_the_pooled_row_is_der_simonian_and_lairds(table, metric, link, back, slope):
    rows = table.xs(("Model", metric), level=["model", "metric"])
    value, error = rows.loc[NAMES[:3], ["estimate", "standard_error"]].to_numpy().T
    effect, w = link(value), 1 / (error * slope(value)) ** 2
    q = w @ (effect - np.average(effect, weights=w)) ** 2
    w = 1 / (1 / w + max(0, (q - 2) / (w.sum() - w @ w / w.sum())))
    assert rows.loc["pooled", "estimate"] == pytest.approx(back(np.average(effect, weights=w)))
    assert rows.loc["pooled", ["rows", "reason"]].tolist() == [664, "from 3 of 5 subgroups"]


def test_every_blank_has_a_reason(table):
    assert table.loc[["short", "tiny"], "estimate"].isna().all()
    assert "too few events by the horizon" in table.loc[("tiny", "Model", "auc"), "reason"]
    assert "too few followed to the horizon" in table.loc[("short", "Model", "auc"), "reason"]
    assert (table.loc[table["estimate"].isna(), "reason"] != "").all()


def test_a_subgroup_that_is_one_group_has_intervals_from_its_rows(data, table):
    grouped = validate(data[0], None, data[1], horizon=0.5, groups=PLACE)
    assert_frame_equal(grouped.by(PLACE), table)


def test_categories_keep_their_order_and_numbers_their_type(result):
    half = np.arange(len(PLACE)) % 2
    ordered = pd.Categorical.from_codes(half, ["young", "old"])
    assert result.by(ordered).index.unique(0).tolist() == ["young", "old", "pooled"]
    assert result.by(half).loc[1, "rows"].unique().tolist() == [332]


@pytest.mark.parametrize("order", [None, ["south", " NORTH", "north"]])
def test_a_slip_of_typing_makes_no_subgroup(result, order):
    clean = np.where(PLACE == "C", "north", "south")
    typed = pd.Series([*clean[:400], " NORTH", *clean[401:]])
    table = result.by(typed if order is None else pd.Categorical(typed, order))
    assert table.index.unique(0)[0] == ("north" if order is None else "south")
    assert_frame_equal(table.loc["north"], result.by(clean).loc["north"])


def test_doubtful_labels_are_named(result):
    for labels, message in [
        ("place", r"such as X\['place'\]"),
        (np.where(PLACE == "tiny", " ", PLACE), "4 missing"),
        (PLACE[:5], "labels has 5 values"),
        (pd.Series(PLACE).mask(PLACE == "tiny"), "4 missing"),
        (np.where(PLACE == "C", "pooled", "x"), "rename it"),
    ]:
        with pytest.raises(ValueError, match=message):
            result.by(labels)
    genotype = pd.Series(np.where(PLACE == "C", "Aa", "AA"))
    with pytest.raises(DataError, match="differ only in spelling"):
        result.by(genotype)
    assert len(result.by(genotype.astype("category")).index.unique("subgroup")) == 3
    with pytest.raises(DataError, match="different orders"):
        result.by(pd.Series(PLACE == "C")[::-1])


def test_the_display_draws_the_table_with_labels_and_reasons_as_typed(result, table):
    ax = Figure().subplots()
    display = SubgroupDisplay.from_comparison(result, PLACE, metric="observed_over_expected", ax=ax)
    rows = table.xs(("Model", "observed_over_expected"), level=["model", "metric"])
    assert_allclose(display.points_[0].get_offsets()[:3, 0], rows["estimate"][:3])
    ends = [segment[:, 0] for segment in display.intervals_[0].get_segments() if len(segment)]
    assert_allclose(ends, rows[["lower", "upper"]].dropna())
    assert {*NAMES, "pooled", rows.loc["tiny", "reason"]} <= set(rendered_text(ax.figure))
    assert ax.get_xscale() == "log"
    with pytest.raises(ValueError, match="model must be one of"):
        SubgroupDisplay(table, model="other")
    with pytest.raises(ValueError, match=r"Comparison\.by"):
        SubgroupDisplay(result.at_horizon)


@pytest.mark.parametrize("library", ["pyarrow", "polars"])
def test_labels_may_be_a_column_of_any_frame(result, table, library):
    module = pytest.importorskip(library)
    if library == "pyarrow":
        columns = [module.table({"place": PLACE})["place"]]
        columns.append(columns[0].dictionary_encode())
        blank = module.array([None, *PLACE[1:].tolist()]).dictionary_encode()
    else:
        columns = [module.Series(PLACE), module.Series(PLACE).cast(module.Categorical)]
        blank = module.Series([None, *PLACE[1:].tolist()])
    for labels in columns:
        assert_frame_equal(result.by(labels), table)
    with pytest.raises(DataError, match="1 missing"):
        result.by(blank)
