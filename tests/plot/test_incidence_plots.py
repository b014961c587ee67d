import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from skinterp import SurvivalCurves
from skinterp.plot import SurvivalCurveDisplay

INCIDENCE = {"$relapse$": [[0.1, 0.4], [0.0, 0.1]], "_death": [[0.1, 0.2], [0.5, 0.5]]}
CURVES = SurvivalCurves.from_incidence([2, 4], INCIDENCE, method="linear")


def ends(display):
    return [line.get_ydata()[-1] for line in display.lines_]


def test_each_subject_gets_a_line_for_the_cause_asked():
    display = CURVES.plot(Figure().subplots(), labels=["a", "b"])
    assert isinstance(display, SurvivalCurveDisplay)
    assert_allclose(ends(display), [0.4, 0.1])
    assert display.ax_.get_ylabel() == "Cumulative incidence of $relapse$"
    assert not display.ax_.yaxis.label.get_parse_math()
    assert_allclose(
        ends(display.plot(Figure().subplots(), cause="_death", max_time=3)), [0.15, 0.5]
    )


def test_causes_are_stacked_for_one_subject_or_for_the_mean():
    one = SurvivalCurveDisplay.from_predictions(CURVES[0], ax=Figure().subplots())
    assert_allclose(ends(one), [0.4, 0.6])
    assert [text.get_text() for text in one.ax_.get_legend().get_texts()] == list(INCIDENCE)[::-1]
    mean = CURVES.plot(Figure().subplots(), stacked=True)
    assert_allclose(ends(mean), [0.25, 0.6])
    assert len(mean.areas_) == 2
    with pytest.raises(ValueError, match="neither cause="):
        CURVES.plot(Figure().subplots(), stacked=True, cause="_death")


def test_the_steps_of_a_clock_are_drawn_upright():
    clock = SurvivalCurves([1.234, 4], [0.5, 0.25])
    curves = SurvivalCurves([4], [0.25], method="kaplan_meier", clock=clock)
    times, values = curves.plot(Figure().subplots()).lines_[0].get_data()
    assert np.diff(times)[np.diff(values) < 0].max() < 1e-6


def test_the_mean_of_many_rows_with_many_anchors_is_read_at_few_times():
    anchors, share = np.arange(1, 601), np.linspace(0, 1, 501)[:, None]
    rise = np.sqrt(anchors / 600)
    curves = SurvivalCurves.from_incidence(anchors, {"a": share * rise / 2, "b": share * rise / 4})
    lower, upper = curves.plot(Figure().subplots(), stacked=True).lines_
    times = lower.get_xdata()
    assert (times[0], times[-1]) == (0, 600)
    assert len(times) <= 80
    assert_allclose(lower.get_ydata(), curves.incidence(times, "a").mean(axis=0), atol=1e-12)
    assert_allclose(upper.get_ydata(), 1 - curves(times).mean(axis=0), atol=1e-12)
