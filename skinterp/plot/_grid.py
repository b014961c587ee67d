"""A heat map of a search over interpolation method and anchor count."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from skinterp._utils._arguments import check_choice
from skinterp.plot._canvas import Display, literal_ticks

_PREFIX = "mean_test_"


class InterpolationGridDisplay(Display):
    """The cross-validated score of each method and anchor count, with the best one boxed.

    Make one with :meth:`from_estimator` or :meth:`from_cv_results`.

    Parameters
    ----------
    scores : pandas.DataFrame of shape (n_methods, n_anchor_counts)
        Higher is better; NaN where a pair failed or was not tried.
    label : str, default="Mean test score"
        The label of the colour bar.

    Attributes
    ----------
    image_ : matplotlib.image.AxesImage
    ax_ : matplotlib.axes.Axes
    figure_ : matplotlib.figure.Figure

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from skinterp.plot import InterpolationGridDisplay
    >>> results = {
    ...     "params": [{"method": "linear", "n_anchors": 5}, {"method": "pwe", "n_anchors": 5}],
    ...     "mean_test_score": [-0.17, -0.18],
    ... }
    >>> InterpolationGridDisplay.from_cv_results(results, ax=Figure().subplots()).scores
    n_anchors     5
    method
    linear    -0.17
    pwe       -0.18
    """

    def __init__(self, scores: pd.DataFrame, *, label: str = "Mean test score") -> None:
        if scores.isna().to_numpy().all():
            raise ValueError("scores holds no number: every candidate of the search failed.")
        self.scores = scores
        self.label = label

    @classmethod
    def from_estimator(cls, search: Any, *, metric: str | None = None, **kwargs: Any) -> Self:
        """Draw the results of a fitted search.

        Parameters
        ----------
        search : fitted search
            A search over ``method`` and ``n_anchors``, with any prefix.
        metric : str, default=None
            The name of the scorer; by default the one on which the search refits.
        **kwargs
            Passed to :meth:`from_cv_results`.

        Returns
        -------
        InterpolationGridDisplay
        """
        check_is_fitted(search, "cv_results_")
        if metric is None and f"{_PREFIX}{search.refit}" in search.cv_results_:
            metric = search.refit
        return cls.from_cv_results(search.cv_results_, metric=metric, **kwargs)

    @classmethod
    def from_cv_results(
        cls,
        cv_results: Mapping[str, Any],
        *,
        metric: str | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the ``cv_results_`` of a search, as a dict or a frame.

        Where other arguments were searched too, each cell shows its best candidate. Of a
        halving search only the first round is shown, in which all had the same resources.

        Parameters
        ----------
        cv_results : dict or pandas.DataFrame
            Of a search over ``method`` and ``n_anchors``, with any prefix.
        metric : str, default=None
            The name of the scorer, if there were several.
        ax : matplotlib.axes.Axes, default=None
            None makes a new figure.
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        InterpolationGridDisplay
        """
        scorers = [key.removeprefix(_PREFIX) for key in cv_results if key.startswith(_PREFIX)]
        metric = scorers[0] if metric is None and len(scorers) == 1 else metric
        check_choice("metric", metric, scorers)
        candidates = list(cv_results["params"])
        table = pd.DataFrame(
            {name: _values_of(candidates, name) for name in ("method", "n_anchors")}
        )
        table["score"] = np.asarray(cv_results[f"{_PREFIX}{metric}"], dtype=np.float64)
        if "iter" in cv_results:
            table = table[np.asarray(cv_results["iter"]) == 0]
        best = table.groupby(["method", "n_anchors"], sort=False)["score"].max().unstack()
        counts = sorted(best.columns, key=lambda n: np.inf if isinstance(n, str) else n)
        label = f"Mean test {metric}"
        if table.duplicated(["method", "n_anchors"]).any():
            label += "\n(best of the other arguments)"
        return cls(best.loc[table["method"].unique(), counts], label=label).plot(ax, **kwargs)

    def plot(
        self, ax: Any = None, *, values_format: str = ".4f", colorbar: bool = True, **kwargs: Any
    ) -> Self:
        """Draw the map. The colours span the better three quarters of the scores.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            None makes a new figure.
        values_format : str, default=".4f"
            The format of the number in each cell.
        colorbar : bool, default=True
            Add a colour bar.
        **kwargs
            Passed to ``Axes.imshow``.

        Returns
        -------
        InterpolationGridDisplay
        """
        ax, values = self._open(ax), self.scores.to_numpy(dtype=np.float64)
        defaults: dict[str, Any] = {"aspect": "auto", "cmap": "viridis"}
        # One very poor cell would give all the contenders the same colour.
        floor = np.nanquantile(values, 0.25)
        if floor < np.nanmax(values) and "norm" not in kwargs:
            defaults["vmin"] = floor
        self.image_ = ax.imshow(values, **defaults | kwargs)
        for (row, column), value in np.ndenumerate(values):
            is_dark = np.dot(self.image_.to_rgba(value)[:3], [0.3, 0.59, 0.11]) < 0.5
            ink = "white" if is_dark and np.isfinite(value) else "black"
            box = {"fill": False, "edgecolor": ink} if value == np.nanmax(values) else None
            text = format(value, values_format) if np.isfinite(value) else "n/a"
            ax.text(column, row, text, ha="center", va="center", color=ink, bbox=box)
        literal_ticks(ax.xaxis, self.scores.columns)
        literal_ticks(ax.yaxis, self.scores.index)
        ax.set(xlabel="Number of anchors", ylabel="Method")
        if colorbar:
            extend = "min" if np.nanmin(values) < self.image_.norm.vmin else "neither"
            bar = ax.figure.colorbar(self.image_, ax=ax, extend=extend)
            bar.set_label(self.label, parse_math=False)
        return self


def _values_of(candidates: list[dict[str, Any]], name: str) -> list[Any]:
    """Read one argument of each candidate; the outermost one, if several steps have it."""
    keys = sorted({key for params in candidates for key in params}, key=lambda key: (len(key), key))
    key = next((key for key in keys if key.rpartition("__")[2] == name), None)
    if key is None:
        raise ValueError(f"The search did not vary {name}; it varied {keys}.")
    return ["default" if params.get(key) is None else params[key] for params in candidates]
