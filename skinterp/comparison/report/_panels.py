"""The figures of a result. Each figure of the page comes wide, and `narrow` for a phone."""

import math
from typing import Any

import pandas as pd

from skinterp.comparison.report._content import Exhibits, Findings
from skinterp.plot import (
    CalibrationDisplay,
    ContrastDisplay,
    DecisionCurveDisplay,
    SubgroupDisplay,
    TimeDependentScoreDisplay,
    frame_risks,
    literal_legend,
    literal_title,
    model_styles,
    new_figure,
    sample_line,
    subgroups_height,
    wrapped,
)

_WIDE, _NARROW = 10.0, 4.4
_PANELS_PER_ROW = 3
_LEGEND_CHARACTERS_PER_INCH = 10.5


def overview(findings: Findings, exhibits: Exhibits) -> Any:
    """Draw everything in one figure."""
    contrasts, _ = drawn_contrasts(findings)
    heights = [3.3] * (1 + findings.has_curves) + [_forest_height(contrasts)] * bool(len(contrasts))
    figure = new_figure((_WIDE, sum(heights) + 0.5), managed=True)
    rows = list(figure.subplots(len(heights), 2, height_ratios=heights, squeeze=False))
    if findings.has_curves:
        _draw_scores(findings, rows.pop(0))
    for name in findings.informed:
        _draw_calibration(findings, exhibits, name, rows[0][0], intervals=False)
    _draw_decisions(findings, exhibits, rows[0][1])
    if len(contrasts):
        _draw_contrasts(findings, rows[1])
    _share_legend(findings, figure, findings.models if findings.has_curves else findings.informed)
    return figure


def scores_over_time(findings: Findings, *, narrow: bool) -> Any:
    """Draw the Brier score and the AUC."""
    figure, axes = _pair(3.3, narrow)
    _draw_scores(findings, axes)
    _share_legend(findings, figure, list(findings.brier))
    return figure


def forest(findings: Findings, *, narrow: bool) -> Any:
    """Draw the differences in error and in AUC."""
    figure, axes = _pair(_forest_height(drawn_contrasts(findings)[0]), narrow)
    _draw_contrasts(findings, axes)
    axes[1].tick_params(labelleft=narrow)
    return figure


def calibration_panels(findings: Findings, exhibits: Exhibits, *, narrow: bool) -> Any:
    """Draw a panel per model, so that their intervals do not hide each other."""
    names = findings.informed
    n_rows = len(names) if narrow else math.ceil(len(names) / _PANELS_PER_ROW)
    n_columns, width = math.ceil(len(names) / n_rows), _NARROW if narrow else _WIDE
    figure = new_figure((width, n_rows * min(width / n_columns + 0.3, 4.2)), managed=False)
    axes = [figure.add_subplot(n_rows, n_columns, i + 1, box_aspect=1) for i in range(len(names))]
    for name, ax in zip(names, axes, strict=True):
        _draw_calibration(findings, exhibits, name, ax, intervals=True)
        literal_title(ax, wrapped(name, 34))
    top = max(ax.get_xlim()[1] for ax in axes)
    for ax in axes:
        frame_risks(ax, top)
    return figure


def decision_curves(findings: Findings, exhibits: Exhibits, *, narrow: bool) -> Any:
    """Draw the net benefit of every model."""
    figure = new_figure((_NARROW, 4.4) if narrow else (_WIDE, 3.8), managed=False)
    _draw_decisions(findings, exhibits, figure.subplots())
    _share_legend(findings, figure, findings.informed)
    return figure


def subgroup_forest(findings: Findings, subgroups: pd.DataFrame, *, narrow: bool) -> Any:
    """Draw the AUC and the ratio of observed to expected risk by subgroup."""
    names, styles = findings.informed, _styles(findings)
    figure, axes = _pair(subgroups_height(subgroups, len(names)), narrow)
    for ax, metric in zip(axes, ("auc", "observed_over_expected"), strict=True):
        display = SubgroupDisplay(subgroups, metric=metric, model=names)
        display.plot(ax, color=[styles[name]["color"] for name in names], legend=False)
    axes[1].tick_params(labelleft=narrow)
    _share_legend(findings, figure, names, display.points_)
    return figure


def drawn_contrasts(findings: Findings) -> tuple[pd.DataFrame, tuple[str, str]]:
    """Choose the contrasts that every model has, and the two scores to draw of them.

    The null model is left out, as it lies so far off that it would squeeze the others.
    """
    over_time = len(findings.brier.columns) == len(findings.models)
    contrasts = findings.contrasts if over_time else findings.horizon_contrasts
    shown = contrasts[contrasts["model"] != findings.null_name]
    return shown if len(shown) else contrasts, ("ibs" if over_time else "brier", "auc")


def _pair(height: float, narrow: bool) -> tuple[Any, Any]:
    """Make two panels: side by side, or one above the other."""
    figure = new_figure(
        (_NARROW, 2 * height + 0.5) if narrow else (_WIDE, height + 0.4), managed=False
    )
    return figure, figure.subplots(*((2, 1) if narrow else (1, 2)))


def _styles(findings: Findings) -> dict[str, dict[str, Any]]:
    return model_styles(findings.models, findings.null_name)


def _named(findings: Findings, display: Any) -> Any:
    return display._naming(findings.cause, findings.study["has_entry"], findings.time_unit)


def _draw_scores(findings: Findings, axes: Any) -> None:
    styles = _styles(findings)
    for ax, metric, table in zip(
        axes, ("brier", "auc"), (findings.brier, findings.auc), strict=True
    ):
        for name, scores in table.items():
            display = TimeDependentScoreDisplay(findings.times, scores, metric=metric)
            _named(findings, display).plot(ax, **styles[name])


def _draw_calibration(
    findings: Findings, exhibits: Exhibits, name: str, ax: Any, *, intervals: bool
) -> None:
    numbers = exhibits.calibration[name]._asdict()
    display = _named(findings, CalibrationDisplay(**numbers, time=findings.horizon))
    display.plot(ax, intervals=intervals, **_styles(findings)[name])


def _draw_decisions(findings: Findings, exhibits: Exhibits, ax: Any) -> None:
    for name, benefit in exhibits.benefit.items():
        display = _named(findings, DecisionCurveDisplay(benefit, findings.horizon))
        display.plot(ax, label=None, **_styles(findings)[name])


def _draw_contrasts(findings: Findings, axes: Any) -> None:
    shown, metrics = drawn_contrasts(findings)
    colors = [_styles(findings)[name]["color"] for name in shown["model"].unique()]
    for ax, metric in zip(axes, metrics, strict=True):
        ContrastDisplay(shown, metric=metric).plot(ax, color=colors)
    axes[1].tick_params(labelleft=False)


def _forest_height(contrasts: pd.DataFrame) -> float:
    lines = [wrapped(name).count("\n") + 1 for name in contrasts["model"].unique()]
    return 1.1 + len(lines) * (0.18 + 0.17 * max(lines, default=1))


def _share_legend(findings: Findings, figure: Any, names: list[str], handles: Any = None) -> None:
    characters = figure.get_figwidth() * _LEGEND_CHARACTERS_PER_INCH
    fitting = max(1, int(characters // (max(map(len, names)) + 8)))
    n_columns = math.ceil(len(names) / math.ceil(len(names) / fitting))
    if handles is None:
        handles = [sample_line(_styles(findings)[name]) for name in names]
    place = {"loc": "outside upper center", "ncols": n_columns, "frameon": False}
    literal_legend(figure, handles, [wrapped(name, int(characters) - 8) for name in names], **place)
