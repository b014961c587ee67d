"""A forest plot of one score by hospital or subgroup."""

from typing import Any, Self

import numpy as np
import pandas as pd

from skinterp._checks import POOLED
from skinterp._utils._arguments import check_choice
from skinterp.metrics import HORIZON_LABELS
from skinterp.plot._canvas import (
    GUIDE,
    Display,
    literal_legend,
    literal_ticks,
    model_styles,
    wrapped,
)

_IDEALLY_ONE = ("observed_over_expected", "calibration_slope", "hazard_slope")
_MARKERS = "os^vP<X>"


class SubgroupDisplay(Display):
    """One score in each subgroup with its 95% interval, and the pooled estimate as a diamond.

    Make one from the table of ``Comparison.by``, or with :meth:`from_comparison`. A subgroup
    without the score shows the reason in its place.

    Parameters
    ----------
    table : pandas.DataFrame
        As ``Comparison.by`` returns it.
    metric : str, default="auc"
        One of the scores of ``Comparison.at_horizon``.
    model : str or list of str, default=None
        The models to draw; by default all that `table` holds.

    Attributes
    ----------
    points_, intervals_ : list of matplotlib collections
        One per model.
    ax_ : matplotlib.axes.Axes
    figure_ : matplotlib.figure.Figure

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import validate
    >>> from skinterp.plot import SubgroupDisplay
    >>> X, y = load_gbsg2()
    >>> result = validate(X.pnodes / (X.pnodes + 3), None, y, horizon=1825)
    >>> display = SubgroupDisplay.from_comparison(result, X.horTh, ax=Figure().subplots())
    >>> display.table.index.get_level_values("subgroup").tolist()
    ['no', 'yes', 'pooled']
    """

    def __init__(
        self, table: pd.DataFrame, *, metric: str = "auc", model: str | list[str] | None = None
    ) -> None:
        if not isinstance(table, pd.DataFrame) or list(table.index.names) != [
            "subgroup",
            "model",
            "metric",
        ]:
            raise ValueError("table must be the result of Comparison.by(labels).")
        models, metrics = (table.index.get_level_values(level) for level in ("model", "metric"))
        check_choice("metric", metric, metrics.unique())
        names = models.unique() if model is None else [model] if isinstance(model, str) else model
        for name in names:
            check_choice("model", name, models.unique())
        self.table = table[(metrics == metric) & models.isin(names)]
        self.metric = metric

    @classmethod
    def from_comparison(
        cls,
        comparison: Any,
        labels: Any,
        *,
        metric: str = "auc",
        model: str | list[str] | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw ``comparison.by(labels)``.

        Parameters
        ----------
        comparison : Comparison
            The result of :func:`~skinterp.validate` or :func:`~skinterp.compare`.
        labels : array-like of shape (n_samples,)
            The subgroup of each row.
        metric : str, default="auc"
            One of the scores of ``Comparison.at_horizon``.
        model : str or list of str, default=None
            The models to draw; by default all but the one without covariates.
        ax : matplotlib.axes.Axes, default=None
            None makes a new figure.
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        SubgroupDisplay
        """
        if model is None:
            model = [name for name in comparison.scores.index if name != comparison.null_name]
        return cls(comparison.by(labels), metric=metric, model=model or None).plot(ax, **kwargs)

    def plot(self, ax: Any = None, *, color: Any = None, legend: bool = True) -> Self:
        """Draw the estimates and their intervals; a ratio gets a logarithmic axis.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            None makes a new figure.
        color : color or list of colors, default=None
            One for all models, or one for each.
        legend : bool, default=True
            Name the models, if there are several.

        Returns
        -------
        SubgroupDisplay
        """
        by_model = dict(iter(self.table.groupby(level="model", sort=False)))
        names, first = list(by_model), next(iter(by_model.values()))
        ax = self._open(ax, (6.4, subgroups_height(self.table, len(names))))
        if color is None:
            color = [line["color"] for line in model_styles(names).values()]
        colors = color if isinstance(color, list) else [color] * len(names)
        self.points_: list[Any] = []
        self.intervals_: list[Any] = []
        for position, rows in enumerate(by_model.values()):
            offset = 0.7 * (position - (len(names) - 1) / 2) / len(names)
            self._draw_model(rows, offset, colors[position], _MARKERS[position % len(_MARKERS)])
        self._explain_blanks(len(first))
        self._frame(first)
        if legend and len(names) > 1:
            place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "frameon": False}
            literal_legend(ax, self.points_, names, ncols=2, **place)
        return self

    def _draw_model(self, rows: pd.DataFrame, offset: float, color: Any, marker: str) -> None:
        ax, height = self.ax_, np.arange(len(rows)) + offset
        estimate, pooled = rows["estimate"].to_numpy(), _is_pooled(rows)
        self.intervals_.append(ax.hlines(height, rows["lower"], rows["upper"], colors=[color]))
        look = {"color": color, "zorder": 3}
        self.points_.append(ax.scatter(estimate[~pooled], height[~pooled], marker=marker, **look))
        ax.scatter(estimate[pooled], height[pooled], marker="D", s=55, **look)

    def _explain_blanks(self, n_subgroups: int) -> None:
        estimates = self.table["estimate"].to_numpy().reshape(n_subgroups, -1)
        reasons = self.table["reason"].to_numpy().reshape(n_subgroups, -1)[:, 0]
        look = {"va": "center", "ha": "center", "color": "0.35", "fontsize": "small"}
        look |= {"transform": self.ax_.get_yaxis_transform(), "backgroundcolor": "white"}
        for row in np.flatnonzero(np.isnan(estimates).all(axis=1)):
            self.ax_.text(0.5, row, reasons[row], parse_math=False, in_layout=False, **look)

    def _frame(self, rows: pd.DataFrame) -> None:
        from matplotlib.ticker import FormatStrFormatter, LogLocator, MaxNLocator, NullLocator

        ax = self.ax_
        if self.metric in _IDEALLY_ONE:
            ax.axvline(1, **GUIDE)
        ticks: Any = MaxNLocator(5, steps=[1, 2, 5, 10])
        if self.metric == "observed_over_expected" and (self.table["estimate"] > 0).any():
            ax.set_xscale("log")
            ax.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_locator=NullLocator())
            # Over a short span, even steps are nearly even on a logarithmic axis too.
            if (span := ax.get_xlim()[1] / ax.get_xlim()[0]) > 2.5:
                ticks = LogLocator(subs=(1, 2, 5) if span > 6 else (1, 1.5, 2, 3, 5, 7))
        ax.xaxis.set_major_locator(ticks)
        for row in np.flatnonzero(_is_pooled(rows)):
            ax.axhline(row - 0.5, color="0.8", linewidth=0.8)
        labels = [
            f"{wrapped(label)}\n{row.events:,} events in {row.rows:,}"
            for (label, *_), row in zip(rows.index, rows.itertuples(), strict=True)
        ]
        literal_ticks(ax.yaxis, labels)
        ax.set(xlabel=HORIZON_LABELS[self.metric], ylim=(len(rows) - 0.5, -0.5))


def subgroups_height(table: pd.DataFrame, n_models: int) -> float:
    """Return the inches that keep the rows of the plot apart."""
    lines = [wrapped(label).count("\n") + 2 for label in table.index.unique("subgroup")]
    return 1.2 + len(lines) * max(0.1 + 0.17 * max(lines), 0.15 * n_models)


def _is_pooled(rows: pd.DataFrame) -> Any:
    return np.asarray(rows.index.get_level_values("subgroup") == POOLED)
