"""Mean risks or restricted means by group, beside their differences."""

from itertools import cycle
from typing import Any, Self

import numpy as np
import pandas as pd

from skinterp.plot._canvas import (
    GUIDE,
    format_time,
    literal_legend,
    literal_ticks,
    literal_title,
    new_figure,
    wrapped,
)

_COLUMNS = ["estimate", "lower", "upper"]
_LINES, _MARKERS = ["-", "--", "-.", ":"], "os^Dv"
_MOST_MARKED = 8  # times


class GroupMeansDisplay:
    """Means with their limits on the left, and differences from the first value on the right.

    At one time each value has a row. At several, each has a line of its own pattern.

    Parameters
    ----------
    estimates, contrasts : pandas.DataFrame
        Those of :class:`~skinterp.inference.GroupMeans`, whose ``plot()`` makes this display.
    label : str
        What was averaged.
    column : str, default=None
        What the values are of.

    Attributes
    ----------
    axes_ : list of matplotlib.axes.Axes
        One if there is nothing to contrast.
    figure_ : matplotlib.figure.Figure
    """

    def __init__(
        self,
        estimates: pd.DataFrame,
        contrasts: pd.DataFrame,
        label: str,
        column: str | None = None,
    ) -> None:
        self.estimates, self.contrasts, self.label, self.column = (
            estimates,
            contrasts,
            label,
            column,
        )

    def plot(self, axes: Any = None) -> Self:
        """Draw the two panels.

        Parameters
        ----------
        axes : pair of matplotlib.axes.Axes, default=None
            None makes a new figure.

        Returns
        -------
        GroupMeansDisplay
        """
        values, times = (self.estimates.index.unique(level) for level in ("value", "time"))
        names = [wrapped(f"{each:.4g}" if isinstance(each, float) else each) for each in values]
        tables = [self.estimates, self.contrasts][: min(2, len(values))]
        if axes is None:
            lines = len(names) * (1 + max(name.count("\n") for name in names))
            height = 1.5 + 0.2 * lines + 0.15 * len(names) if len(times) == 1 else 3.8
            axes = new_figure((2 + 4 * len(tables), height), managed=True).subplots(1, len(tables))
        self.axes_ = list(np.ravel(axes))[: len(tables)]
        self.figure_ = self.axes_[0].figure
        labels = [
            wrapped(self.label, 36),
            wrapped(f"Difference from “{' '.join(names[0].split())}”", 36),
        ]
        for ax, table, label in zip(self.axes_, tables, labels, strict=False):
            if len(times) == 1:
                self._rows(ax, table, names, f"{label}\nby time {format_time(times[0])}")
            else:
                self._lines(ax, table, values, label)
            if table is self.contrasts:
                (ax.axvline if len(times) == 1 else ax.axhline)(0, **GUIDE)
            ax.spines[["top", "right"]].set_visible(False)
        title = None if self.column is None else wrapped(self.column)
        if len(times) > 1:
            place = {"loc": "center left", "bbox_to_anchor": (1, 0.5), "frameon": False}
            legend = literal_legend(
                self.axes_[-1], self.axes_[0].lines, names, title=title, **place
            )
            legend.get_title().set_parse_math(False)
        elif title is not None:
            literal_title(self.axes_[0], wrapped(self.column, 40))
        return self

    def _rows(self, ax: Any, table: pd.DataFrame, names: list[str], label: str) -> None:
        estimate, lower, upper = table[_COLUMNS].to_numpy().T
        rows = np.arange(len(names) - len(table), len(names))
        ax.hlines(rows, lower, upper, "black")
        ax.plot(estimate, rows, "s", color="black")
        literal_ticks(ax.yaxis, names if table is self.estimates else [""] * len(names))
        ax.set_ylim(len(names) - 0.5, -0.5)
        ax.set_xlabel(label, parse_math=False)

    def _lines(self, ax: Any, table: pd.DataFrame, values: pd.Index, label: str) -> None:
        for i, (value, line, marker) in enumerate(zip(values, cycle(_LINES), cycle(_MARKERS))):
            if value not in table.index.unique("value"):
                continue
            own = table.xs(value, level="value").sort_index()
            times, (estimate, lower, upper) = own.index.to_numpy(), own[_COLUMNS].to_numpy().T
            if len(times) > _MOST_MARKED:
                ax.fill_between(times, lower, upper, color=f"C{i}", alpha=0.15, linewidth=0)
                ax.plot(times, estimate, line, color=f"C{i}")
            else:  # side by side, so that limits do not hide each other
                times = times + 0.012 * np.ptp(times) * (i - (len(values) - 1) / 2)
                ax.vlines(times, lower, upper, f"C{i}")
                ax.plot(times, estimate, line, marker=marker, color=f"C{i}")
        ax.set_xlabel("Time")
        ax.set_ylabel(label, parse_math=False)
