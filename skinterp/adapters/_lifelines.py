"""A lifelines regression fitter as a scikit-learn estimator."""

import copy
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from skinterp._cox import log_baseline_hazard
from skinterp._nesting import SurvivalTags
from skinterp._outcome._cohort import Cohort, merge_rows
from skinterp._utils._arguments import Floats, Ints, check_number, import_extra
from skinterp._utils._warnings import recording, warn
from skinterp.adapters._lifelines_columns import check_formulas, with_entry_column
from skinterp.base import SurvivalEstimator
from skinterp.curves import (
    Computed,
    Dense,
    ProportionalHazards,
    Source,
    SurvivalCurves,
    check_survival,
    join_rows,
    pooled_hazard,
    thin_risk_sets,
)
from skinterp.exceptions import DataError
from skinterp.preprocessing import weighted_moments

_TIME, _EVENT, _WEIGHT, _ENTRY = "__time__", "__event__", "__weight__", "__entry__"
_GROUP = "__group__"
_MOST_REPEATED_ROWS = 1_000_000
_RESCUE_PENALIZER = 0.01


class LifelinesSurvival(SurvivalEstimator):
    """Fit a lifelines Cox or accelerated failure time model inside scikit-learn.

    lifelines' fitters cannot be cloned or tuned themselves. This needs the ``lifelines``
    extra. Constant columns are left out. Whole-number weights become repeated rows, up to a
    million. Other weights, and any under ``fit_params={"robust": True}``, are sampling weights:
    they go to lifelines' ``weights_col``, scaled to a mean of 1.

    A Cox model's ``summary`` has robust errors if there are sampling weights, or groups in ``y``.
    lifelines cannot compute those with entry times or for a parametric fitter, whose errors
    therefore take the rows as independent and equally sampled; use `hazard_ratios` for such data.

    Entry times in ``y`` go to lifelines' ``entry_col``; a Cox model's baseline hazard, for which
    lifelines ignores them, is then computed here. A parametric curve is the fitter's own at any
    time, also past the end of follow-up.

    Parameters
    ----------
    fitter : lifelines regression fitter, default=None
        An unfitted instance, such as ``WeibullAFTFitter()``; it is copied. None is
        ``CoxPHFitter()``.
    penalizer : float, default=None
        Replaces the fitter's own. If it is None, the fitter has no penalty and lifelines
        finds no solution, the fit is made with 0.01 and a ``ConvergenceWarning`` says so.
    l1_ratio : float, default=None
        Replaces the fitter's own share of L1 penalty.
    fit_params : dict, default=None
        Further arguments of the fitter's ``fit``, such as ``strata`` or ``formula``. They
        know columns by their names, or as ``x0``, ``x1``, ... if ``X`` has none. A Pipeline
        passes names on after ``set_output(transform="pandas")``. A formula that depends on the
        unit of a column that was rescaled, such as ``"I(age > 60)"``, is refused.

    Attributes
    ----------
    fitter_ : lifelines regression fitter
        The fitted copy, with its ``summary``.
    unique_times_ : ndarray of shape (n_times,)
        The distinct training times.
    n_features_in_ : int
        Number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had string names.

    Examples
    --------
    >>> from lifelines import WeibullAFTFitter
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import LifelinesSurvival, tabular_pipeline
    >>> X, y = load_gbsg2()
    >>> model = tabular_pipeline(LifelinesSurvival(WeibullAFTFitter(), penalizer=0.01))
    >>> model.fit(X, y).predict_survival_function(X[:3], times=[365, 1825]).shape
    (3, 2)
    """

    _survival_tags = SurvivalTags({"entry", "subject"})
    # Set where lifelines' own baseline hazard would be wrong.
    _log_baseline: Floats | None = None
    # The end of follow-up in each stratum of a Cox model, by the values of its columns.
    _ends: dict[tuple[float, ...], float] | None = None

    def __init__(
        self,
        fitter: Any = None,
        *,
        penalizer: float | None = None,
        l1_ratio: float | None = None,
        fit_params: dict[str, Any] | None = None,
    ) -> None:
        self.fitter = fitter
        self.penalizer = penalizer
        self.l1_ratio = l1_ratio
        self.fit_params = fit_params

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Fit a copy of the fitter.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Their times and events; see `make_target`.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights.

        Returns
        -------
        self
        """
        fitter = self._new_fitter()
        features, outcome, weight = self._validate_training(X, y, sample_weight)
        options, given = self.fit_params or {}, pd.DataFrame(features, columns=self._all_names())
        if options.get("entry_col") is not None:
            outcome = with_entry_column(outcome, given, options["entry_col"])
        check_formulas(given, options)
        cohort = merge_rows(features, outcome, weight)
        self._varying = np.isfinite(weighted_moments(cohort.X, cohort.weight)[1])
        self._varying &= given.columns != options.get("entry_col")
        table, options = self._training_input(fitter, cohort)
        try:
            self.fitter_ = self._solve(fitter, table, options)
        except ArithmeticError as error:
            self.fitter_ = self._rescue(table, options, error)
        self._log_baseline = self._own_baseline(cohort)
        self._gaps, self._ends = thin_risk_sets(cohort.outcome, cohort.weight), None
        if self._has_steps() and self.fitter_.strata:
            self._record_strata(cohort)
        self.unique_times_ = np.unique(cohort.outcome.time)
        return self

    def predict(self, X: Any) -> Floats:
        """Predict a risk score.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Rows to predict.

        Returns
        -------
        ndarray of shape (n_samples,)
            The centred linear predictor of a Cox model without strata; for any other, the
            expected share of follow-up lost. Higher means an earlier event.
        """
        rows = self._validate_rows(X)
        if not self._is_proportional():
            return super().predict(X)
        return self._log_risk(rows)

    def _curves(self, X: Any) -> SurvivalCurves:
        rows, times = self._validate_rows(X), self.unique_times_
        if not self._has_steps():
            formula = partial(_parametric_survival, self.fitter_, self._names())
            return SurvivalCurves._from_function(times, formula, rows[:, self._varying])
        # Read at its own times only, as lifelines joins the steps of a baseline with lines.
        if not self._is_proportional():
            return (
                self._curves_to(np.inf, rows)
                if self._ends is None
                else self._by_stratum(rows, self._ends)
            )
        log_baseline = self._log_baseline
        if log_baseline is None:
            with np.errstate(divide="ignore"):
                log_baseline = np.log(self.fitter_.baseline_cumulative_hazard_.to_numpy()[:, 0])
        source = ProportionalHazards(log_baseline, self._log_risk(rows))
        return SurvivalCurves._from_source(times, source, gaps=self._gaps)

    def _strata_of(self, rows: Floats) -> tuple[list[tuple[float, ...]], Ints]:
        """Return the distinct strata among some rows, and the one that each row is in."""
        columns = [self._all_names().index(name) for name in np.atleast_1d(self.fitter_.strata)]
        levels, stratum = np.unique(rows[:, columns], axis=0, return_inverse=True)
        return list(map(tuple, levels.tolist())), stratum.ravel()

    def _record_strata(self, cohort: Cohort) -> None:
        levels, stratum = self._strata_of(cohort.X)
        ends = pd.Series(cohort.outcome.time).groupby(stratum).max()
        self._ends = dict(zip(levels, ends, strict=True))
        outcome = replace(cohort.outcome, stratum=stratum)
        self._pooled = pooled_hazard(outcome, cohort.weight, self._log_risk(cohort.X))

    def _by_stratum(self, rows: Floats, ends: dict[tuple[float, ...], float]) -> SurvivalCurves:
        levels, stratum = self._strata_of(rows)
        if unseen := [level for level in levels if level not in ends]:
            raise DataError(
                f"The columns {self.fitter_.strata} hold the strata {unseen[:5]}, which training "
                "did not, so they have no baseline hazard. Fit again with rows of them."
            )
        parts = [self._curves_to(ends[one], rows[stratum == k]) for k, one in enumerate(levels)]
        names = [", ".join(f"{value:g}" for value in level) for level in levels]
        order = np.argsort(stratum, kind="stable")
        return join_rows(parts, order, times=self.unique_times_, names=names, pooled=self._pooled)

    def _curves_to(self, end: float, rows: Floats) -> SurvivalCurves:
        # A curve needs an anchor after time 0.
        times = self.unique_times_[self.unique_times_ <= (end or np.inf)]
        read = partial(_read_fitter, self.fitter_, self._names(), times)
        return SurvivalCurves._from_source(
            times, Computed(read, rows[:, self._varying], len(times))
        )

    def _own_baseline(self, cohort: Cohort) -> Floats | None:
        """Return Breslow's baseline, as lifelines leaves entry times out of its risk sets."""
        options = self.fit_params or {}
        is_plain = cohort.outcome.entry is None and options.get("timeline") is None
        if is_plain or not self._has_steps():
            return None
        if self.fitter_.strata:
            raise ValueError(
                "lifelines' stratified baseline hazards are wrong with entry times or a timeline. "
                "Use StratifiedSurvival(RidgeCox(alpha=0, ties='efron'), by=...)."
            )
        weight = cohort.weight
        if options.get("weights_col") is not None:
            weight = weight * cohort.X[:, self._all_names().index(options["weights_col"])]
        log_risk = self._log_risk(cohort.X)
        return log_baseline_hazard(replace(cohort, weight=weight), log_risk, "breslow")[1]

    def _new_fitter(self) -> Any:
        lifelines = import_extra("lifelines", "lifelines")
        fitter = lifelines.CoxPHFitter() if self.fitter is None else copy.deepcopy(self.fitter)
        if not isinstance(
            fitter, lifelines.CoxPHFitter | lifelines.fitters.ParametricRegressionFitter
        ):
            raise ValueError(
                "fitter must be an instance of lifelines' CoxPHFitter or of a parametric "
                f"regression fitter, such as WeibullAFTFitter(); got {self.fitter!r}."
            )
        if self.penalizer is not None:
            check_number("penalizer", self.penalizer, low=0)
            fitter.penalizer = float(self.penalizer)
        if self.l1_ratio is not None:
            check_number("l1_ratio", self.l1_ratio, low=0, high=1)
            fitter.l1_ratio = float(self.l1_ratio)
        return fitter

    def _training_input(self, fitter: Any, cohort: Cohort) -> tuple[pd.DataFrame, dict[str, Any]]:
        """Return the table for the fitter's ``fit``, and its further arguments."""
        outcome, options = cohort.outcome, dict(self.fit_params or {})
        table = pd.DataFrame(cohort.X[:, self._varying], columns=self._names())
        table[_TIME], table[_EVENT] = outcome.time, outcome.event
        if outcome.entry is not None:
            table[_ENTRY], options["entry_col"] = outcome.entry, _ENTRY
        # lifelines counts rows in its tie rule and its penalty, so merged rows are split again.
        repeats, are_sampled = cohort.count, not cohort.has_counts or options.get("robust")
        if not are_sampled and cohort.weight.sum() <= _MOST_REPEATED_ROWS:
            repeats = cohort.weight.astype(np.intp)
        if (repeats != cohort.weight).any():
            if options.get("weights_col") is not None:
                raise ValueError("Give sample_weight or fit_params['weights_col'], not both.")
            # At a mean of 1 they meet the penalty as repeated rows would.
            table[_WEIGHT] = cohort.weight / repeats * (repeats.sum() / cohort.weight.sum())
            options["weights_col"] = _WEIGHT
        if _is_semiparametric(fitter):
            if outcome.entry is None:
                options.setdefault("robust", not cohort.has_counts)
                if outcome.group is not None and options.get("cluster_col") is None:
                    table[_GROUP], options["cluster_col"] = outcome.units(), _GROUP
            elif options.get("robust") or options.get("cluster_col") is not None:
                raise DataError(
                    "lifelines' robust errors ignore entry times, which y has. Leave robust and "
                    "cluster_col out of fit_params, and take the errors from "
                    "skinterp.inference.hazard_ratios of a RidgeCox(alpha=0)."
                )
        return table.loc[table.index.repeat(repeats)].reset_index(drop=True), options

    def _solve(self, fitter: Any, table: pd.DataFrame, options: dict[str, Any]) -> Any:
        """Fit, and raise an ArithmeticError for each way in which lifelines finds no solution."""
        errors = import_extra("lifelines.exceptions", "lifelines")
        try:
            with recording() as raised, np.errstate(all="ignore"):
                fitter.fit(table, _TIME, _EVENT, **options)
        except (errors.ConvergenceError, np.linalg.LinAlgError) as error:
            raise ArithmeticError(str(error).strip()) from error
        except KeyError as error:
            raise ValueError(
                f"The fitter asks for the column {error}, but those that vary in X are "
                f"{self._names()}. A Pipeline passes names on after set_output(transform='pandas')."
            ) from error
        baseline = fitter.baseline_cumulative_hazard_ if _is_semiparametric(fitter) else 0.0
        if not (np.isfinite(fitter.params_).all() and np.isfinite(np.asarray(baseline)).all()):
            raise ArithmeticError("its estimates are not finite.")
        for category, text in raised:
            unsettled = issubclass(category, errors.ConvergenceWarning)
            warn(text, ConvergenceWarning if unsettled else category)
        return fitter

    def _rescue(self, table: pd.DataFrame, options: dict[str, Any], error: ArithmeticError) -> Any:
        fitter = self._new_fitter()
        failure = (
            f"{type(fitter).__name__} found no solution, as happens when columns of X are "
            "collinear or order the times perfectly."
        )
        if self.penalizer is None and not np.any(fitter.penalizer):
            fitter.penalizer = _RESCUE_PENALIZER
            warn(
                f"{failure} It is refitted with penalizer={_RESCUE_PENALIZER}; set penalizer to "
                "choose your own.",
                ConvergenceWarning,
            )
            try:
                return self._solve(fitter, table, options)
            except ArithmeticError as second:
                error = second
        raise ValueError(f"{failure} Raise penalizer. lifelines said: {error}") from error

    def _all_names(self) -> list[str]:
        unnamed = [f"x{j}" for j in range(self.n_features_in_)]
        return list(vars(self).get("feature_names_in_", unnamed))

    def _names(self) -> list[str]:
        return list(compress(self._all_names(), self._varying))

    def _log_risk(self, rows: Floats) -> Floats:
        table = pd.DataFrame(rows[:, self._varying], columns=self._names())
        return np.array(self.fitter_.predict_log_partial_hazard(table), dtype=np.float64)

    def _has_steps(self) -> bool:
        return _is_semiparametric(self.fitter_)

    def _is_proportional(self) -> bool:
        return self._has_steps() and not self.fitter_.strata


def _is_semiparametric(fitter: Any) -> bool:
    cox = import_extra("lifelines", "lifelines").CoxPHFitter
    return isinstance(fitter, cox) and fitter.baseline_estimation_method == "breslow"


def _read_fitter(fitter: Any, names: list[str], times: Floats, rows: Floats) -> Source:
    table = pd.DataFrame(rows, columns=names)
    # Times are down the rows, and a stratified fitter lists subjects by stratum.
    survival = fitter.predict_survival_function(table, times=times)[table.index]
    return Dense(check_survival(survival.to_numpy().T, len(times)))


def _parametric_survival(fitter: Any, names: list[str], rows: Floats, times: Floats) -> Floats:
    survival, positive = np.ones((len(rows), len(times))), times > 0
    if positive.any():
        source = _read_fitter(fitter, names, times[positive], rows)
        survival[:, positive] = source.read(np.arange(positive.sum()))
    return survival
