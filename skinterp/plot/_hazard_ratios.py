"""A forest plot of hazard ratios, with the table's numbers beside it."""

import textwrap
from typing import Any, Self

import numpy as np
import pandas as pd

from skinterp._utils._arguments import Floats
from skinterp.plot._canvas import GUIDE, Display

_COLUMNS = ["hazard_ratio", "lower", "upper", "pvalue"]
_LABEL_WIDTH = 40  # characters
_MOST_TERMS = 200
# One wild limit must not squeeze all the others into a line.
_WIDEST = 100.0


class HazardRatioDisplay(Display):
    """Hazard ratios and their limits on a logarithmic axis.

    Parameters
    ----------
    table : pandas.DataFrame
        As :func:`~skinterp.inference.hazard_ratios` returns it. Select, order and rename its
        rows as you want them printed.

    Attributes
    ----------
    points_, intervals_ : matplotlib collections
    ratios_, pvalues_ : list of matplotlib.text.Annotation
        The numbers beside each term.
    ax_ : matplotlib.axes.Axes
    figure_ : matplotlib.figure.Figure

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, tabular_pipeline
    >>> from skinterp.inference import hazard_ratios
    >>> from skinterp.plot import HazardRatioDisplay
    >>> X, y = load_gbsg2()
    >>> table = hazard_ratios(tabular_pipeline(RidgeCox(alpha=0)).fit(X, y), X, y)
    >>> HazardRatioDisplay(table).plot(Figure().subplots()).ratios_[2].get_text()
    '0.71 (0.55 to 0.91)'
    """

    def __init__(self, table: pd.DataFrame) -> None:
        if not (isinstance(table, pd.DataFrame) and set(_COLUMNS) <= set(table.columns)):
            raise ValueError(
                f"table must be a frame from inference.hazard_ratios, with the columns {_COLUMNS}."
            )
        if not 0 < len(table) <= _MOST_TERMS:
            raise ValueError(
                f"One figure can show 1 to {_MOST_TERMS} terms; got {len(table)}. Select rows of "
                "the table."
            )
        self.table = table

    def plot(
        self, ax: Any = None, *, limits: tuple[float, float] | None = None, color: Any = "black"
    ) -> Self:
        """Draw a row per term, with an arrowhead where an interval leaves the axes.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            None makes a new figure. Give a figure of your own ``layout="constrained"``, which
            leaves room for the numbers.
        limits : (float, float), default=None
            The ends of the axis. By default it holds each interval, from 0.01 to 100 at most.
        color : color, default="black"
            Of the points and intervals.

        Returns
        -------
        HazardRatioDisplay
        """
        ratio, lower, upper, _ = self.table[_COLUMNS].to_numpy(float).T
        low, high = _span(np.concatenate([ratio, lower, upper])) if limits is None else limits
        if not 0 < low < high < np.inf:
            raise ValueError(f"limits must be two positive ratios, the lower first; got {limits}.")
        names = [textwrap.fill(_name(term), _LABEL_WIDTH) for term in self.table.index]
        heights = np.array([1 + 0.65 * name.count("\n") for name in names])
        rows = np.cumsum(heights) - heights / 2
        longest = max(len(line) for name in names for line in name.split("\n"))
        ax = self._open(ax, (6.2 + 0.08 * longest, 1.0 + 0.27 * heights.sum()))

        ax.set(xscale="log", xlim=(low, high), ylim=(heights.sum() + 0.2, -0.2))
        ax.axvline(1, linestyle="--", **GUIDE)
        self.intervals_ = ax.hlines(rows, lower.clip(low, high), upper.clip(low, high), color)
        self.points_ = ax.scatter(ratio, rows, s=28, marker="s", color=color, zorder=3)
        for end, marker, beyond in (
            (low, "<", np.fmin(lower, ratio) < low),
            (high, ">", np.fmax(upper, ratio) > high),
        ):
            for row in rows[beyond]:
                ax.plot(end, row, marker, color=color, markersize=5, clip_on=False)

        ticks = _ratio_ticks(low, high)
        ax.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        ax.set_xticks([], minor=True)
        ax.set_yticks(rows, names, parse_math=False)
        ax.tick_params(axis="y", length=0, pad=8)
        ax.spines[["top", "right", "left"]].set_visible(False)
        is_fine_gray = self.table.attrs.get("subdistribution")
        label = "Subdistribution hazard ratio" if is_fine_gray else "Hazard ratio"
        cause = self.table.attrs.get("cause")
        ax.set_xlabel(label if cause is None else f"{label} ({cause})", parse_math=False)
        self._write_numbers(rows)
        return self

    def _write_numbers(self, rows: Floats) -> None:
        table, ax = self.table, self.ax_
        level, splined = table.attrs.get("level"), table.attrs.get("splined", [])
        coverage = "" if level is None else f"{100 * level:g}% "
        ratios = [
            _interval(*values, is_spline=term in splined)
            for term, values in zip(table.index, table[_COLUMNS].to_numpy(float), strict=True)
        ]
        has_limits = table["lower"].notna().any()
        columns = [(f"Ratio ({coverage}CI)" if has_limits else "Ratio", ratios)]
        if table["pvalue"].notna().any():
            columns.append(("P", [format_pvalue(p) for p in table["pvalue"]]))

        written, left = [], 12.0
        for heading, cells in columns:
            place = {"xytext": (left, 0), "textcoords": "offset points", "annotation_clip": False}
            across = place | {"xycoords": ax.get_yaxis_transform(), "va": "center"}
            texts = [ax.annotate(c, (1, row), **across) for c, row in zip(cells, rows, strict=True)]
            title = ax.annotate(
                heading, (1, 1), xycoords="axes fraction", va="bottom", weight="bold", **place
            )
            written.append(texts)
            left += 12 + max(map(_width, [title, *texts]))
        self.ratios_, self.pvalues_ = [*written, []][:2]


