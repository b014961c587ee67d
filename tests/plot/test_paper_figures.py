import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose
from sksurv.datasets import load_gbsg2

from skinterp import CauseSpecific, FineGray, RidgeCox, make_target, tabular_pipeline
from skinterp.inference import (
    hazard_ratios,
    plot_cohort,
    plot_schoenfeld,
    residuals,
    survival_table,
)
from skinterp.plot import CohortDisplay, HazardRatioDisplay, SchoenfeldDisplay

X, Y = load_gbsg2()
MODEL = tabular_pipeline(RidgeCox(0), splines=["age"]).fit(X, Y)
TABLE = hazard_ratios(MODEL, X, Y)
LONG = "Neoadjuvant chemotherapy followed by radical mastectomy and radiation"
LABELS = np.array(["$20k to $50k", "_other", LONG, r"$\frac{$", "no events", "F"])


def axes(count=1):
    return Figure(figsize=(9, 7), layout="constrained").subplots(count)


def texts(artists):
    return [artist.get_text() for artist in artists]


def drawn(display):
    """Render a figure; return its words, having checked that none is cut off."""
    FigureCanvasAgg(display.figure_).draw()
    box = display.figure_.get_tightbbox().padded(-0.01)
    assert all(display.figure_.bbox_inches.contains(*corner) for corner in box.corners())
    return {" ".join(text.get_text().split()) for text in display.figure_.findobj(Text)}


def test_six_groups_with_awkward_labels_and_one_without_events():
    by = LABELS[np.arange(len(Y)) % 6]
    y = make_target(Y["time"], Y["cens"] & (by != "no events"))
    display = plot_cohort(y, by=by, ax=axes())
    assert drawn(display) >= set(LABELS)
    ax, ticks = display.ax_, display.ax_.get_xticks()
    for label, line, counts in zip(sorted(LABELS), display.lines_, display.counts_, strict=True):
        own = y[by == label]
        assert texts(counts) == [str(np.sum(own["time"] >= tick)) for tick in ticks]
        assert line.get_ydata()[-1] == survival_table(own)["estimate"].iloc[-1]
        middles = [count.get_window_extent().intervalx.mean() for count in counts]
        assert_allclose(middles, ax.transData.transform([(t, 0) for t in ticks])[:, 0], atol=1)
    assert len({str(line._unscaled_dash_pattern) for line in display.lines_}) == 6


def test_only_the_end_of_a_subjects_follow_up_is_a_censoring():
    y = make_target(
        [2, 5, 3, 4, 6],
        [0, 0, 1, 2, 1],
        causes=[1, 2],
        entry=[0, 2, 0, 0, 0],
        subject=[1, 1, 2, 3, 4],
    )
    display = plot_cohort(y, [0, 2, 5], cause=2, ax=axes())
    assert display.marks_[0].get_xydata().tolist() == [[5, pytest.approx(0.25)]]
    assert display.lines_[0].get_ydata()[0] == 0
    assert texts(display.counts_[0]) == ["4", "4", "2"]
    assert display.ax_.get_ylabel() == "Cumulative incidence of 2"


def test_the_age_scale_starts_near_the_first_entry():
    y = make_target([65, 72, 80], [0, 1, 0], entry=[61, 62, 70])
    display = plot_cohort(y, bands=False, marks=False, ax=axes())
    assert display.ax_.get_xticks().tolist() == [60, 65, 70, 75, 80]
    assert texts(display.counts_[0]) == ["0", "2", "1", "1", "1"]
    assert display.bands_ == display.marks_ == []


def test_the_forest_plot_prints_what_it_draws():
    table = TABLE.rename({"pnodes": LONG, "tsize": r"$\frac{$"})
    table.loc["menostat: Pre vs Post"] = np.nan
    display = HazardRatioDisplay(table).plot(axes(), limits=(0.6, 2))
    assert drawn(display) >= {LONG, r"$\frac{$", "Ratio (95% CI)"}
    assert display.ax_.get_xscale() == "log"
    assert_allclose(display.points_.get_offsets()[:, 0].filled(np.nan), table["hazard_ratio"])
    printed = dict(zip(TABLE.index, texts(display.ratios_), strict=True))
    assert (printed["age"], printed["menostat: Pre vs Post"]) == ("non-linear", "not estimable")
    assert printed["progrec"].startswith("0.997")
    assert texts(display.pvalues_)[0] == "<0.001"
    arrows = [line for line in display.ax_.lines if line.get_marker() == "<"]
    assert len(arrows) == (table["lower"] < 0.6).sum() > 0


