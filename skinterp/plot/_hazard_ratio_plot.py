"""A forest plot of hazard ratios, with the table's numbers beside it."""

import textwrap
from typing import Any, Self

import numpy as np
import pandas as pd

from skinterp._utils._arguments import Floats
from skinterp.plot._canvas import GUIDE, Display
from skinterp.plot._ratios import no_effect, ratio_axis, ratio_column, ratio_label

_LABEL_WIDTH = 40  # characters
_MOST_TERMS = 200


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
        if not (isinstance(table, pd.DataFrame) and set(_columns(table)) <= set(table.columns)):
            raise ValueError(
                "table must be a frame from inference.hazard_ratios, with its ratios, lower, upper "
                "and pvalue."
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
        ratio, lower, upper, _ = self.table[_columns(self.table)].to_numpy(float).T
        names = [textwrap.fill(_name(term), _LABEL_WIDTH) for term in self.table.index]
        heights = np.array([1 + 0.65 * name.count("\n") for name in names])
        rows = np.cumsum(heights) - heights / 2
        longest = max(len(line) for name in names for line in name.split("\n"))
        ax = self._open(ax, (6.2 + 0.08 * longest, 1.0 + 0.27 * heights.sum()))

        low, high = ratio_axis(
            ax, "x", np.concatenate([ratio, lower, upper]), limits, no_effect(self.table)
        )
        ax.set_ylim(heights.sum() + 0.2, -0.2)
        ax.axvline(no_effect(self.table), linestyle="--", **GUIDE)
        self.intervals_ = ax.hlines(rows, lower.clip(low, high), upper.clip(low, high), color)
        self.points_ = ax.scatter(ratio, rows, s=28, marker="s", color=color, zorder=3)
        for end, marker, beyond in (
            (low, "<", np.fmin(lower, ratio) < low),
            (high, ">", np.fmax(upper, ratio) > high),
        ):
            for row in rows[beyond]:
                ax.plot(end, row, marker, color=color, markersize=5, clip_on=False)

        ax.set_yticks(rows, names, parse_math=False)
        ax.tick_params(axis="y", length=0, pad=8)
        ax.spines[["top", "right", "left"]].set_visible(False)
        ax.set_xlabel(ratio_label(self.table), parse_math=False)
        self._write_numbers(rows)
        return self

    def _write_numbers(self, rows: Floats) -> None:
        table, ax = self.table, self.ax_
        level, joint = table.attrs.get("level"), table.attrs.get("joint", {})
        coverage = "" if level is None else f"{100 * level:g}% "
        ratios = [
            _interval(*values, null=no_effect(table), note=joint.get(term))
            for term, values in zip(
                table.index, table[_columns(table)].to_numpy(float), strict=True
            )
        ]
        has_limits = table["lower"].notna().any()
        what = "Ratio" if no_effect(table) else "Shift"
        columns = [(f"{what} ({coverage}CI)" if has_limits else what, ratios)]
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


def _columns(table: pd.DataFrame) -> list[str]:
    return [ratio_column(table), "lower", "upper", "pvalue"]


def _name(term: Any) -> str:
    """Name a row; tables that were put below each other have tuples."""
    return ", ".join(map(str, term)) if isinstance(term, tuple) else str(term)


def _width(text: Any) -> float:
    from matplotlib.textpath import text_to_path

    font = text.get_fontproperties()
    return float(text_to_path.get_text_width_height_descent(text.get_text(), font, False)[0])


def _interval(
    ratio: float, lower: float, upper: float, pvalue: float, *, null: float, note: str | None
) -> str:
    if np.isnan(ratio):
        return note or ("not estimable" if np.isnan(pvalue) else "no single ratio")
    # A ratio per small unit lies close to 1, and needs more decimals to say anything.
    gap = np.nanmax(np.abs(np.array([ratio, lower, upper]) - null))
    digits = int(np.clip(1 - np.floor(np.log10(gap)), 2, 8)) if gap > 0 else 2

    def write(value: float) -> str:
        return f"{value:.{digits}f}" if not null or 0.01 <= value < 1000 else f"{value:.2g}"

    return write(ratio) + ("" if np.isnan(lower) else f" ({write(lower)} to {write(upper)})")
