"""A hazard ratio along one column: a curve with a band, or a point for each level."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd

from skinterp.plot._canvas import GUIDE, Display, format_time, literal_legend, style, wrapped
from skinterp.plot._group_styles import group_style
from skinterp.plot._ratios import no_effect, ratio_axis, ratio_column, ratio_label

_MARKERS = "so^DvP"
_MOST_SERIES = 12
_MOST_POINTS = 200
_FEW_VALUES = 10
_BINS = 40
# The share of the axes' height that the spread of the data takes.
_SPREAD = 0.12


class EffectDisplay(Display):
    """The hazard ratio of a column's values against its reference, on a logarithmic axis.

    :func:`~skinterp.inference.plot_effect` makes one from a model. Many numbers are drawn as a
    curve, levels as points, and a ratio at several times as a curve over time.

    Parameters
    ----------
    table : pandas.DataFrame
        As :func:`~skinterp.inference.effect` returns it, perhaps under a first level ``group``.
    spread : pandas.Series, default=None
        The weight of the rows by ``value``, or by ``group`` and ``value``.

    Attributes
    ----------
    lines_, bands_ : list of matplotlib artists
        The estimates and the limits of each series.
    spreads_ : list of matplotlib artists
        The histograms below a curve.
    ax_ : matplotlib.axes.Axes
    figure_ : matplotlib.figure.Figure

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, tabular_pipeline
    >>> from skinterp.inference import effect
    >>> from skinterp.plot import EffectDisplay
    >>> X, y = load_gbsg2()
    >>> model = tabular_pipeline(RidgeCox(alpha=0), splines=["age"]).fit(X, y)
    >>> EffectDisplay(effect(model, X, y, "age")).plot(Figure().subplots()).ax_.get_ylabel()
    'Hazard ratio against age = 53'
    """

    def __init__(self, table: pd.DataFrame, *, spread: pd.Series | None = None) -> None:
        is_effect = isinstance(table, pd.DataFrame) and len(table) and "value" in table.index.names
        if not (is_effect and {ratio_column(table), "lower", "upper"} <= set(table.columns)):
            raise ValueError("table must be a frame from inference.effect, indexed by value.")
        self.table = table
        self.spread = spread

    def plot(
        self,
        ax: Any = None,
        *,
        bands: bool = True,
        spread: bool = True,
        limits: tuple[float, float] | None = None,
        colors: Sequence[Any] | None = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the ratios.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            None makes a new figure.
        bands : bool, default=True
            Draw the confidence limits.
        spread : bool, default=True
            Show where the data lie: a histogram below a curve, or the count of each level.
        limits : (float, float), default=None
            The ends of the axis of ratios. By default it holds each limit, from 0.01 to 100 at
            most.
        colors : sequence of colors, default=None
            One for each series.
        **kwargs
            Passed to ``Axes.plot``.

        Returns
        -------
        EffectDisplay
        """
        rows, along = self._rows()
        keys = [name for name in self.table.index.names if name != along]
        series = dict(list(rows.groupby(keys, sort=False))) if keys else {(): rows}
        if len(series) > _MOST_SERIES:
            raise ValueError(f"One figure can show {_MOST_SERIES} series; got {len(series)}.")
        names = [", ".join(map(self._name, keys, key)) for key in series]
        looks = [
            style(group_style(i, colors) | {"label": name}, kwargs) for i, name in enumerate(names)
        ]
        self.lines_: list[Any] = []
        self.bands_: list[Any] = []
        self.spreads_: list[Any] = []
        shown = rows[["ratio", "lower", "upper"] if bands else ["ratio"]].to_numpy(float).ravel()
        is_curve = rows[along].dtype.kind == "f" and rows[along].nunique() > _FEW_VALUES
        if is_curve or along == "time":
            ax = self._open(ax, (6.8, 4.4 + 0.2 * len(names)))
            with_spread = spread and along == "value" and self.spread is not None
            ratio_axis(
                ax, "y", shown, limits, no_effect(self.table), room=_SPREAD if with_spread else 0
            )
            self._draw_curves(list(series.values()), along, looks, bands)
            if with_spread:
                self._draw_spread(list(series.values()), looks)
        else:
            self._draw_points(ax, rows, list(series.values()), looks, bands, spread)
            ratio_axis(self.ax_, "x", shown, limits, no_effect(self.table))
        self.ax_.spines[["top", "right"]].set_visible(False)
        if keys:
            labels = [wrapped(name, 50) for name in names]
            place = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.2}
            literal_legend(self.ax_, self.lines_, labels, frameon=False, handlelength=3, **place)
        return self

    def _rows(self) -> tuple[pd.DataFrame, str]:
        """Return the rows to draw, and the level of the index that runs along the figure."""
        rows = self.table.rename(columns={ratio_column(self.table): "ratio"}).reset_index()
        others = rows[rows["value"] != self.table.attrs.get("reference")]
        if "time" in rows and rows["time"].nunique() > others["value"].nunique() > 0:
            return others, "time"
        return rows, "value"

    def _name(self, level: str, value: Any) -> str:
        if level == "value":
            return f"{self._column} = {_spell(value)}"
        return f"time {format_time(value)}" if level == "time" else str(value)

    @property
    def _column(self) -> str:
        return str(self.table.attrs.get("column", "value"))

    def _label(self, width: int) -> str:
        attrs, label = self.table.attrs, ratio_label(self.table)
        if "reference" in attrs:
            label += f" against {self._name('value', attrs['reference'])}"
        return wrapped(label + (f", at {attrs['at']}" if attrs.get("at") else ""), width)

    def _draw_curves(
        self, series: list[pd.DataFrame], along: str, looks: list[dict[str, Any]], bands: bool
    ) -> None:
        ax = self.ax_
        ax.axhline(no_effect(self.table), **GUIDE)
        for rows, look in zip(series, looks, strict=True):
            rows = rows.sort_values(along)
            self.lines_ += ax.plot(rows[along], rows["ratio"], **look)
            if not bands:
                continue
            edges = rows[along], rows["lower"], rows["upper"]
            self.bands_.append(
                ax.fill_between(*edges, color=look["color"], alpha=0.12, linewidth=0)
            )
            if len(series) > 1:  # In grey, only its edges tell whose a band is.
                thin = {"linewidth": 0.6, "alpha": 0.6, "label": None, "gid": None}
                ax.plot(edges[0], np.transpose(edges[1:]), **(look | thin))
        ax.set_xlabel("Time" if along == "time" else wrapped(self._column, 70), parse_math=False)
        ax.set_ylabel(self._label(45), parse_math=False)

    def _draw_spread(self, series: list[pd.DataFrame], looks: list[dict[str, Any]]) -> None:
        assert self.spread is not None
        ends = pd.concat(series)["value"].agg(["min", "max"]).to_numpy()
        values = np.unique(self.spread.index.get_level_values("value"))
        # Bins that are whole steps of a rounded column hold equal numbers of its values.
        step = np.diff(values).min(initial=np.ptp(ends))
        width = step * np.ceil(np.ptp(ends) / _BINS / step)
        start = values[values <= ends[0]].max(initial=ends[0] - step) - step / 2
        edges = np.arange(start, ends[1] + width, width)
        parts = [(self.spread, {"color": "0.65", "fill": True})]
        if self.spread.index.nlevels > 1:
            pens = ({key: look[key] for key in ("color", "linestyle")} for look in looks)
            own = (self.spread.loc[rows["group"].iloc[0]] for rows in series)
            parts = list(zip(own, pens, strict=True))
        counts = [np.histogram(each.index, edges, weights=each)[0] for each, _ in parts]
        for count, (_, look) in zip(counts, parts, strict=True):
            height = 0.9 * _SPREAD * count / (np.max(counts) or 1)
            below = {"transform": self.ax_.get_xaxis_transform(), "linewidth": 0.8}
            self.spreads_.append(self.ax_.stairs(height, edges, **below, **look))

    def _draw_points(
        self,
        ax: Any,
        rows: pd.DataFrame,
        series: list[pd.DataFrame],
        looks: list[dict[str, Any]],
        bands: bool,
        spread: bool,
    ) -> None:
        if len(rows) > _MOST_POINTS:
            raise ValueError(f"One figure can show {_MOST_POINTS} points; got {len(rows)}.")
        values = pd.Index(rows["value"].unique())
        labels = [wrapped(_spell(value), 32) for value in values]
        if spread and self.spread is not None:
            counts = self.spread.groupby(level="value").sum()
            if counts.index.dtype.kind != "f" or counts.index.isin(values).all():
                sizes = counts.reindex(values, fill_value=0)
                labels = [f"{text}\n(n = {n:,.0f})" for text, n in zip(labels, sizes, strict=True)]
        lines = max(label.count("\n") + 1 for label in labels)
        widest = max(len(line) for label in labels for line in label.split("\n"))
        row = max(0.2 * lines + 0.1, 0.2 * len(series) + 0.1)
        ax = self._open(ax, (6.4 + 0.1 * widest, 1.5 + row * len(values) + 0.3 * len(series)))
        ax.axvline(no_effect(self.table), **GUIDE)
        for i, (own, look) in enumerate(zip(series, looks, strict=True)):
            at = values.get_indexer(own["value"]) + 0.7 * ((i + 0.5) / len(series) - 0.5)
            marker = {"marker": _MARKERS[i % len(_MARKERS)]}
            self.lines_ += ax.plot(own["ratio"], at, **(marker | look | {"linestyle": "none"}))
            if bands:
                ends = (
                    own[end].clip(1e-300 if no_effect(self.table) else None, 1e300)
                    for end in ("lower", "upper")
                )
                self.bands_.append(ax.hlines(at, *ends, look["color"]))
        ax.set_yticks(range(len(values)), labels, parse_math=False)
        ax.set_ylim(len(values) - 0.5, -0.5)
        ax.set_ylabel(wrapped(self._column, max(16, int(9 * row * len(values)))), parse_math=False)
        ax.set_xlabel(self._label(55), parse_math=False)


def _spell(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)
