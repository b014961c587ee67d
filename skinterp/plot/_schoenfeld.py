"""Schoenfeld residuals against time, a panel for each term."""

import textwrap
from typing import Any, Self

import numpy as np
import pandas as pd

from skinterp.plot._canvas import Display, literal_title, new_figure
from skinterp.plot._hazard_ratio_plot import format_pvalue

_MOST_PANELS = 30
_MOST_POINTS = 2000
_TITLE_WIDTH = 32  # characters


class SchoenfeldDisplay(Display):
    """How each effect of a Cox model changes over follow-up; a level curve means no change.

    :func:`~skinterp.inference.plot_schoenfeld` makes one, with all of its parts, from a model.

    Parameters
    ----------
    residuals : pandas.DataFrame of shape (n_events, n_terms)
        Indexed by time: the plain ones of :func:`~skinterp.inference.residuals`, or scaled ones.
    smooth : pandas.DataFrame, default=None
        Indexed by term and time, with the columns ``estimate``, ``lower`` and ``upper``.
    terms : pandas.DataFrame, default=None
        For scaled residuals, by term: the ``coef`` around which they lie, the ``pvalue`` of the
        test of proportional hazards, and the ``label`` of the vertical axis.

    Attributes
    ----------
    axes_ : ndarray of matplotlib.axes.Axes, of shape (n_terms,)
    ax_ : matplotlib.axes.Axes
        The first of them.
    figure_ : matplotlib.figure.Figure

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox
    >>> from skinterp.inference import residuals
    >>> from skinterp.plot import SchoenfeldDisplay
    >>> X, y = load_gbsg2()
    >>> X = X[["age", "pnodes"]]
    >>> plain = residuals(RidgeCox(alpha=0).fit(X, y), X, y, kind="schoenfeld")
    >>> SchoenfeldDisplay(plain).plot(Figure().subplots(2)).axes_[1].get_title()
    'pnodes'
    """

    def __init__(
        self,
        residuals: pd.DataFrame,
        *,
        smooth: pd.DataFrame | None = None,
        terms: pd.DataFrame | None = None,
    ) -> None:
        if not (isinstance(residuals, pd.DataFrame) and residuals.index.name == "time"):
            raise ValueError(
                "residuals must be a frame indexed by time, as inference.residuals(..., "
                "kind='schoenfeld') gives. To draw from a model, call inference.plot_schoenfeld."
            )
        if not 0 < residuals.shape[1] <= _MOST_PANELS:
            raise ValueError(
                f"One figure can show 1 to {_MOST_PANELS} terms; got {residuals.shape[1]}. "
                "Select some, as with plot_schoenfeld(..., columns=[...])."
            )
        self.residuals = residuals
        self.smooth = smooth
        self.terms = terms

    def plot(self, ax: Any = None, *, points: bool = True, color: Any = "#0072B2") -> Self:
        """Draw the residuals, their smooth curve with its band, and the fitted constant.

        Parameters
        ----------
        ax : matplotlib.axes.Axes or array-like of them, default=None
            One for each term. None makes a new figure.
        points : bool, default=True
            Show the residuals; of more than 2,000, an evenly spread sample. Without them the
            axis fits the band, which shows a drift better.
        color : color, default="#0072B2"
            Of the curve and its band.

        Returns
        -------
        SchoenfeldDisplay
        """
        n_terms = self.residuals.shape[1]
        self.axes_ = _new_panels(n_terms) if ax is None else np.ravel(ax)
        if len(self.axes_) != n_terms:
            raise ValueError(f"ax must hold {n_terms} axes, one per term; got {len(self.axes_)}.")
        self._open(self.axes_[0])
        shown = self.residuals.sort_index().iloc[:: len(self.residuals) // _MOST_POINTS + 1]
        for panel, (term, values) in zip(self.axes_, shown.items(), strict=True):
            if points:
                panel.plot(values.index, values.to_numpy(), ".", color="0.6", ms=2.5, zorder=1)
            if self.smooth is not None:
                curve = self.smooth.loc[term]
                band = curve.index, curve["lower"], curve["upper"]
                panel.fill_between(*band, color=color, alpha=0.2, linewidth=0)
                panel.plot(curve["estimate"], color=color, linewidth=1.8, zorder=3)
            self._label(panel, term)
        return self

    def _label(self, panel: Any, term: Any) -> None:
        title, level, label = textwrap.fill(str(term), _TITLE_WIDTH), 0.0, "Schoenfeld residual"
        if self.terms is not None:
            level, pvalue, label = self.terms.loc[term, ["coef", "pvalue", "label"]]
            if written := format_pvalue(pvalue):
                title += f"\nP < {written[1:]}" if written[0] == "<" else f"\nP = {written}"
        panel.axhline(level, color="black", linewidth=0.9, linestyle="--", zorder=2)
        literal_title(panel, title)
        panel.set(xlabel="Time", ylabel=label)
        panel.spines[["top", "right"]].set_visible(False)


def _new_panels(count: int) -> Any:
    across = 2 if count == 4 else min(count, 3)
    down = -(-count // across)
    figure = new_figure((max(3.1 * across, 4.5), 2.6 * down + 0.4), managed=True)
    return np.array([figure.add_subplot(down, across, i + 1) for i in range(count)])
