"""The result of a comparison or a validation."""

from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from skinterp._checks import check_outcome, read_subgroups
from skinterp._utils._arguments import Floats, Ints
from skinterp.comparison import report
from skinterp.comparison._study import make_exhibits
from skinterp.comparison._subgroups import Risks, subgroup_scores
from skinterp.metrics import Evaluation, contrasts_with

# More groups than this are patients rather than hospitals.
_MAX_GROUPS_REPORTED = 20


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Comparison:
    """Scores and predictions, as :func:`skinterp.compare` and :func:`skinterp.validate` give them.

    Attributes
    ----------
    scores : pandas.DataFrame
        A row per model, with the columns ``ibs`` (integrated Brier score), ``ipa`` (one minus
        its ratio to that of Kaplan-Meier), ``auc`` (mean cumulative/dynamic AUC),
        ``concordance`` (Harrell's), and at the horizon ``calibration_slope`` and
        ``observed_over_expected``. An array of risks has none of the first three.
    intervals : pandas.DataFrame
        Indexed by model and metric: ``estimate``, the 95% limits ``lower`` and ``upper``,
        and ``standard_error``.
    contrasts : pandas.DataFrame
        A row per pair of models and metric: ``model``, ``reference``, ``metric``,
        ``difference`` (model minus reference), ``lower``, ``upper``, ``standard_error`` and
        ``pvalue``, which is not adjusted for the number of comparisons.
    at_horizon : pandas.DataFrame
        Like `intervals`, for the risks by `horizon` alone: ``brier``, ``ipa``, ``auc``,
        ``concordance_ipcw`` (Uno's), ``observed_over_expected``, ``calibration_slope``
        (logistic), ``hazard_slope`` (Cox or Fine-Gray), and the mean, median and 90th percentile
        of the distance from the smooth calibration curve: ``ici``, ``e50`` and ``e90``.
    horizon_contrasts : pandas.DataFrame
        Like `contrasts`, for the scores of `at_horizon`.
    brier, auc : pandas.DataFrame of shape (n_times, n_models)
        The two scores over time. The AUC is NaN where no fold has a case and a control.
    predictions : dict of str to ndarray of shape (n_samples, n_times)
        Out-of-fold survival at `times`, in the order of the rows of ``X``; NaN for a row that
        was never tested. With causes, it is one minus the incidence of `cause`. Past 20 million
        values per model, ``compare`` keeps them in single precision.
    horizon_risks : pandas.DataFrame of shape (n_samples, n_models)
        Out-of-fold risk of the event by `horizon`, in the same order.
    times : ndarray of shape (n_times,)
        The distinct evaluation times, ascending.
    horizon : float
        Time of `at_horizon`, the calibration and the decision curve.
    cause : str or None
        The cause whose risk was judged, if there are competing ones.
    censoring : {"marginal", "conditional"}
        The censoring weights that were used.
    folds : ndarray of shape (n_samples,)
        The fold in which each row was tested, or -1 if in none. All are 0 after ``validate``.
    y : structured array of shape (n_samples,)
        The outcome.
    groups, sample_weight : ndarray of shape (n_samples,) or None
        As they were given.
    failures : dict of str to str
        The error of each model that failed. Those models are in no table.
    leaks : dict
        After ``validate``, the warning about each model that was fitted on these rows.
    fit_warnings : list of str
        The other warnings that were raised, each with the names of the models that raised it.
    reference : str
        The model that summaries set the others against: the Cox baseline, else the last one.
    null_name : str or None
        The name of the Kaplan-Meier or Aalen-Johansen baseline, if it was added.
    study : dict
        Size, events and follow-up of the cohort; its blanks; the models, the seed and the versions.
    estimators : dict of str to list of estimator, or None
        With ``return_estimators=True``, each model but `null_name` as it was fitted for each fold.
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
    at_horizon: pd.DataFrame
    horizon_contrasts: pd.DataFrame
    cause: str | None
    censoring: str
    groups: Any
    sample_weight: Floats | None
    estimators: dict[str, list[Any]] | None = None
    # What `by` needs to score the rows again; the last two are of the tested rows alone.
    _row_labels: pd.Index | None = field(init=False)
    _unit: Ints | None = field(init=False)
    _propensity: Floats | None = field(init=False)
    _horizon_survival: dict[str, Any] = field(init=False)
    # The row of each patient, where ``validate`` scored a table of counts.
    _patients: Ints | None = field(init=False, default=None)

    @classmethod
    def _of(cls, **fields: Any) -> Self:
        result = cls(**{name: value for name, value in fields.items() if name[0] != "_"})
        vars(result).update(fields)
        return result

    def against(self, reference: str | None = None, *, at_horizon: bool = False) -> pd.DataFrame:
        """Return the contrasts of every other model with one of them.

        Parameters
        ----------
        reference : str, default=None
            None takes the attribute `reference`.
        at_horizon : bool, default=False
            Take the scores of `at_horizon`, instead of those over time.

        Returns
        -------
        pandas.DataFrame
            With the columns of `contrasts`; each difference is model minus `reference`.
        """
        reference = self.reference if reference is None else reference
        contrasts = self.horizon_contrasts if at_horizon else self.contrasts
        if self.scores.index.tolist() == [reference]:
            return contrasts.copy()
        return contrasts_with(contrasts, reference)

    def by(self, labels: Any) -> pd.DataFrame:
        """Return `at_horizon` within each hospital or subgroup, and pooled over them.

        Each subgroup is scored as a cohort of its own, with its own censoring and, for the
        IPA, its own Kaplan-Meier risk. A score needs 5 subjects with the event by the horizon
        and 5 known to be without; the slopes and the smooth curve need 10 of each.

        The subgroup ``"pooled"`` is DerSimonian and Laird's random-effects mean of those that
        have the score: on the log scale for the ratio, and the logit for AUC and concordance. Its
        interval is Student's, and allows for groups that have rows in several subgroups.

        Parameters
        ----------
        labels : array-like of shape (n_samples,)
            The subgroup of each row, in the order of the rows of ``y``. Stray spaces and the
            letter case of a word make no subgroup of their own.

        Returns
        -------
        pandas.DataFrame
            Indexed by subgroup, model and metric, with the columns of `at_horizon`, then the
            subgroup's ``rows``, ``events`` and ``events_by_horizon``. Where a score is NaN, or
            pooled over only some subgroups, ``reason`` says so; it is empty otherwise.
        """
        codes, names = read_subgroups(labels, len(self.folds), self._row_labels)
        evaluation, risks, rows = self._scored()
        fold, frozen = self.folds[rows], self.study["frozen"]
        among_tested = np.cumsum(self.folds >= 0)[rows] - 1
        models = {
            name: Risks(risks[name].to_numpy(), survival[among_tested], fold * (name not in frozen))
            for name, survival in self._horizon_survival.items()
        }
        return subgroup_scores(evaluation, models, codes[rows], names)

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
        findings = self._findings(reference)
        return report.overview(findings, self._exhibits(findings))

    def to_html(
        self,
        path: str | PathLike[str] | None = None,
        *,
        reference: str | None = None,
        title: str | None = None,
        by: Any = None,
        time_unit: str | None = None,
    ) -> str | None:
        """Write one self-contained page: verdict, cohort, tables, figures, warnings and method.

        The page holds no row of data and runs no script, and prints on A4.

        Parameters
        ----------
        path : str or path-like, default=None
            The file to write. None returns the page as text.
        reference : str, default=None
            The model that the others are set against. None takes the attribute `reference`.
        title : str, default=None
            The heading; by default "Comparison of survival models", or "Validation of ...".
        by : array-like of shape (n_samples,), default=None
            Labels of subgroups to report, as for :meth:`by`. None takes the groups, if there
            are at most 20.
        time_unit : str, default=None
            The unit of the times in ``y``, such as "days", for the text, tables and figures.

        Returns
        -------
        str or None
        """
        if not (time_unit is None or isinstance(time_unit, str)):
            raise ValueError(f'time_unit must be a word, such as "days"; got {time_unit!r}.')
        findings = replace(self._findings(reference), time_unit=time_unit and time_unit.strip())
        if by is None and (self.study["n_groups"] or np.inf) <= _MAX_GROUPS_REPORTED:
            by = check_outcome(self.y).group if self.groups is None else self.groups
        subgroups = None if by is None else self.by(by)
        if title is None:
            title = f"{'Comparison' if self.study['n_folds'] else 'Validation'} of survival models"
        page = report.render_page(findings, self._exhibits(findings), subgroups, title)
        if path is None:
            return page
        Path(path).write_text(page, encoding="utf-8")
        return None

    def __repr__(self) -> str:
        return report.summary_text(self._findings(None))

    def _repr_html_(self) -> str:
        return report.render_summary(self._findings(None))

    def _scored(self) -> tuple[Evaluation, pd.DataFrame, Ints]:
        """Return the patients who were scored, their risks and the row of each."""
        rows, weight = self._patients, None
        if rows is None:
            rows = np.flatnonzero(self.folds >= 0)
            weight = None if self.sample_weight is None else self.sample_weight[rows]
        outcome = check_outcome(self.y).with_group(self._unit)[rows]
        evaluation = Evaluation(
            outcome, np.empty(0), self.horizon, self.cause, weight, self._propensity
        )
        return evaluation, self.horizon_risks.iloc[rows], rows

    def _exhibits(self, findings: report.Findings) -> report.Exhibits:
        evaluation, risks, _ = self._scored()
        return make_exhibits(evaluation, risks[findings.informed])

    def _findings(self, reference: str | None) -> report.Findings:
        failures = [f"Model '{name}' failed: {error}" for name, error in self.failures.items()]
        return report.Findings(
            study=self.study,
            times=self.times,
            horizon=self.horizon,
            cause=self.cause,
            intervals=self.intervals,
            at_horizon=self.at_horizon,
            contrasts=self.against(reference),
            horizon_contrasts=self.against(reference, at_horizon=True),
            brier=self.brier,
            auc=self.auc,
            reference=self.reference if reference is None else reference,
            null_name=self.null_name,
            alerts=[*self.leaks.values(), *failures],
            warnings=self.fit_warnings,
        )
