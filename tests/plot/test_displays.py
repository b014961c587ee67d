import xml.etree.ElementTree as ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline

from skinterp import (
    CauseSpecific,
    FineGray,
    InterpolatedSurvival,
    KaplanMeier,
    RidgeCox,
    SurvivalCurves,
    make_target,
    metrics,
    plot,
    validate,
)
from skinterp.curves._sources import Average, Dense
from skinterp.plot._canvas import as_svg
from tests import _reference as reference

NAMES = ["$a_b$", "_hidden", r"$\broken{$ <b>x</b>"]
CURVES = SurvivalCurves([2, 4], [[0.8, 0.2], [0.9, 0.7], [1, 0.5]])


@pytest.fixture
def ax():
    return Figure().subplots()


@pytest.fixture
def model(cohort):
    return RidgeCox(1).fit(*cohort)


def rendered_text(figure):
    return [text for text in ElementTree.fromstring(as_svg(figure)).itertext() if text.strip()]


@pytest.mark.parametrize("method", ["step_fwd", "step_bwd", "linear", "pwe", "spline"])
def test_lines_trace_the_curves_and_markers_their_anchors(ax, method):
    curves = CURVES.with_method(method, extrapolation="hold")
    display = curves.plot(ax, max_time=5)
    times = np.array([0, 1.234, 1.9999, 2, 2.0001, 3.3, 4, 5])
    for line, markers, curve in zip(display.lines_, display.anchors_, curves, strict=True):
        assert_allclose(np.interp(times, *line.get_data()), curve(times), atol=1e-4)
        assert_allclose(markers.get_offsets(), np.column_stack([curve.x, curve.y]))


def test_dense_anchors_are_marked_only_on_request(ax):
    curves = SurvivalCurves(np.arange(1, 101), [np.linspace(1, 0, 100)])
    assert curves.plot(ax).anchors_ == []
    assert len(curves.plot(ax, anchors=True).anchors_) == 1


def test_the_band_is_one_spread_wide_on_either_side(ax):
    members = Average([Dense(np.array([[0.4]])), Dense(np.array([[0.6]]))])
    curves = SurvivalCurves._from_source(np.array([2.0]), members, method="linear")
    corners = curves.plot(ax, spread=True).bands_[0].get_paths()[0].vertices
    assert_allclose(np.unique(corners[corners[:, 0] == 2, 1]), [0.4, 0.6])
    with pytest.raises(ValueError, match="ensemble"):
        CURVES.plot(ax, spread=True)


def test_labels_appear_as_typed_and_in_order(ax):
    CURVES.plot(ax, labels=NAMES)
    group = CURVES.plot(ax, label="all three", lw=3)
    assert rendered_text(ax.figure)[-4:] == [*NAMES, "all three"]
    assert len({line.get_color() for line in group.lines_}) == 1
    with pytest.raises(ValueError, match="labels has 2 entries"):
        CURVES.plot(ax, labels=NAMES[:2])


def test_one_subject_and_a_new_figure(model, cohort):
    single = plot.SurvivalCurveDisplay.from_predictions(CURVES[1])
    batch = plot.SurvivalCurveDisplay.from_estimator(model, cohort[0][:2])
    assert (len(single.lines_), len(batch.lines_)) == (1, 2)
    assert single.figure_ is not batch.figure_
    pyplot.close("all")


def test_scores_over_time(ax, model, cohort):
    curves = model.predict_survival_function(cohort[0])
    brier = plot.TimeDependentScoreDisplay.from_estimator(model, *cohort, [30, 5], ax=ax)
    assert_allclose(brier.line_.get_ydata(), metrics.brier_score(cohort[1], curves, [5, 30]))
    auc = plot.TimeDependentScoreDisplay.from_predictions(cohort[1], curves, metric="auc", ax=ax)
    assert_allclose(auc.scores, metrics.cumulative_dynamic_auc(cohort[1], curves, auc.times)[0])
    assert len(auc.times) == 100
    assert "RidgeCox" in rendered_text(ax.figure)


def test_calibration_draws_the_metric_with_one_diagonal(ax, model, cohort):
    for name in NAMES:
        display = plot.CalibrationDisplay.from_estimator(
            model, *cohort, 20, n_bins=4, name=name, ax=ax
        )
    curves = model.predict_survival_function(cohort[0])
    assert_allclose(
        display.line_.get_data(), metrics.calibration_curve(cohort[1], curves, 20, n_bins=4)[:2]
    )
    assert len(ax.lines) == 4
    assert rendered_text(ax.figure)[-3:] == NAMES


