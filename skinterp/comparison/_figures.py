"""The figures of a comparison."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from skinterp.plot import (
    CalibrationDisplay,
    ContrastDisplay,
    DecisionCurveDisplay,
    TimeDependentScoreDisplay,
)
from skinterp.plot._canvas import literal_legend, literal_title, model_styles, new_figure

if TYPE_CHECKING:
    from skinterp.comparison._result import Comparison

_WIDTH = 10.0
_PANELS_PER_ROW = 4
_LEGEND_CHARACTERS = 105
# Below about this many events per group, a calibration plot shows mostly noise.
_EVENTS_PER_GROUP = 10


def overview(result: "Comparison", contrasts: pd.DataFrame) -> Any:
    """Draw everything in one figure."""
    heights = [3.3, 3.3] + [_forest_height(contrasts)] * bool(len(contrasts))
    figure = new_figure((_WIDTH, sum(heights) + 0.5), managed=True)
    axes = figure.subplots(len(heights), 2, height_ratios=heights)
    _draw_scores(result, axes[0])
    for name in _informed(result):
        _draw_calibration(result, name, axes[1, 0], intervals=False)
    _draw_decisions(result, axes[1, 1])
    if len(contrasts):
        _draw_contrasts(result, contrasts, axes[2])
    _share_legend(result, figure, axes[0, 0])
    return figure


def scores_over_time(result: "Comparison") -> Any:
    """Draw the Brier score beside the AUC."""
    figure = new_figure((_WIDTH, 4), managed=False)
    _draw_scores(result, axes := figure.subplots(1, 2))
    _share_legend(result, figure, axes[0])
    return figure


def forest(result: "Comparison", contrasts: pd.DataFrame) -> Any:
    """Draw the differences in IBS beside those in AUC."""
    figure = new_figure((_WIDTH, _forest_height(contrasts)), managed=False)
    _draw_contrasts(result, contrasts, figure.subplots(1, 2))
    return figure


def calibration_panels(result: "Comparison") -> Any:
    """Draw a panel per model, so that their intervals do not hide each other."""
    names = _informed(result)
    n_rows = math.ceil(len(names) / _PANELS_PER_ROW)
    n_columns = math.ceil(len(names) / n_rows)
    figure = new_figure((_WIDTH, n_rows * min(_WIDTH / n_columns + 0.3, 3.6)), managed=False)
    axes = [figure.add_subplot(n_rows, n_columns, i + 1, box_aspect=1) for i in range(len(names))]
    for name, ax in zip(names, axes, strict=True):
        _draw_calibration(result, name, ax, intervals=True)
        literal_title(ax, name)
    limits = max((ax.get_xlim() for ax in axes), key=lambda ends: ends[1])
    for ax in axes:
        ax.set(xlim=limits, ylim=limits)
    return figure


def decision_curves(result: "Comparison") -> Any:
    """Draw the net benefit of every model."""
    figure = new_figure((_WIDTH, 4), managed=False)
    _draw_decisions(result, figure.subplots(), named=True)
    return figure


def drawn_contrasts(result: "Comparison", contrasts: pd.DataFrame) -> pd.DataFrame:
    """Leave out Kaplan-Meier, which lies so far off that it would squeeze the others."""
    shown = contrasts[contrasts["model"] != result.null_name]
    return shown if len(shown) else contrasts


def _styles(result: "Comparison") -> dict[str, dict[str, Any]]:
    return model_styles(result.scores.index.tolist(), result.null_name)


def _informed(result: "Comparison") -> list[str]:
    """Leave out Kaplan-Meier: its risks differ only by fold, and against the fold's outcome."""
    names = result.scores.index.tolist()
    return [name for name in names if name != result.null_name] or names


def _draw_scores(result: "Comparison", axes: Any) -> None:
    for ax, metric, table in zip(axes, ("brier", "auc"), (result.brier, result.auc), strict=True):
        for name, line in _styles(result).items():
            TimeDependentScoreDisplay(result.times, table[name], metric=metric).plot(ax, **line)


def _draw_calibration(result: "Comparison", name: str, ax: Any, *, intervals: bool) -> None:
    n_bins = int(np.clip(result.study["events_by_horizon"] // _EVENTS_PER_GROUP, 3, 10))
    CalibrationDisplay.from_predictions(
        result.y,
        1 - result.horizon_risks[name],
        result.horizon,
        n_bins=n_bins,
        ax=ax,
        intervals=intervals,
        **_styles(result)[name],
    )


def _draw_decisions(result: "Comparison", ax: Any, *, named: bool = False) -> None:
    names = _informed(result)
    # Past the risks of nearly all subjects, net benefit rests on a handful of them.
    highest = np.quantile(result.horizon_risks[names], 0.98, axis=0).max()
    top = np.clip(max(highest, 1.5 * result.study["risk_by_horizon"]), 0.01, 0.9)
    for name in names:
        DecisionCurveDisplay.from_predictions(
            result.y,
            1 - result.horizon_risks[name],
            result.horizon,
            thresholds=np.linspace(0, top, 61),
            ax=ax,
            label=name if named else None,
            **_styles(result)[name],
        )


def _draw_contrasts(result: "Comparison", contrasts: pd.DataFrame, axes: Any) -> None:
    shown = drawn_contrasts(result, contrasts)
    colors = [_styles(result)[name]["color"] for name in shown["model"].unique()]
    for ax, metric in zip(axes, ("ibs", "auc"), strict=True):
        ContrastDisplay(shown, metric=metric).plot(ax, color=colors)
    axes[1].tick_params(labelleft=False)


def _forest_height(contrasts: pd.DataFrame) -> float:
    return float(1.0 + 0.35 * contrasts["model"].nunique())


def _share_legend(result: "Comparison", figure: Any, ax: Any) -> None:
    names = result.scores.index.tolist()
    fitting = max(1, _LEGEND_CHARACTERS // (max(map(len, names)) + 8))
    n_columns = math.ceil(len(names) / math.ceil(len(names) / fitting))
    place = {"loc": "outside upper center", "ncols": n_columns, "frameon": False}
    literal_legend(figure, list(ax.lines), names, **place)
