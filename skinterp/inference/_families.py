"""What inference needs of a kind of model: its likelihood, and what its coefficients mean.

A model's *parameters* begin with its coefficients, one for each term. Cox's has no others.
"""

import copy
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from skinterp._cox import Derivatives, fit_unpenalised
from skinterp._nesting import survival_tags
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Bools, Floats, Ints
from skinterp.curves import SurvivalCurves


@dataclass(frozen=True, eq=False)
class Cox:
    """The partial likelihood of a fitted Cox model."""

    ties: str
    alpha: float
    scale = "hazard"
    varying = np.zeros(0, dtype=np.intp)

    def derivatives(
        self, features: Floats, outcome: Outcome, weight: Floats, parameters: Floats
    ) -> Derivatives:
        """Return the residuals, score and information at some parameters."""
        log_risk = (features - features.mean(axis=0)) @ parameters
        return Derivatives(features, outcome, weight, log_risk, self.ties)

    def log_likelihood(
        self, features: Floats, outcome: Outcome, weight: Floats, parameters: Floats
    ) -> float:
        """Return the log partial likelihood."""
        log_risk = features @ parameters
        return Derivatives(features[:, :0], outcome, weight, log_risk, self.ties).log_likelihood

    def maximise(self, features: Floats, outcome: Outcome, weight: Floats) -> tuple[Floats, Any]:
        """Return the best parameters without a penalty, and the derivatives there."""
        found = fit_unpenalised(features, outcome, weight, ties=self.ties)
        return found.coef, found.derivatives

    def on_terms(self, kept: Bools) -> "Cox":
        """Return the likelihood of some of the terms."""
        return self


class _FullDerivatives(NamedTuple):
    """Those of a parametric likelihood, under the names that Cox's have."""

    point: Any

    @property
    def score_residuals(self) -> Floats:
        return np.nan_to_num(self.point.row_scores, posinf=0, neginf=0)

    def score(self) -> Floats:
        return np.asarray(self.point.score)

    def information(self) -> Floats:
        return np.asarray(self.point.information)


@dataclass(frozen=True, eq=False)
class Parametric:
    """The full likelihood of a fitted `ParametricSurvival`, on its knots.

    After the coefficients come the changes, per unit of log time, of the terms in `varying`.
    """

    model: Any

    @property
    def alpha(self) -> float:
        """The penalty."""
        return float(self.model.alpha)

    @property
    def scale(self) -> str:
        """The function of survival on which the effects add up."""
        return str(self.model.scale_)

    @property
    def varying(self) -> Ints:
        """The terms whose effects change with time."""
        return np.asarray(self.model._varying)

    def derivatives(
        self, features: Floats, outcome: Outcome, weight: Floats, parameters: Floats
    ) -> _FullDerivatives:
        """Return the rows' scores, the score and the information at some parameters."""
        return _FullDerivatives(self.model._derivatives(features, outcome, weight, parameters))

    def log_likelihood(
        self, features: Floats, outcome: Outcome, weight: Floats, parameters: Floats
    ) -> float:
        """Return the log likelihood."""
        return float(self.model._derivatives(features, outcome, weight, parameters).log_likelihood)

    def maximise(self, features: Floats, outcome: Outcome, weight: Floats) -> tuple[Floats, Any]:
        """Return the best parameters without a penalty, and the derivatives there."""
        counted = weight > 0
        best = self.model._maximise(features[counted], outcome[counted], weight[counted])
        return best.parameters, self.derivatives(features, outcome, weight, best.parameters)

    def on_terms(self, kept: Bools) -> "Parametric":
        """Return the likelihood of some of the terms, whose values are clipped to no range."""
        model, own = copy.copy(self.model), kept[self.varying]
        model.mean_, model._varying = model.mean_[kept], (np.cumsum(kept) - 1)[self.varying[own]]
        model._range = np.repeat([[-np.inf], [np.inf]], own.sum(), axis=1)
        model.parameters_ = model.parameters_[np.r_[kept, own, np.ones(len(model.knots_), bool)]]
        return Parametric(model)

    def curves(self, features: Floats, parameters: Floats) -> SurvivalCurves:
        """Return the curves of some rows under any parameters."""
        model = copy.copy(self.model)
        model.parameters_ = parameters
        formula = model._formula(features)
        return SurvivalCurves._from_formula(model.unique_times_, formula, len(features))

    def log_ratios(
        self, features: Floats, times: Floats, parameters: Floats
    ) -> tuple[Floats, Floats]:
        """Return the effect of each row against the last at each time, and its gradient.

        On the hazard scale it is the ratio of the hazards, ``exp(eta) * (d eta / d log t) / t``,
        and not of the cumulative hazards, which differs once an effect changes with time.
        """
        gradient, _, of_slope, offset = self.model._link_terms(features, times)
        values = gradient @ parameters
        if self.scale == "hazard":
            slope = of_slope @ parameters + offset
            slope = np.where(slope > 0, slope, np.nan)
            values, gradient = values + np.log(slope), gradient + of_slope / slope[..., None]
        gradient = (gradient[:-1] - gradient[-1]).reshape(-1, len(parameters))
        return (values[:-1] - values[-1]).ravel(), gradient


Family = Cox | Parametric


def read_family(model: Any) -> tuple[Family, Floats]:
    """Return the likelihood of a fitted model with coefficients, and its parameters."""
    if survival_tags(model).cox_type:
        return Cox(model.ties, model.alpha_), model.coef_
    return Parametric(model), model.parameters_
