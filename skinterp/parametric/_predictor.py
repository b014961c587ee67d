"""The linear predictor of Royston and Parmar's model, and the curves that it gives.

With ``u = log t``, centred columns ``x``, and ``z`` those of them that vary with time,

    eta(t) = s(u) + x . beta + (z . delta) (u - u0),    S(t) = exp(-H(eta(t))).

The hazard is ``H'(eta) (d eta / d u) / t``. The parameters are beta, delta and the values of the
spline ``s`` at its knots, in that order. Source: the manual of flexsurv's ``flexsurvspline``.
"""

from dataclasses import dataclass, replace

import numpy as np

from skinterp._utils._arguments import Floats, Ints
from skinterp.curves import Formula, Rows
from skinterp.parametric._links import LINKS
from skinterp.parametric._log_time import LogTimeSpline

# The least slope in log time that a fit may have anywhere, so that every curve falls.
LEAST_SLOPE = 1e-3


@dataclass(frozen=True, eq=False)
class Predictor:
    """The terms of ``eta``: the spline's `knots`, the positions of ``z``, and ``u0``."""

    knots: Floats
    varying: Ints
    centre: float

    def terms(self, X: Floats, log_time: Floats) -> tuple[Floats, Floats]:
        """Return the derivatives by the parameters of ``eta``, and of its slope but for beta."""
        basis, slopes = self._basis(log_time)
        Z = X[:, self.varying]
        of_eta = np.empty((len(X), X.shape[1] + Z.shape[1] + len(self.knots)), order="F")
        np.concatenate([X, Z * (log_time - self.centre)[:, None], basis], axis=1, out=of_eta)
        return of_eta, np.hstack([Z, slopes])

    def offset(self, log_time: Floats) -> tuple[Floats, Floats]:
        """Return ``eta`` and its slope where all parameters are 0; only the exponential has any."""
        if len(self.knots) == 1:
            return log_time - self.knots[0], np.ones_like(log_time)
        return np.zeros_like(log_time), np.zeros_like(log_time)

    def split(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        """Return beta, delta and the values of the spline."""
        spline = len(parameters) - len(self.knots)
        delta = spline - len(self.varying)
        return parameters[:delta], parameters[delta:spline], parameters[spline:]

    def formula(self, scale: str, parameters: Floats, X: Floats) -> "RoystonParmar":
        """Return the curves of centred rows."""
        beta, delta, values = self.split(parameters)
        spline = LogTimeSpline(self.knots, values)
        # The fit keeps the training rows' curves falling; a new mix of columns may need this.
        least = LEAST_SLOPE - spline.slope_bounds().min()
        tilt = np.maximum(X[:, self.varying] @ delta, least) if delta.size else None
        return RoystonParmar(scale, spline, self.centre, np.einsum("ij,j->i", X, beta), tilt)

    def _basis(self, log_time: Floats) -> tuple[Floats, Floats]:
        if len(self.knots) == 1:
            return np.ones((len(log_time), 1)), np.zeros((len(log_time), 1))
        return LogTimeSpline(self.knots, np.eye(len(self.knots)))(log_time)


@dataclass(frozen=True, eq=False)
class RoystonParmar(Formula):
    """The curves of rows with ``x . beta`` in `shift`, and ``z . delta`` in `tilt`."""

    scale: str
    spline: LogTimeSpline
    centre: float
    shift: Floats
    tilt: Floats | None

    @property
    def corners(self) -> Floats:
        return np.exp(self.spline.knots[: len(self.spline.knots) * (len(self.spline.knots) > 2)])

    @property
    def log_risk(self) -> Floats | None:
        return self.shift if self.tilt is None else None

    def with_log_risk(self, log_risk: Floats) -> Formula:
        return replace(self, shift=log_risk)

    def take(self, rows: Rows) -> Formula:
        tilt = None if self.tilt is None else self.tilt[rows]
        return replace(self, shift=self.shift[rows], tilt=tilt)

    def hazards(self, log_time: Floats) -> tuple[Floats, Floats]:
        eta, slope = self.eta(log_time)
        link = LINKS[self.scale]
        with np.errstate(over="ignore"):
            return link.cumulative_hazard(eta), np.exp(link.log_rate(eta)) * slope

    def cumulative_hazard(self, log_time: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return LINKS[self.scale].cumulative_hazard(self.eta(log_time)[0])

    def eta(self, log_time: Floats) -> tuple[Floats, Floats]:
        """Return ``eta`` and its slope, at log times of shape (m,) or (n_rows, m)."""
        eta, slope = self.spline(log_time)
        eta = eta + self.shift[:, None]
        if self.tilt is None:
            return eta, np.broadcast_to(slope, eta.shape)
        return eta + self.tilt[:, None] * (log_time - self.centre), slope + self.tilt[:, None]
