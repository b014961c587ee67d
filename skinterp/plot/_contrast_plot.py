"""A forest plot of paired differences between models."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from skinterp._checks import check_outcome, check_pairing
from skinterp._nesting import model_curves, unwrap
from skinterp._utils._arguments import check_choice
from skinterp.metrics import (
    SCORE_AT_A_TIME,
    TAKEN,
    Evaluation,
    Prediction,
    contrast_table,
    contrasts_with,
    estimate_of,
    model_ranking,
    plan_evaluation,
    read_curves,
    readable_for,
    resolve_cause,
)
from skinterp.plot._canvas import GUIDE, Display, literal_ticks, literal_title, wrapped

_LABELS = {
    "ibs": "Difference in IBS (left is better)",
    "ipa": "Difference in IPA (right is better)",
    "auc": "Difference in mean AUC (right is better)",
    "concordance": "Difference in concordance (right is better)",
}
_AT_HORIZON = {
    "brier": "Difference in Brier score (left is better)",
    "ipa": "Difference in IPA (right is better)",
    "auc": "Difference in AUC (right is better)",
    "concordance_ipcw": "Difference in Uno's concordance (right is better)",
}


class ContrastDisplay(Display):
    """Each model's difference from a reference model, with its 95% interval.

    Make one with :meth:`from_comparison` after cross-validation, or with
    :meth:`from_estimator` or :meth:`from_predictions` on a test set.

    Parameters
    ----------
    contrasts : pandas.DataFrame
        As ``Comparison.against`` returns it: the rows share their ``reference``.
    metric : {"ibs", "ipa", "auc", "concordance"}, default="ibs"
        The score to draw. The IPA needs a comparison. Of contrasts at the horizon, it is
        ``"brier"``, ``"ipa"``, ``"auc"`` or ``"concordance_ipcw"``.

    Attributes
    ----------
    points_, intervals_ : matplotlib collections
    ax_ : matplotlib.axes.Axes
    figure_ : matplotlib.figure.Figure

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import KaplanMeier, RidgeCox, tabular_pipeline
    >>> from skinterp.plot import ContrastDisplay
    >>> X, y = load_gbsg2()
    >>> models = {"Cox": RidgeCox(10), "Null": KaplanMeier()}
    >>> fitted = {key: tabular_pipeline(m).fit(X[::2], y[::2]) for key, m in models.items()}
    >>> display = ContrastDisplay.from_estimator(fitted, X[1::2], y[1::2], ax=Figure().subplots())
    >>> display.contrasts[["model", "reference", "metric"]]
      model reference metric
    0   Cox      Null    ibs
    """

    def __init__(self, contrasts: pd.DataFrame, *, metric: str = "ibs") -> None:
        labels = _AT_HORIZON if (contrasts["metric"] == "brier").any() else _LABELS
        check_choice("metric", metric, labels)
        if contrasts["reference"].nunique() != 1:
            raise ValueError("contrasts must set one or more models against a single reference.")
        check_choice("metric", metric, contrasts["metric"].unique())
        self.contrasts = contrasts[contrasts["metric"] == metric].reset_index(drop=True)
        self.metric = metric
        self._label = labels[metric]

    @classmethod
    def from_comparison(
        cls,
        comparison: Any,
        *,
        metric: str = "ibs",
        reference: str | None = None,
        at_horizon: bool = False,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Draw the contrasts of a comparison or a validation, with its weights and groups.

        Parameters
        ----------
        comparison : Comparison
            The result of :func:`~skinterp.compare` or :func:`~skinterp.validate`.
        metric : {"ibs", "ipa", "auc", "concordance"}, default="ibs"
            The score to draw.
        reference : str, default=None
            The model that the others are set against; by default the comparison's own.
        at_horizon : bool, default=False
            Draw a score at the horizon, which an array of risks has too. `metric` is then
            ``"brier"``, ``"ipa"``, ``"auc"`` or ``"concordance_ipcw"``.
        ax : matplotlib.axes.Axes, default=None
            None makes a new figure.
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        ContrastDisplay
        """
        contrasts = comparison.against(reference, at_horizon=at_horizon)
        return cls(contrasts, metric=metric).plot(ax, **kwargs)

    @classmethod
    def from_estimator(
        cls,
        estimators: Mapping[str, Any],
        X: Any,
        y: Any,
        times: ArrayLike | None = None,
        *,
        cause: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Contrast fitted estimators on rows that none of them was trained on.

        Parameters
        ----------
        estimators : dict of str to fitted estimator
            Two or more models that give survival curves.
        X : array-like of shape (n_samples, n_features)
            Rows to predict.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Times and events.
        times : array-like of shape (n_times,), default=None
            By default, 100 even steps from the 10th to the 90th percentile of event times.
        cause : str or int, default=None
            With competing causes, the one whose risk is judged; by default the first.
        **kwargs
            As for :meth:`from_predictions`.

        Returns
        -------
        ContrastDisplay
        """
        _check_named(estimators, "estimators")
        check_pairing(X, y)
        fitted = {name: unwrap(model, X) for name, model in estimators.items()}
        curves = {name: model_curves(*pair) for name, pair in fitted.items()}
        evaluation = _plan(y, curves, times, cause)
        predicted = {
            name: evaluation.read(batch, model_ranking(*fitted[name], batch, evaluation.cause))
            for name, batch in curves.items()
        }
        return cls._from_test_set(evaluation, predicted, **kwargs)

    @classmethod
    def from_predictions(
        cls,
        y: Any,
        curves: Mapping[str, Any],
        times: ArrayLike | None = None,
        *,
        metric: str = "ibs",
        reference: str | None = None,
        cause: Any = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Contrast the curves that several models predict for a test set.

        The intervals cover the sampling of its subjects, taken as independent.

        Parameters
        ----------
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Times and events.
        curves : dict of str to SurvivalCurves
            The curves of two or more models.
        times : array-like of shape (n_times,), default=None
            By default, 100 even steps from the 10th to the 90th percentile of event times.
        metric : {"ibs", "auc", "concordance"}, default="ibs"
            The score to draw.
        reference : str, default=None
            The model that the others are set against; by default the last.
        cause : str or int, default=None
            With competing causes, the one whose risk is judged; by default the first.
        ax : matplotlib.axes.Axes, default=None
            None makes a new figure.
        **kwargs
            Passed to :meth:`plot`.

        Returns
        -------
        ContrastDisplay
        """
        _check_named(curves, "curves")
        evaluation = _plan(y, curves, times, cause)
        predicted = {
            name: evaluation.read(read_curves(batch, len(evaluation.outcome), f"curves['{name}']"))
            for name, batch in curves.items()
        }
        options = {"metric": metric, "reference": reference, "ax": ax}
        return cls._from_test_set(evaluation, predicted, **options, **kwargs)

    @classmethod
    def _from_test_set(
        cls,
        evaluation: Evaluation,
        predictions: dict[str, Prediction],
        *,
        metric: str = "ibs",
        reference: str | None = None,
        **kwargs: Any,
    ) -> Self:
        if metric != "concordance":
            evaluation.outcome.refuse_beyond(TAKEN, SCORE_AT_A_TIME)
        unit, estimates = evaluation.outcome.units(), {}
        for name, predicted in predictions.items():
            scores = evaluation.assess(predicted).scores
            estimates[name] = {key: estimate_of(score, unit) for key, score in scores.items()}
        reference = list(predictions)[-1] if reference is None else reference
        return cls(contrasts_with(contrast_table(estimates), reference), metric=metric).plot(
            **kwargs
        )

    def plot(self, ax: Any = None, *, color: Any = "C0") -> Self:
        """Draw the differences and their intervals.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, default=None
            None makes a new figure.
        color : color or sequence of colors, default="C0"
            One for all models, or one for each.

        Returns
        -------
        ContrastDisplay
        """
        table, rows = self.contrasts, np.arange(len(self.contrasts))
        ax = self._open(ax, (6.4, 1.4 + 0.4 * len(rows)))
        ax.axvline(0, **GUIDE)
        self.intervals_ = ax.hlines(rows, table["lower"], table["upper"], colors=color, linewidth=2)
        self.points_ = ax.scatter(table["difference"], rows, color=color, zorder=3)
        literal_ticks(ax.yaxis, table["model"].map(wrapped))
        literal_title(ax, wrapped(f"Against {table['reference'][0]}", 34))
        ax.set(xlabel=self._label, ylim=(len(rows) - 0.4, -0.6))
        ax.locator_params(axis="x", nbins=4)
        return self


def _plan(y: Any, curves: Mapping[str, Any], times: ArrayLike | None, cause: Any) -> Evaluation:
    """Plan for the cause asked for, or else the one that the Fine-Gray models know."""
    outcome = check_outcome(y)
    each = [read_curves(one, len(outcome), f"curves['{name}']") for name, one in curves.items()]
    cause = resolve_cause(outcome, cause, next((one for one in each if one._partial_cause), None))
    spans = (readable_for(one, outcome.entry) for one in each)
    return plan_evaluation(outcome, times, None, cause=cause, spans=spans)


def _check_named(models: Any, name: str) -> None:
    if not isinstance(models, Mapping) or len(models) < 2:
        raise ValueError(f"{name} must be a dict that holds two or more models by name.")