def test_calibration_bars_are_those_of_lifelines(ax, cohort):
    y = cohort[1]
    fitter = pytest.importorskip("lifelines").KaplanMeierFitter().fit(y["time"], y["event"])
    display = plot.CalibrationDisplay.from_predictions(y, np.full(len(y), 0.5), 20, ax=ax)
    assert_allclose(display.interval[0], 1 - fitter.confidence_interval_.loc[:20].iloc[-1, ::-1])


def test_calibration_bars_have_width_where_none_or_all_had_the_event(ax):
    y = make_target([1, 2, 9, 9], [1, 1, 0, 0])
    display = plot.CalibrationDisplay.from_predictions(y, [0.1, 0.1, 0.9, 0.9], 5, ax=ax)
    assert_allclose(display.interval, [[0, 1 - 0.025**0.5], [0.025**0.5, 1]])


def test_the_smooth_curve_finds_the_true_risk_above_the_spread_of_the_risks(ax):
    rng = np.random.default_rng(0)
    log_rate = rng.normal(size=40_000)
    time = rng.exponential(np.exp(-log_rate / 2))
    y, survival = make_target(time.clip(max=2), time <= 2), np.exp(-np.exp(log_rate))
    display = plot.CalibrationDisplay.from_predictions(y, survival, 1, ax=ax)
    predicted, observed = display.smooth_.get_segments()[0].T
    assert_allclose(observed, -np.expm1(-np.sqrt(-np.log1p(-predicted))), atol=0.03)
    counts, edges = display.spread
    assert_allclose(counts, np.histogram(1 - survival, edges)[0])
    ax.figure.draw_without_rendering()
    assert display.spread_.get_window_extent().y1 < ax.transData.transform((0, 0))[1]
    assert ax.get_yticks().min() == 0
    bare = display.plot(Figure().subplots(), smooth=False, spread=False)
    assert (bare.smooth_, bare.spread_, bare.line_.get_linestyle()) == (None, None, "-")


@pytest.mark.parametrize("design", ["plain", "entry"])
@pytest.mark.filterwarnings("ignore:These are training rows")
def test_displays_follow_the_cause_and_the_time_since_entry(ax, design):
    X, y, _ = reference.design(design, causes=True)
    models = {key: CauseSpecific(RidgeCox(alpha)).fit(X, y) for key, alpha in (("a", 1), ("b", 99))}
    result, options = validate(models, X, y, times=[2, 4], cause=2), {"cause": 2, "ax": ax}
    scores = plot.TimeDependentScoreDisplay.from_estimator(models["a"], X, y, [2, 4], **options)
    assert_allclose(scores.scores, result.brier["a"])
    contrast = plot.ContrastDisplay.from_estimator(models, X, y, [2, 4], **options)
    assert_allclose(contrast.contrasts["difference"], -result.scores["ibs"].diff()["b"])
    decision = plot.DecisionCurveDisplay.from_estimator(
        models["a"], X, y, 4, thresholds=0, **options
    )
    assert_allclose(decision.benefit, result.study["risk_by_horizon"])
    groups = plot.CalibrationDisplay.from_estimator(models["a"], X, y, 4, n_bins=1, **options)
    assert_allclose(groups.observed / groups.predicted, result.scores.iloc[0, -1])
    assert ax.get_xlabel() == "Predicted risk of 2 by time 4" + " since entry" * (design == "entry")


@pytest.mark.filterwarnings("ignore:These are training rows")
def test_displays_take_the_cause_that_fine_gray_knows(ax):
    X, y, _ = reference.design("plain", causes=True)
    models = {"a": FineGray(RidgeCox(1), cause=2), "b": CauseSpecific(RidgeCox(99))}
    result = validate({key: model.fit(X, y) for key, model in models.items()}, X, y, times=[2, 9])
    contrast = plot.ContrastDisplay.from_estimator(models, X, y, [2, 9], ax=ax)
    assert_allclose(contrast.contrasts["difference"], -result.scores["ibs"].diff()["b"])
    contrast = plot.ContrastDisplay.from_comparison(result, metric="brier", at_horizon=True, ax=ax)
    assert_allclose(contrast.contrasts["difference"][0], -result.brier.loc[9].diff()["b"])
    plot.CalibrationDisplay.from_estimator(models["a"], X, y, 9, ax=ax)
    assert ax.get_xlabel() == "Predicted risk of 2 by time 9"


def test_splitting_a_subjects_row_does_not_narrow_a_contrast(ax, cohort):
    X, y = cohort
    models = {"a": RidgeCox(1).fit(X, y), "b": RidgeCox(1).fit(X[:15], y[:15])}
    half, rows = y["time"] / 2, np.tile(np.arange(len(y)), 2)
    stop, event = np.append(half, y["time"]), np.append(half < 0, y["event"])
    split = make_target(stop, event, entry=np.append(0 * half, half), subject=rows)
    whole, parts = (
        plot.ContrastDisplay.from_estimator(models, *data, metric="concordance", ax=ax).contrasts
        for data in (cohort, (X[rows], split))
    )
    pd.testing.assert_frame_equal(parts, whole)
    with pytest.raises(ValueError, match="Keep one row per subject"):
        plot.ContrastDisplay.from_estimator(models, X[rows], split, ax=ax)


