"""Iterative refinement: the first digits of a fit in single precision, and the rest in double.

Both stages solve ``score(b) = ridge * b``, the second from where the first ended.

Source: our analogue for Newton's method of LAPACK's ``dsposv``, which refines a linear solve.
"""

import numpy as np

from skinterp._cox._design import SolverDesign
from skinterp._cox._newton import NewtonSolver

# The tolerance that single precision can reach, and the iterations that it gets for that.
_SINGLE_TOL, _SINGLE_ITERATIONS = 1e-4, 40


def solve_in_mixed_precision(
    solver: NewtonSolver, design: SolverDesign, alpha: float, tol: float, max_iter: int
) -> bool:
    """Do what ``solver.solve`` does, and leave the solver on whichever columns it ended on."""
    last, ridge = solver.n_iter + max_iter, design.ridge(alpha)
    if design.single and design.single.suffices(np.min(ridge), solver.n_events.max()):
        solver.switch_to(design.single)
        converged = solver.solve(ridge, max(tol, _SINGLE_TOL), min(max_iter, _SINGLE_ITERATIONS))
        if converged and tol >= _SINGLE_TOL:
            return True
    solver.switch_to(design.columns)
    return solver.solve(ridge, tol, last - solver.n_iter)
