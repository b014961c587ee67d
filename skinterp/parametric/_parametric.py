"""Royston and Parmar's flexible parametric model, and the classical distributions inside it."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from skinterp._nesting import SurvivalTags
from skinterp._outcome._cohort import Cohort
from skinterp._outcome._record import Outcome
from skinterp._outcome._times import tie_close, weighted_quantile
from skinterp._utils._arguments import Floats, check_choice, check_number
from skinterp._utils._warnings import warn
from skinterp.base import SurvivalEstimator
from skinterp.curves import SurvivalCurves
from skinterp.parametric._constrained_newton import Maximum
from skinterp.parametric._full_likelihood import Contributions, FullLikelihood
from skinterp.parametric._knot_search import (
    Candidate,
    TrainingRows,
    best_by_aic,
    fit_candidates,
    knots_to_try,
)
from skinterp.parametric._links import LINKS
from skinterp.parametric._predictor import Predictor, RoystonParmar
from skinterp.preprocessing import NamesColumns, weighted_moments

_SCALES = {
    "exponential": "hazard",
    "weibull": "hazard",
    "loglogistic": "odds",
    "lognormal": "normal",
}
_MOST_KNOTS = 20
_N_TIMES = 100


class ParametricSurvival(NamesColumns, SurvivalEstimator):
    """Royston and Parmar's model, whose curves are formulas that go on past follow-up.

    A transform of survival is a natural cubic spline ``s`` in log time plus the effects of the
    columns: ``g(S(t | x)) = s(log t) + x . coef_``. Without an interior knot it is the Weibull,
    log-logistic or log-normal model. The likelihood is maximised among the models whose hazard
    is positive at all times. An event at time 0 counts at half the smallest positive time.

    Parameters
    ----------
    distribution : {"spline", "exponential", "weibull", "loglogistic", "lognormal"}
        By default "spline".
    n_knots : int or "auto", default="auto"
        For "spline" only: the number of interior knots, at even quantiles of the log event
        times. "auto" takes the best AIC among 0 to 5, with at least ten events per knot.
    scale : {"hazard", "odds", "normal"}, default="hazard"
        For "spline" only: ``g(S)`` is ``log(-log S)``, ``log(1 / S - 1)`` or ``-Phi^-1(S)``. So
        a coefficient is a log hazard ratio, a log odds ratio or a shift of the probit.
    time_varying : sequence of str or int, default=()
        Columns, by name or position, whose effect is a straight line in log time and not a
        constant. At prediction they are clipped to their training range.
    alpha : float, default=0.0
        Ridge penalty: ``alpha / 2`` times the sum of the squared effects, as in `RidgeCox`.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,)
        Effects on ``g(S)``; higher means an earlier event. Those of time-varying columns are
        the effects at `reference_time_`.
    time_coef_ : ndarray of shape (n_features,)
        The change of each effect per unit of log time; 0 unless it is time-varying.
    reference_time_ : float
        The geometric mean of the event times.
    knots_ : ndarray of shape (n_interior + 2,)
        The knots in log time, from the first to the last event. The exponential has one.
    baseline_ : ndarray of shape (n_interior + 2,)
        ``g(S)`` at the knots, for the row `mean_`.
    mean_ : ndarray of shape (n_features,)
        The mean training row.
    scale_ : str
        The scale of the fit, which a named distribution fixes.
    parameters_ : ndarray of shape (n_parameters,)
        `coef_`, then `time_coef_` of the time-varying columns, then `baseline_`.
    log_likelihood_ : float
        Without the penalty. As a density it depends on the unit of time.
    aic_ : float
        ``2 * (n_parameters - log_likelihood_)``, not counting columns that add nothing.
    n_iter_ : int
        Newton steps of the chosen fit.
    unique_times_ : ndarray of shape (n_times,)
        About 200 times up to the end of follow-up, at which ``return_array=True`` reads.
    n_features_in_ : int
        Number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if ``X`` had string names.

    References
    ----------
    Royston and Parmar (2002), Statistics in Medicine 21, 2175-2197, as the manual of flexsurv's
    ``flexsurvspline`` states the model.

    Examples
    --------
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import ParametricSurvival, tabular_pipeline
    >>> X, y = load_gbsg2()
    >>> model = tabular_pipeline(ParametricSurvival("lognormal")).fit(X, y)
    >>> model.predict_survival_function(X[:1], times=[1825, 7300]).round(2)
    array([[0.48, 0.07]])
    """

    _survival_tags = SurvivalTags({"entry", "subject"}, coefficients=True)

    def __init__(
        self,
        distribution: str = "spline",
        *,
        n_knots: int | str = "auto",
        scale: str = "hazard",
        time_varying: Any = (),
        alpha: float = 0.0,
    ) -> None:
        self.distribution = distribution
        self.n_knots = n_knots
        self.scale = scale
        self.time_varying = time_varying
        self.alpha = alpha

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Place the knots and maximise the likelihood.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Numeric columns, on any scale.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Times and events, perhaps with entry times and subjects; see `make_target`.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights. Whole numbers are counts; the sum of others matters only to `alpha`.

        Returns
        -------
        self
        """
        self._check_arguments()
        cohort = self._validate_cohort(X, y, sample_weight)
        self._varying = np.flatnonzero(self._named_terms(self.time_varying, "time_varying"))
        if self._varying.size and self.distribution == "exponential":
            raise ValueError(
                "The exponential distribution has a constant hazard, so no effect can be "
                "time_varying. Use distribution='weibull'."
            )
        self.scale_ = _SCALES.get(self.distribution, self.scale)
        time, Z = cohort.outcome.time, cohort.X[:, self._varying]
        self._least_time = float(time[time > 0].min() / 2)
        self._range = np.stack([Z.min(axis=0), Z.max(axis=0)])
        # A copy by columns, in which a tall table is the faster to work on.
        cohort = replace(cohort, X=np.asfortranarray(cohort.X))
        self.mean_, spread = weighted_moments(cohort.X, cohort.subject_weight())
        np.divide(np.subtract(cohort.X, self.mean_, out=cohort.X), spread, out=cohort.X)
        predictor, best = self._search(cohort, spread)

        units = np.concatenate([spread, spread[self._varying], np.ones(len(predictor.knots))])
        self.parameters_, self.knots_ = best.parameters / units, predictor.knots
        self.coef_, delta, self.baseline_ = (p.copy() for p in predictor.split(self.parameters_))
        self.time_coef_ = np.zeros(len(self.coef_))
        self.time_coef_[self._varying] = delta
        self.reference_time_ = float(np.exp(predictor.centre))
        self.log_likelihood_, self.n_iter_ = best.log_likelihood, best.n_iter
        self.aic_ = 2 * (best.rank - best.log_likelihood)
        if not best.converged:
            warn(
                "The parametric fit did not converge. A coefficient may be infinite, because a "
                "level has no events, or some columns order the events perfectly; use a positive "
                "alpha. If all events are at one time, use distribution='exponential'.",
                ConvergenceWarning,
            )
        self.unique_times_ = _default_times(cohort)
        return self

    def _check_arguments(self) -> None:
        check_choice("distribution", self.distribution, ["spline", *_SCALES])
        check_choice("scale", self.scale, LINKS)
        if not (isinstance(self.n_knots, str) and self.n_knots == "auto"):
            name = "n_knots, unless 'auto',"
            check_number(name, self.n_knots, low=0, high=_MOST_KNOTS, integer=True)
        check_number("alpha", self.alpha, low=0)

    def _search(self, cohort: Cohort, spread: Floats) -> Candidate:
        """Fit standardised rows on each set of knots that the arguments allow."""
        outcome, weight, varying = cohort.outcome, cohort.weight, self._varying
        log_times = np.log(np.maximum(outcome.time[outcome.event], self._least_time))
        of_events = weight[outcome.event]
        centre = float(np.average(log_times, weights=of_events))
        width = np.sqrt(np.average((log_times - centre) ** 2, weights=of_events))
        # The penalty of a time-varying effect is its mean square over the event times.
        penalty = self.alpha / np.append(spread, spread[varying] / max(width, 1e-6)) ** 2
        rows = TrainingRows(
            LINKS[self.scale_], cohort.X, outcome, weight, self._least_time, penalty
        )
        count = of_events if cohort.has_counts else cohort.count[outcome.event].astype(np.float64)
        n_knots = None if isinstance(self.n_knots, str) else self.n_knots
        n_knots = n_knots if self.distribution == "spline" else 0
        ends, *others = knots_to_try(log_times, of_events, count, n_knots)
        ends = np.array([centre]) if self.distribution == "exponential" else ends
        found = fit_candidates(rows, Predictor(ends, varying, centre), others)
        per_row = cohort.with_unit_weights().weight.sum() / weight.sum()
        return best_by_aic(found, per_row) if n_knots is None else found[-1]

    def _curves(self, X: Any) -> SurvivalCurves:
        formula = self._formula(self._validate_rows(X))
        return SurvivalCurves._from_formula(self.unique_times_, formula, len(formula.shift))

    @property
    def _predictor(self) -> Predictor:
        return Predictor(self.knots_, self._varying, float(np.log(self.reference_time_)))

    def _centred(self, X: Floats) -> Floats:
        centred = X - self.mean_
        own = self._varying
        centred[:, own] = np.clip(X[:, own], *self._range) - self.mean_[own]
        return centred

    def _formula(self, X: Floats) -> RoystonParmar:
        with np.errstate(over="ignore", invalid="ignore"):
            formula = self._predictor.formula(self.scale_, self.parameters_, self._centred(X))
        if not np.isfinite(formula.shift).all():
            raise ValueError("X holds values so far from the training rows that a risk overflows.")
        return formula

    def _derivatives(
        self, X: Floats, outcome: Outcome, weight: Floats, parameters: Floats
    ) -> Contributions:
        """Evaluate the likelihood of any rows, on the knots of the fit."""
        return self._likelihood(X, outcome, weight).at(parameters)

    def _likelihood(self, X: Floats, outcome: Outcome, weight: Floats) -> FullLikelihood:
        link = LINKS[self.scale_]
        return FullLikelihood(
            self._predictor, link, X - self.mean_, outcome, weight, self._least_time
        )

    def _maximise(self, X: Floats, outcome: Outcome, weight: Floats) -> Maximum:
        """Fit other values of the same columns without a penalty, on the knots of the fit."""
        predictor, spread = self._predictor, weighted_moments(X, weight)[1]
        spread[np.isinf(spread)] = 1
        scaled = (X - self.mean_) / spread
        link, penalty = LINKS[self.scale_], np.zeros(X.shape[1] + len(self._varying))
        best = TrainingRows(link, scaled, outcome, weight, self._least_time, penalty).fit(predictor)
        units = np.concatenate([spread, spread[self._varying], np.ones(len(self.knots_))])
        return best._replace(parameters=best.parameters / units)

    def _link_terms(self, X: Floats, times: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Return ``g, offset, dg, slope_offset`` at positive times.

        ``g @ parameters + offset`` is the link of survival, and the other pair gives its slope in
        log time. `g` and `dg` have shape (n_rows, n_times, n_parameters), the offsets (n_times,).
        """
        rows, log_time = self._centred(X), np.log(times)
        g, dg = self._predictor.terms(rows.repeat(len(times), 0), np.tile(log_time, len(rows)))
        dg = np.pad(dg, [(0, 0), (X.shape[1], 0)])
        offset, slope_offset = self._predictor.offset(log_time)
        shape = (len(rows), len(times), g.shape[1])
        return g.reshape(shape), offset, dg.reshape(shape), slope_offset

    def _check_state(self) -> None:
        if not self.__sklearn_is_fitted__():
            return
        n_parameters = len(self.mean_) + len(self._varying) + len(self.knots_)
        if self.parameters_.shape != (n_parameters,) or self.scale_ not in LINKS:
            raise ValueError(
                "This ParametricSurvival is damaged: its parameters do not fit its columns and "
                "knots. Restore the file from a copy, or fit the model again."
            )


def _default_times(cohort: Cohort) -> Floats:
    """Return quantiles of the event times, and even steps to the end of follow-up."""
    outcome, levels = cohort.outcome, np.arange(1, _N_TIMES + 1) / _N_TIMES
    times = weighted_quantile(outcome.time, cohort.weight * outcome.event, levels)
    return np.unique(tie_close(np.append(times[times > 0], levels * outcome.time.max())))
