"""The coefficients of a lasso along its penalties, above their cross-validated score."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from skinterp._nesting import children, descendants, survival_tags
from skinterp._utils._arguments import check_number
from skinterp.plot._canvas import GUIDE, Display, literal_legend, model_styles, new_figure, wrapped


class LassoPathDisplay(Display):
    """How terms enter a `LassoCox` as its penalty falls, and where cross-validation stopped it.

    Make one with :meth:`from_estimator`.

    Parameters
    ----------
    coefficients : pandas.DataFrame of shape (n_alphas, n_terms)
        Indexed by the penalty, from the largest down. A penalty of 0 is not drawn.
    scores : pandas.DataFrame of shape (n_alphas, n_folds), default=None
        Each fold's held-out log partial likelihood. Without them there is one panel.
    alpha : float, default=None
        The chosen penalty, which gets a vertical line.

    Attributes
    ----------
    ax_ : matplotlib.axes.Axes
        The panel of the coefficients.
    score_ax_ : matplotlib.axes.Axes or None
    figure_ : matplotlib.figure.Figure

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import LassoCox, tabular_pipeline
    >>> from skinterp.plot import LassoPathDisplay
    >>> model = tabular_pipeline(LassoCox([90, 30, 10], cv=3)).fit(*load_gbsg2())
    >>> display = LassoPathDisplay.from_estimator(model, ax=Figure().subplots(2))
    >>> display.coefficients["pnodes"].gt(0).tolist()
    [True, True, True]
    """

    def __init__(
        self,
        coefficients: pd.DataFrame,
        *,
        scores: pd.DataFrame | None = None,
        alpha: float | None = None,
    ) -> None:
        if (coefficients.index > 0).sum() < 2:
            raise ValueError(
                "A path needs two positive penalties or more. Fit LassoCox with alpha='auto', or "
                "with a sequence of penalties."
            )
        self.coefficients, self.scores, self.alpha = coefficients, scores, alpha

    @classmethod
    def from_estimator(
        cls, estimator: Any, *, names: Sequence[str] | None = None, ax: Any = None, **kwargs: Any
    ) -> Self:
        """Draw the path of a fitted model.

        Parameters
        ----------
        estimator : fitted estimator
            A `LassoCox`, bare or inside Pipelines, searches and wrappers. Of a `CauseSpecific`,
            pass one of its ``estimators_``.
        names : list of str, default=None
            Of the model's columns; by default what the Pipeline or the frame calls them.
        ax : matplotlib.axes.Axes or a pair of them, default=None
            None makes a new figure. A single one gets the coefficients alone.
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        LassoPathDisplay
        """
        check_is_fitted(estimator)
        if len(found := _fitted_lassos(estimator)) != 1:
            raise ValueError(
                f"estimator must hold one fitted LassoCox; it holds {len(found)}. Of several, "
                "pass the one to draw, such as model.estimators_[cause]."
            )
        (model,) = found
        names = _term_names(estimator, model) if names is None else list(names)
        if len(names) != len(model.coef_):
            raise ValueError(f"names has {len(names)} items for {len(model.coef_)} columns.")
        alphas, scores = pd.Index(model.alphas_, name="alpha"), None
        if model.cv_results_ is not None:
            scores = pd.DataFrame(model.cv_results_, index=alphas).filter(like="split")
        path = pd.DataFrame(model.coef_path_.T, index=alphas, columns=names)
        return cls(path, scores=scores, alpha=model.alpha_).plot(ax, **kwargs)

    def plot(self, ax: Any = None, *, n_labels: int = 9) -> Self:
        """Draw the path. The score is the gain over the largest penalty, with one standard error.

        Parameters
        ----------
        ax : matplotlib.axes.Axes or a pair of them, default=None
            None makes a new figure. A single one gets the coefficients alone.
        n_labels : int, default=9
            The terms with the largest coefficients at `alpha` get a colour and a name.

        Returns
        -------
        LassoPathDisplay
        """
        check_number("n_labels", n_labels, low=0, integer=True)
        if ax is None:
            heights = [2] if self.scores is None else [2, 1]
            figure = new_figure((7.5, 2 + 1.3 * sum(heights)), managed=True)
            ax = figure.subplots(len(heights), sharex=True, height_ratios=heights)
        axes = np.ravel(ax)[: 1 if self.scores is None else 2]
        self._draw_path(self._open(axes[0]), n_labels)
        self.score_ax_ = axes[1] if len(axes) == 2 else None
        if self.score_ax_ is not None and self.scores is not None:
            _draw_gain(self.score_ax_, self.scores[self.scores.index > 0])
        path = self.coefficients[self.coefficients.index > 0]
        top = self.ax_.twiny()
        for panel in *axes, top:
            panel.set(xscale="log", xlim=(path.index.max() * 1.02, path.index.min() / 1.02))
        marked = path.iloc[np.unique(np.linspace(0, len(path) - 1, 7).astype(int))]
        top.set_xticks(marked.index, np.count_nonzero(marked, axis=1))
        top.set_xlabel("Terms in the model")
        top.minorticks_off()
        for panel in axes:
            panel.set_xticks(marked.index, [f"{alpha:.3g}" for alpha in marked.index])
            panel.minorticks_off()
            if self.alpha:
                panel.axvline(self.alpha, linestyle="--", **GUIDE)
        axes[-1].set_xlabel("Penalty (alpha)")
        return self

    def _draw_path(self, ax: Any, n_labels: int) -> None:
        path = self.coefficients[self.coefficients.index > 0]
        path = path.loc[:, path.any().to_numpy()]
        alphas, values = path.index.to_numpy(), path.to_numpy()
        size = np.abs(values[np.abs(alphas - (self.alpha or 0)).argmin()])
        named = np.argsort(-size, kind="stable")[: min(n_labels, np.count_nonzero(size))]
        if (others := np.delete(values, named, axis=1)).size:
            ax.plot(alphas, others, color="0.75", linewidth=0.7)
        styles = model_styles(list(map(str, named))).values()
        lines = [ax.plot(alphas, values[:, j], **s)[0] for j, s in zip(named, styles, strict=True)]
        if lines:
            labels = [wrapped(name) for name in path.columns[named]]
            literal_legend(ax, lines, labels, loc="upper left", bbox_to_anchor=(1, 1))
        ax.axhline(0, **GUIDE)
        ax.set_ylabel("Coefficient")


def _draw_gain(ax: Any, scores: pd.DataFrame) -> None:
    # Folds differ far more in their level than in their gain, so each is compared with itself.
    gains = scores - scores.iloc[0]
    total, error = gains.sum(axis=1), gains.std(axis=1).fillna(0) * np.sqrt(gains.shape[1])
    ax.fill_between(scores.index, total - error, total + error, color="0.88", linewidth=0)
    ax.plot(scores.index, total, color="black")
    ax.set_ylabel("Held-out gain in\nlog likelihood")


def _fitted_lassos(estimator: Any) -> list[Any]:
    """List those that predict: a wrapper's own fits, or else, as in a Pipeline, its arguments."""
    if survival_tags(estimator).selects:
        return [estimator] if estimator.__sklearn_is_fitted__() else []
    given = list(children(estimator))
    own = [part for part in children(estimator, fitted=True) if not any(part is g for g in given)]
    found = [[model for part in parts for model in _fitted_lassos(part)] for parts in (own, given)]
    return found[0] or found[1]


def _term_names(estimator: Any, model: Any) -> list[str]:
    """Return what the nearest Pipeline around the model, or else the model, calls its columns."""
    names = vars(model).get("feature_names_in_")
    for part in descendants(estimator, fitted=True) if names is None else ():
        if isinstance(part, Pipeline) and len(part) > 1 and model in _fitted_lassos(part):
            try:
                names = part[:-1].get_feature_names_out()
            except AttributeError:  # a step that cannot name its output
                names = None
    return [f"x{j}" for j in range(len(model.coef_))] if names is None else list(map(str, names))
