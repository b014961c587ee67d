"""The limited-memory BFGS correction of an approximate Hessian.

A step ``s`` that changed the gradient by ``y`` shows the true Hessian along ``s``. BFGS corrects
an inverse ``K`` so that ``K @ y == s``::

    K <- (I - rho s y') K (I - rho y s') + rho s s',    rho = 1 / (s @ y).

The two-loop recursion applies the corrections of the latest steps without forming ``K``.

Source: SciPy's ``LbfgsInvHessProduct``, which does this from the identity.
"""

from collections import deque
from collections.abc import Callable

import numpy as np

from skinterp._utils._arguments import Floats

# A step this nearly orthogonal to its gradient difference is ignored, as `rho` would overflow.
_ORTHOGONAL = 1e-50


class LimitedMemory:
    """The latest `n_steps` steps of each problem; arrays have a row for each, or are one row."""

    def __init__(self, n_steps: int) -> None:
        self._pairs: deque[tuple[Floats, Floats, Floats]] = deque(maxlen=n_steps)
        self._last: tuple[Floats, Floats] | None = None

    def direction(
        self, coef: Floats, gradient: Floats, solve: Callable[[Floats], Floats]
    ) -> Floats:
        """Remember the step to `coef`, and return ``-K @ gradient``; `solve` is ``K`` as it was."""
        if self._last is not None:
            s, y = coef - self._last[0], gradient - self._last[1]
            curvature, size = np.vecdot(s, y), np.abs(s).max(axis=-1) * np.abs(y).max(axis=-1)
            rho_s = s / np.where(curvature > _ORTHOGONAL * size, curvature, np.inf)[..., None]
            self._pairs.append((s, y, rho_s))
        self._last = coef, gradient

        direction, multiples = -gradient, []
        for _, y, rho_s in reversed(self._pairs):
            multiples.append(np.vecdot(rho_s, direction)[..., None])
            direction -= multiples[-1] * y
        direction = solve(direction)
        for s, y, rho_s in self._pairs:
            direction += multiples.pop() * s - np.vecdot(y, direction)[..., None] * rho_s
        return direction