def test_decision_curves_share_their_reference_lines(ax, model, cohort):
    for name in NAMES:
        display = plot.DecisionCurveDisplay.from_estimator(model, *cohort, 20, name=name, ax=ax)
    expected = metrics.net_benefit(cohort[1], model.predict_survival_function(cohort[0]), 20)
    assert_allclose(display.line_.get_data(), [expected.index, expected["model"]])
    assert rendered_text(ax.figure)[-5:] == ["Treat all", "Treat none", *NAMES]


def test_a_search_is_named_after_the_model_that_it_chose(ax, cohort):
    search = GridSearchCV(Pipeline([("model", KaplanMeier())]), {"model": [RidgeCox(1)]}, cv=2)
    plot.DecisionCurveDisplay.from_estimator(search.fit(*cohort), *cohort, 20, ax=ax)
    assert rendered_text(ax.figure)[-1] == "RidgeCox"


def test_contrasts_on_a_test_set(ax, model, cohort):
    X, y = cohort
    models = dict(zip(NAMES, [KaplanMeier().fit(X, y), model, RidgeCox(99).fit(X, y)], strict=True))
    curves = {name: fitted.predict_survival_function(X) for name, fitted in models.items()}
    scores = np.array(
        [metrics.integrated_brier_score(y, batch, [5, 30]) for batch in curves.values()]
    )
    for display in (
        plot.ContrastDisplay.from_predictions(y, curves, [5, 30], reference=NAMES[0], ax=ax),
        plot.ContrastDisplay.from_estimator(models, X, y, [5, 30], reference=NAMES[0], ax=ax),
    ):
        assert_allclose(display.points_.get_offsets()[:, 0], scores[1:] - scores[0])
        ends = [segment[:, 0] for segment in display.intervals_.get_segments()]
        assert_allclose(ends, display.contrasts[["lower", "upper"]])
        assert np.all(np.diff(ends) > 0)
    assert {*NAMES[1:], f"Against {NAMES[0]}"} <= set(rendered_text(ax.figure))
    with pytest.raises(ValueError, match="reference must be one of"):
        plot.ContrastDisplay.from_predictions(y, curves, reference="other", ax=ax)
    with pytest.raises(ValueError, match="two or more models"):
        plot.ContrastDisplay.from_estimator(model, X, y, ax=ax)


def test_the_grid_shows_the_best_candidate_of_each_cell(ax, cohort):
    grid = {
        "m__method": ["step_fwd", "linear"],
        "m__n_anchors": [None, 10, 3],
        "m__estimator__alpha": [1, 1e3],
    }
    search = GridSearchCV(Pipeline([("m", InterpolatedSurvival(RidgeCox()))]), grid, cv=2).fit(
        *cohort
    )
    scores = plot.InterpolationGridDisplay.from_estimator(search, ax=ax).scores
    assert (scores.index.tolist(), scores.columns.tolist()) == (
        grid["m__method"],
        [3, 10, "default"],
    )
    results = pd.DataFrame(search.cv_results_)
    cell = results[(results["param_m__method"] == "linear") & (results["param_m__n_anchors"] == 3)]
    assert scores.loc["linear", 3] == cell["mean_test_score"].max()
    (boxed,) = (text.get_text() for text in ax.texts if text.get_bbox_patch())
    assert boxed == f"{search.best_score_:.4f}"


def test_the_grid_with_gaps_rounds_and_several_scorers(ax):
    pairs = [("linear", 5), ("pwe", 5), ("pwe", 9), ("pwe", 9)]
    results = {
        "params": [{"method": method, "n_anchors": n} for method, n in pairs],
        "iter": [0, 0, 0, 1],
        "mean_test_a": [1, np.nan, 3, 4],
        "mean_test_b": [0, 0, 0, 0],
    }
    display = plot.InterpolationGridDisplay.from_cv_results(results, metric="a", ax=ax)
    assert_allclose(display.scores, [[1, np.nan], [np.nan, 3]])
    with pytest.raises(ValueError, match=r"metric must be one of \['a', 'b'\]"):
        plot.InterpolationGridDisplay.from_cv_results(results, ax=ax)
    with pytest.raises(ValueError, match="did not vary method"):
        plot.InterpolationGridDisplay.from_cv_results(
            results | {"params": [{"alpha": 1}]}, metric="a"
        )


def test_importing_the_displays_does_not_load_matplotlib(run_python):
    assert run_python("import sys, skinterp.plot; print('matplotlib' in sys.modules)") == "False\n"