def format_pvalue(pvalue: float) -> str:
    """Write a p-value as journals do; nothing if there is none."""
    if np.isnan(pvalue):
        return ""
    return "<0.001" if pvalue < 0.001 else f"{pvalue:.{3 if pvalue < 0.1 else 2}f}"


def _name(term: Any) -> str:
    """Name a row; tables that were put below each other have tuples."""
    return ", ".join(map(str, term)) if isinstance(term, tuple) else str(term)


def _width(text: Any) -> float:
    from matplotlib.textpath import text_to_path

    font = text.get_fontproperties()
    return float(text_to_path.get_text_width_height_descent(text.get_text(), font, False)[0])


def _interval(ratio: float, lower: float, upper: float, pvalue: float, *, is_spline: bool) -> str:
    if np.isnan(ratio):
        return "non-linear" if is_spline or not np.isnan(pvalue) else "not estimable"
    # A ratio per small unit lies close to 1, and needs more decimals to say anything.
    gap = np.nanmax(np.abs(np.array([ratio, lower, upper]) - 1))
    digits = int(np.clip(1 - np.floor(np.log10(gap)), 2, 8)) if gap > 0 else 2

    def write(value: float) -> str:
        return f"{value:.{digits}f}" if 0.01 <= value < 1000 else f"{value:.2g}"

    return write(ratio) + ("" if np.isnan(lower) else f" ({write(lower)} to {write(upper)})")


def _span(values: Floats) -> tuple[float, float]:
    logs = np.log(np.append(values[~np.isnan(values)], 1.0).clip(1 / _WIDEST, _WIDEST))
    margin = 0.06 * np.ptp(logs) or np.log(2)
    return np.exp(logs.min() - margin), np.exp(logs.max() + margin)


def _ratio_ticks(low: float, high: float) -> Floats:
    from matplotlib.ticker import LogLocator, MaxNLocator

    locator: Any = LogLocator(subs=(1, 2, 5) if high / low < 150 else (1,), numticks=20)
    if high / low < 2.5:
        locator = MaxNLocator(5, steps=[1, 2, 2.5, 5, 10])
    elif high / low < 5:  # Even steps would leave the side below 1 bare.
        locator = LogLocator(subs=(1, 1.5, 2, 3, 5, 7), numticks=20)
    ticks = np.asarray(locator.tick_values(low, high))
    return ticks[(ticks >= low) & (ticks <= high)]