@pytest.mark.parametrize(
    ("model", "label"),
    [
        (CauseSpecific(RidgeCox(0)), "Hazard ratio ($b$)"),
        (FineGray(RidgeCox(0), cause="$b$"), "Subdistribution hazard ratio ($b$)"),
    ],
)
def test_the_forest_plot_names_its_cause(model, label):
    rng = np.random.default_rng(0)
    X, status = rng.normal(size=(90, 2)), np.tile(["a", "$b$", "well"], 30)
    y = make_target(rng.exponential(size=90), status, causes=["a", "$b$"], censored_value="well")
    table = hazard_ratios(model.fit(X, y), X, y, cause="$b$")
    xlabel = HazardRatioDisplay(table).plot(ax=Figure().subplots()).ax_.xaxis.label
    assert (xlabel.get_text(), xlabel.get_parse_math()) == (label, False)


def test_a_penalised_fit_is_drawn_without_limits_or_p_values():
    with pytest.warns(UserWarning, match="penalty"):
        table = hazard_ratios(tabular_pipeline(RidgeCox(9), splines=["age"]).fit(X, Y), X, Y)
    display = HazardRatioDisplay(table).plot(axes())
    assert display.pvalues_ == []
    assert texts(display.ratios_)[0] == "no single ratio"
    assert "(" not in "".join(texts(display.ratios_))


def test_the_smooth_curve_finds_an_effect_that_stops():
    random = np.random.default_rng(0)
    dose = random.integers(2, size=4000) * 10.0
    early = random.exponential(np.exp(-0.07 * dose))
    time = np.where(early < 0.5, early, 0.5 + random.exponential(size=4000))
    rows, y = pd.DataFrame({"$dose$": dose}), make_target(np.minimum(time, 2), time < 2)
    display = plot_schoenfeld(tabular_pipeline(RidgeCox(0)).fit(rows, y), rows, y, ax=axes())
    curve = display.smooth.loc["$dose$"]
    assert_allclose(np.interp([0.1, 1.2], curve.index, curve["estimate"]), [0.07, 0], atol=0.02)
    assert "$dose$ P < 0.001" in drawn(display)


def test_scaled_residuals_average_to_the_effects():
    display = plot_schoenfeld(MODEL, X, Y, columns=["tgrade", "age"], ax=axes(3))
    assert_allclose(display.residuals.mean(), [*TABLE["coef"].filter(like="tgrade"), 1], 1e-5)
    turned = plot_schoenfeld(MODEL, X, Y, columns="tgrade", reference={"tgrade": "I"}, ax=axes(2))
    assert_allclose(turned.residuals["tgrade: II vs I"], -display.residuals["tgrade: I vs II"])
    widths = (display.smooth["upper"] - display.smooth["lower"]).loc["tgrade: I vs II"]
    assert 1 < widths.min() / (3.92 * TABLE.loc["tgrade: I vs II", "standard_error"]) < 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CohortDisplay(Y), "plot_cohort"),
        (lambda: CohortDisplay(survival_table(Y, by=X["age"])), "20 groups"),
        (
            lambda: CohortDisplay(survival_table(Y), at_risk=survival_table(Y, 0, by=X["horTh"])),
            "at_risk has",
        ),
        (lambda: plot_cohort(Y, range(99)), "ticks"),
        (lambda: HazardRatioDisplay(MODEL), "hazard_ratios"),
        (lambda: HazardRatioDisplay(TABLE).plot(limits=(0, 2)), "positive"),
        (lambda: SchoenfeldDisplay(residuals(MODEL, X, Y)), "kind='schoenfeld'"),
        (lambda: plot_schoenfeld(MODEL, X, Y, columns=["Age"]), "must be among"),
        (lambda: plot_schoenfeld(MODEL, X, Y, ax=axes()), "9 axes"),
    ],
)
def test_bad_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()
