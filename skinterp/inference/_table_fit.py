"""The fit of one model to one complete table."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, Ints
from skinterp.inference._families import Family, Parametric
from skinterp.inference._precision import Precision
from skinterp.inference._sampling import Sampling
from skinterp.inference._term_design import Design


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
    family: Family
    parameters: Floats
    robust: bool | None
    is_fine_gray: bool
    rows: Ints
    fills: Floats | None = None
    given: Floats | None = None

    @property
    def weight(self) -> Floats:
        """The case weight of each row."""
        return self.design.weight

    @property
    def coef(self) -> Floats:
        """The parameters that are the effects of the terms."""
        return self.parameters[: len(self.design.terms)]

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
    def derivatives(self) -> Any:
        """The residuals, score and information at the parameters."""
        return self._reweighted(self.weight)

    @cached_property
    def precision(self) -> Precision:
        """The covariance of the parameters, which holds only without a penalty."""
        rows = self.features if self.weight.all() else self.features[self.weight > 0]
        sizes = np.ones((2, len(self.parameters)))
        terms = np.append(np.arange(rows.shape[1]), self.family.varying)
        sizes[:, : len(terms)] = np.array([np.ptp(rows, axis=0), rows.std(axis=0)])[:, terms]
        events = self.weight[self.outcome.event].sum()
        return Precision(
            sizes,
            self.weight,
            events,
            self.derivatives,
            self.sampling,
            self._reweighted,
            constrained=isinstance(self.family, Parametric),
        )

    @property
    def influence(self) -> Floats:
        """The derivative of the parameters by each row's weight, of shape (n_rows, k)."""
        return self.precision.influence(self.derivatives)

    def refit(self, fills: Floats) -> "Fit":
        """Maximise the likelihood of the table that `fills` completes."""
        features = self.design.features(self.design.completed(fills))
        parameters, derivatives = self.family.maximise(features, self.outcome, self.weight)
        fit = replace(self, parameters=parameters, fills=fills, given=None)
        vars(fit).update(features=features, derivatives=derivatives, sampling=self.sampling)
        return fit.light()

    def light(self) -> "Fit":
        """Return a copy that has the precision, and computes anything large again if asked."""
        fit = replace(self)
        vars(fit).update(precision=self.precision, sampling=self.sampling)
        return fit

    def _reweighted(self, weight: Floats) -> Any:
        return self.family.derivatives(self.features, self.outcome, weight, self.parameters)
