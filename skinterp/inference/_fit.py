"""The fit of one model to one complete table."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from skinterp._cox import Derivatives, fit_unpenalised
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, Ints
from skinterp.inference._design import Design
from skinterp.inference._precision import Precision
from skinterp.inference._sampling import Sampling


@dataclass(frozen=True, eq=False)
class Fit:
    """Coefficients, with the rows from which they and their errors follow.

    Attributes
    ----------
    outcome : Outcome
        As the model saw it: of one cause, and with any strata and clusters.
    rows : ndarray of shape (n_rows,)
        The user's row behind each. A row with blanks that counts for several patients repeats.
    fills : ndarray of shape (n_blanks,) or None
        What was imputed for the blanks of `design`; None for the user's own fit.
    given : ndarray of shape (n_rows, n_terms) or None
        The features that the user's own fit was given.
    """

    design: Design
    outcome: Outcome
    coef: Floats
    ties: str
    robust: bool | None
    is_fine_gray: bool
    rows: Ints
    fills: Floats | None = None
    given: Floats | None = None

    @property
    def weight(self) -> Floats:
        """The case weight of each row."""
        return self.design.weight

    @cached_property
    def table(self) -> Floats:
        """The user's values, as `Design` codes them, with what was imputed."""
        return self.design.table if self.fills is None else self.design.completed(self.fills)

    @cached_property
    def features(self) -> Floats:
        """The terms of each row."""
        return self.design.features(self.table) if self.given is None else self.given

    @cached_property
    def sampling(self) -> Sampling:
        """The independent units among the rows."""
        sampling = Sampling.of(self.outcome, self.weight, self.robust)
        return replace(sampling, robust=True) if self.is_fine_gray else sampling

    @cached_property
    def derivatives(self) -> Derivatives:
        """The residuals, score and information at `coef`."""
        return self._reweighted(self.weight)

    @cached_property
    def precision(self) -> Precision:
        """The covariance of `coef`, which holds only without a penalty."""
        events = self.weight[self.outcome.event].sum()
        return Precision(
            self.features, self.weight, events, self.derivatives, self.sampling, self._reweighted
        )

    @property
    def influence(self) -> Floats:
        """The derivative of `coef` by each row's weight, of shape (n_rows, n_terms)."""
        return self.precision.influence(self.derivatives)

    def refit(self, fills: Floats) -> "Fit":
        """Maximise the likelihood of the table that `fills` completes."""
        features = self.design.features(self.design.completed(fills))
        found = fit_unpenalised(features, self.outcome, self.weight, ties=self.ties)
        fit = replace(self, coef=found.coef, fills=fills, given=None)
        vars(fit).update(features=features, derivatives=found.derivatives, sampling=self.sampling)
        return fit.light()

    def light(self) -> "Fit":
        """Return a copy that has the precision, and computes anything large again if asked."""
        fit = replace(self)
        vars(fit).update(precision=self.precision, sampling=self.sampling)
        return fit

    def _reweighted(self, weight: Floats) -> Derivatives:
        log_risk = (self.features - np.mean(self.features, axis=0)) @ self.coef
        return Derivatives(self.features, self.outcome, weight, log_risk, self.ties)
