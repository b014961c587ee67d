"""The three scales of Royston and Parmar's model, each as a cumulative hazard ``H(eta)``.

``eta`` is ``log(-log S)`` on the hazard scale, ``log(1 / S - 1)`` on the odds scale and
``-Phi^-1(S)`` on the normal scale. Source: the manual of flexsurv's ``flexsurvspline``.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import erfcx, expit, log_ndtr

from skinterp._utils._arguments import Floats


class Link(NamedTuple):
    """``H(eta)``, the log of its derivative ``H'``, and the first two derivatives of that log."""

    cumulative_hazard: Callable[[Floats], Floats]
    log_rate: Callable[[Floats], Floats]
    log_rate_derivatives: Callable[[Floats], tuple[Floats, Floats]]


def _odds_derivatives(eta: Floats) -> tuple[Floats, Floats]:
    survival = expit(-eta)
    return survival, -survival * (1 - survival)


def _normal_log_rate(eta: Floats) -> Floats:
    """Return the log of the inverse Mills ratio, ``phi(eta) / Phi(-eta)``."""
    upper = np.maximum(eta, -5)
    far = -np.square(eta) / 2 - np.log(2 * np.pi) / 2 - log_ndtr(-np.minimum(eta, -5))
    return np.where(eta < -5, far, np.log(np.sqrt(2 / np.pi) / erfcx(upper / np.sqrt(2))))


def _normal_derivatives(eta: Floats) -> tuple[Floats, Floats]:
    rate = np.exp(_normal_log_rate(eta))
    return rate - eta, rate * (rate - eta) - 1


LINKS = {
    "hazard": Link(np.exp, lambda eta: eta, lambda eta: (np.ones_like(eta), np.zeros_like(eta))),
    "odds": Link(
        lambda eta: np.logaddexp(0, eta), lambda eta: -np.logaddexp(0, -eta), _odds_derivatives
    ),
    "normal": Link(lambda eta: -log_ndtr(-eta), _normal_log_rate, _normal_derivatives),
}
