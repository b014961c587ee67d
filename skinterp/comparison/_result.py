"""The result of a comparison."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from skinterp._data._checks import Floats, Ints
from skinterp.comparison import _figures, _page, _tables
from skinterp.metrics._intervals import contrasts_with


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison:
    """Scores, intervals and predictions of several models, as :func:`skinterp.compare` gives them.

    Attributes
    ----------
    scores : pandas.DataFrame
        A row per model, with the columns ``ibs`` (integrated Brier score), ``ipa`` (one minus
        its ratio to that of Kaplan-Meier), ``auc`` (mean cumulative/dynamic AUC),
        ``concordance`` (Harrell's), and at the horizon ``calibration_slope`` and
        ``observed_over_expected``.
    intervals : pandas.DataFrame
        Indexed by model and metric: ``estimate``, the 95% limits ``lower`` and ``upper``,
        and ``standard_error``.
    contrasts : pandas.DataFrame
        A row per pair of models and metric: ``model``, ``reference``, ``metric``,
        ``difference`` (model minus reference), ``lower``, ``upper``, ``standard_error`` and
        ``pvalue``, which is not adjusted for the number of comparisons.
    brier, auc : pandas.DataFrame of shape (n_times, n_models)
        The two scores over time. The AUC is NaN where no fold has a case and a control.
    predictions : dict of str to ndarray of shape (n_samples, n_times)
        Out-of-fold survival at `times`, in the order of the rows of ``X``.
    horizon_risks : pandas.DataFrame of shape (n_samples, n_models)
        Out-of-fold risk of the event by `horizon`, in the same order.
    times : ndarray of shape (n_times,)
        The distinct evaluation times, ascending.
    horizon : float
        Time of the calibration and the decision curve.
    folds : ndarray of shape (n_samples,)
        The fold in which each row was tested.
    y : structured array of shape (n_samples,)
        The outcome.
    failures : dict of str to str
        The error of each model that failed. Those models are in no table.
    leaks : dict
        The warning about each column that seems to give away the outcome, and each frozen model.
    fit_warnings : list of str
        The distinct warnings that the models raised, each with the names of those models.
    reference : str
        The model that summaries set the others against: "Ridge Cox", else the last one.
    null_name : str or None
        The name of the Kaplan-Meier baseline, if it was added.
    study : dict
        Size, events and follow-up of the cohort; the models, the seed and library versions.
    """

    scores: pd.DataFrame
    intervals: pd.DataFrame
    contrasts: pd.DataFrame
    brier: pd.DataFrame
    auc: pd.DataFrame
    predictions: dict[str, Floats]
    horizon_risks: pd.DataFrame
    times: Floats
    horizon: float
    folds: Ints
    y: Any
    failures: dict[str, str]
    leaks: dict[Any, str]
    fit_warnings: list[str]
    reference: str
    null_name: str | None
    study: dict[str, Any]

    def against(self, reference: str | None = None) -> pd.DataFrame:
        """Return the contrasts of every other model with one of them.

        Parameters
        ----------
        reference : str, default=None
            None takes the attribute `reference`.

        Returns
        -------
        pandas.DataFrame
            With the columns of `contrasts`; each difference is model minus `reference`.
        """
        reference = self.reference if reference is None else reference
        if self.scores.index.tolist() == [reference]:
            return self.contrasts.copy()
        return contrasts_with(self.contrasts, reference)

    def plot(self, *, reference: str | None = None) -> Any:
        """Draw the scores over time, calibration, the decision curve and the contrasts.

        Parameters
        ----------
        reference : str, default=None
            The model that the others are set against. None takes the attribute `reference`.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return _figures.overview(self, self.against(reference))

    def to_html(
        self,
        path: str | PathLike[str] | None = None,
        *,
        reference: str | None = None,
        title: str = "Comparison of survival models",
    ) -> str | None:
        """Write one self-contained page: cohort, tables, figures, method and versions.

        The page holds no row of data and runs no script.

        Parameters
        ----------
        path : str or path-like, default=None
            The file to write. None returns the page as text.
        reference : str, default=None
            The model that the others are set against. None takes the attribute `reference`.
        title : str, default="Comparison of survival models"
            The heading.

        Returns
        -------
        str or None
        """
        page = _page.render_page(self, self.against(reference), title)
        if path is None:
            return page
        Path(path).write_text(page, encoding="utf-8")
        return None

    def __repr__(self) -> str:
        return _tables.summary_text(self)

    def _repr_html_(self) -> str:
        return _page.render_summary(self)
