"""Observed survival or incidence by group, over a table of the numbers at risk."""

import textwrap
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from skinterp._utils._arguments import Floats
from skinterp.plot._canvas import Display, literal_legend, style
from skinterp.plot._group_styles import group_style

_MOST_GROUPS = 20
_LABEL_WIDTH = 28  # characters
_MOST_MARKS = 1000


class CohortDisplay(Display):
    """Kaplan-Meier or Aalen-Johansen curves, with bands, censoring marks and numbers at risk.

    :func:`~skinterp.inference.plot_cohort` makes one, with all of its parts, from an outcome.

    Parameters
    ----------
    table : pandas.DataFrame
        As :func:`~skinterp.inference.survival_table` returns it without ``times``.
    at_risk : pandas.DataFrame, default=None
        The same at a few round ``times``. They become the ticks, with its column ``at_risk``
        printed below them.
    censored : array-like of bool of shape (n_rows,), default=None
        The rows of `table` that get a censoring mark.

    Attributes
    ----------
    lines_, bands_, marks_ : list of matplotlib artists
        One for each group.
    counts_ : list of list of matplotlib.text.Annotation
        The numbers at risk, by group and time.
    ax_ : matplotlib.axes.Axes
    figure_ : matplotlib.figure.Figure

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp.inference import survival_table
    >>> from skinterp.plot import CohortDisplay
    >>> X, y = load_gbsg2()
    >>> curves = survival_table(y, by=X["horTh"])
    >>> counts = survival_table(y, [0, 1000, 2000], by=X["horTh"])
    >>> display = CohortDisplay(curves, at_risk=counts).plot(Figure().subplots())
    >>> display.counts_[0][0].get_text()
    '440'
    """

    def __init__(
        self, table: pd.DataFrame, *, at_risk: pd.DataFrame | None = None, censored: Any = None
    ) -> None:
        _check_table(table, "table", ["estimate", "lower", "upper"])
        labels = list(_by_group(table))
        if len(labels) > _MOST_GROUPS:
            raise ValueError(
                f"One figure can show {_MOST_GROUPS} groups; got {len(labels)}. Merge some, or "
                "draw a few at a time."
            )
        if at_risk is not None:
            _check_table(at_risk, "at_risk", ["at_risk"])
            if set(counted := list(_by_group(at_risk))) != set(labels):
                raise ValueError(f"table has the groups {labels}, but at_risk has {counted}.")
        if censored is not None and len(censored) != len(table):
            raise ValueError(f"censored has {len(censored)} values, and table {len(table)} rows.")
        self.table = table
        self.at_risk = at_risk
        self.censored = censored

    def plot(
        self,
        ax: Any = None,
        *,
        bands: bool = True,
        marks: bool = True,
        colors: Sequence[Any] | None = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the curves, and the numbers at risk below the axes.

        Those numbers' rows are the key to the lines. A legend is added where it is small.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            None makes a new figure. Give a figure of your own ``layout="constrained"``, which
            leaves room for the numbers.
        bands : bool, default=True
            Shade the confidence limits.
        marks : bool, default=True
            Mark the times at which somebody was censored.
        colors : sequence of colors, default=None
            One for each group.
        **kwargs
            Passed to ``Axes.plot``.

        Returns
        -------
        CohortDisplay
        """
        censored = False if self.censored is None else np.asarray(self.censored, dtype=bool)
        groups = _by_group(self.table.assign(censored=censored))
        names = [textwrap.fill("All" if g is None else str(g), _LABEL_WIDTH) for g in groups]
        ax = self._open(ax, self._size(names))
        times = self.table.index.get_level_values("time")
        ticks = np.zeros(0)
        if self.at_risk is not None:
            ticks = np.unique(self.at_risk.index.get_level_values("time"))
        start = min(ticks[0], times.min()) if len(ticks) else 0.0

        self.lines_: list[Any] = []
        self.bands_: list[Any] = []
        self.marks_: list[Any] = []
        self.counts_: list[Any] = []
        for i, (name, rows) in enumerate(zip(names, groups.values(), strict=True)):
            look = group_style(i, colors)
            self._draw_curve(rows, start, style(look | {"label": name}, kwargs), bands, len(names))
            if marks:
                self._draw_marks(rows.loc[rows["censored"], "estimate"])

        self._label_axes(start, max([times.max(), *ticks]))
        if self.at_risk is not None:
            ax.set_xticks(ticks, [f"{tick:.10g}" for tick in ticks])
            counts = _by_group(self.at_risk)
            self._draw_counts([counts[group]["at_risk"] for group in groups], names)
        is_small = len(names) <= 4 and not any("\n" in name for name in names)
        if list(groups) != [None] and (is_small or self.at_risk is None):
            literal_legend(ax, self.lines_, names, frameon=False, handlelength=3, loc="best")
        return self

    @property
    def _cause(self) -> str | None:
        cause: str | None = self.table.attrs.get("cause")
        return cause

    def _size(self, names: list[str]) -> tuple[float, float]:
        if self.at_risk is None:
            return 6.4, 4.2
        lines = [line for name in names for line in name.split("\n")]
        return 6.4 + 0.075 * max(map(len, lines)), 4.4 + 0.16 * len(lines) + 0.05 * len(names)

    def _draw_curve(
        self, rows: pd.DataFrame, start: float, look: dict[str, Any], band: bool, n_groups: int
    ) -> None:
        first = 1.0 if self._cause is None else 0.0
        values = np.vstack([[first] * 3, rows[["estimate", "lower", "upper"]].to_numpy(float)])
        # Before the first event, the limits at a time hold for the stretch that leads up to it.
        eventless = np.flatnonzero(values[1:, 0] == first)
        values[eventless] = values[eventless + 1]
        corners = np.append(True, (values[1:] != values[:-1]).any(axis=1))
        corners[-1] = True
        times, (estimate, lower, upper) = np.append(start, rows.index)[corners], values[corners].T
        self.lines_ += self.ax_.plot(times, estimate, **({"drawstyle": "steps-post"} | look))
        if band:
            # Two points a step, so that the band reaches a time at which the limits are NaN.
            edges = np.repeat(times, 2)[1:-1], np.repeat(lower[:-1], 2), np.repeat(upper[:-1], 2)
            alpha = 0.15 if n_groups <= 3 else 0.08
            self.bands_.append(
                self.ax_.fill_between(*edges, color=look["color"], alpha=alpha, linewidth=0)
            )

    def _draw_marks(self, marked: pd.Series) -> None:
        times = marked.index.to_numpy(float)
        if len(times) > _MOST_MARKS:  # more than a printer could tell apart
            place = np.round((times - times[0]) / np.ptp(times) * _MOST_MARKS)
            marked = marked.iloc[np.unique(place, return_index=True)[1]]
        look = {"color": self.lines_[-1].get_color(), "markersize": 5, "markeredgewidth": 0.6}
        self.marks_ += self.ax_.plot(marked.index, marked.to_numpy(), "|", **look)

    def _label_axes(self, start: float, end: float) -> None:
        ax, top, label = self.ax_, 1.0, "Survival"
        if self._cause is not None:
            highest = np.nan_to_num(self.table[["estimate", "upper"]].to_numpy(float)).max()
            top = min(1.0, 1.05 * highest) or 1.0
            label = textwrap.fill(f"Cumulative incidence of {self._cause}", 45)
        # The margin keeps the first column of numbers clear of the key.
        margin = 0.04 * (end - start) or 1.0
        ax.set(xlabel="Time", xlim=(start - margin, end + margin), ylim=(-0.02 * top, 1.02 * top))
        ax.set_ylabel(label, parse_math=False)
        ax.spines[["top", "right"]].set_visible(False)

    def _draw_counts(self, counts: list[pd.Series], names: list[str]) -> None:
        """Hang the table from the axes, so that its columns stay under their ticks."""
        from matplotlib.font_manager import FontProperties
        from matplotlib.lines import Line2D
        from matplotlib.offsetbox import AnnotationBbox, DrawingArea

        ax, size = self.ax_, 0.9 * FontProperties().get_size_in_points()
        text = {"textcoords": "offset points", "size": size, "va": "center", "parse_math": False}
        label = text | {"xy": (0, 0), "xycoords": "axes fraction", "ha": "right"}
        # A number is hidden with its tick, if the axis is cut short later.
        number = text | {"xycoords": ax.get_xaxis_transform(), "annotation_clip": True}
        ax.annotate("Number at risk", xytext=(-size, -4.6 * size), weight="bold", **label)
        edge = -5.5 * size
        for name, row, line in zip(names, counts, self.lines_, strict=True):
            height = size * (1.2 * name.count("\n") + 1.55)
            middle, edge = edge - height / 2, edge - height
            ax.annotate(name, xytext=(-4.8 * size, middle), **label)
            key, sample = DrawingArea(3 * size, 2), Line2D([0, 3 * size], [1, 1])
            sample.update_from(line)
            sample.set(transform=key.get_transform(), clip_on=False)
            key.add_artist(sample)
            place: dict[str, Any] = {"xycoords": "axes fraction", "boxcoords": "offset points"}
            ax.add_artist(
                AnnotationBbox(key, (0, 0), (-2.7 * size, middle), frameon=False, **place)
            )
            self.counts_.append(
                [
                    ax.annotate(_count(value), (time, 0), (0, middle), ha="center", **number)
                    for time, value in row.items()
                ]
            )


def round_times(first: float, last: float) -> Floats:
    """Choose up to nine round times, from at most `first` to at most `last`."""
    from matplotlib.ticker import MaxNLocator

    ticks = np.asarray(MaxNLocator(8, steps=[1, 2, 5, 10]).tick_values(first, last))
    ticks = np.array([float(f"{tick:.10g}") for tick in ticks[(ticks >= 0) & (ticks <= last)]])
    return ticks[max(np.searchsorted(ticks, first, side="right") - 1, 0) :]


def _count(weight: float) -> str:
    """Write a number at risk, which weights can make a fraction."""
    return f"{weight:,.0f}" if weight >= 10 else f"{weight:.2g}"


def _by_group(table: pd.DataFrame) -> dict[Any, pd.DataFrame]:
    if table.index.nlevels == 1:
        return {None: table.sort_index()}
    parts = table.groupby(level=0, sort=False, observed=True)
    return {label: rows.droplevel(0).sort_index() for label, rows in parts}


def _check_table(table: Any, name: str, columns: list[str]) -> None:
    is_frame = isinstance(table, pd.DataFrame) and len(table) and table.index.names[-1] == "time"
    if not (is_frame and set(columns) <= set(table.columns)):
        raise ValueError(
            f"{name} must be a frame from inference.survival_table, indexed by time and with the "
            f"columns {columns}. To draw from an outcome, call inference.plot_cohort(y, by=...)."
        )
