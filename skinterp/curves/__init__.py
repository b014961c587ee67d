"""Survival curves: the only code that decides a value between or beyond anchors.

A question goes down through four layers:

1. `SurvivalCurves`, whose base `Readings` has the methods that give numbers, checks the arguments
   and refuses times that the `Support` does not cover.
2. A `Batch` answers for all rows. `Anchored` is the plain kind; `Joined`, `Mixed` and
   `Conditional` are made of other batches. `ClosedForm` and `Exact` are formulas, ours and
   another library's, and `Continued` has one as its tail.
3. `Anchored` cuts its rows into a `Block` at a time, which interpolates on a `Grid` by a `Method`.
4. A `Source` gives the values at the anchors. It is all that a model supplies.
"""

# ruff: noqa: F401
from skinterp.curves._anchored import Anchored
from skinterp.curves._anchors import RULES, choose_anchors, nearest_anchors, thin_anchors
from skinterp.curves._clock import Clock
from skinterp.curves._closed_form import Formula
from skinterp.curves._combine import combine_causes, join_rows, mix, sums_every_anchor
from skinterp.curves._continued import Continued
from skinterp.curves._input import check_anchor_times, check_survival
from skinterp.curves._methods import Segments, tangent
from skinterp.curves._piecewise import TAIL_STRETCH, Grid, check_shape
from skinterp.curves._sources import (
    Average,
    Computed,
    Dense,
    ProportionalHazards,
    Rows,
    Shared,
    Source,
)
from skinterp.curves._support import (
    censored_at,
    curve_end,
    pooled_hazard,
    thin_risk_sets,
    thin_risk_sets_by_stratum,
)
from skinterp.curves._survival_curves import SurvivalCurves
from skinterp.curves._trace import trace
from skinterp.curves._views import CumulativeHazards, SubjectCurve

# The public names. The others serve the layers above.
__all__ = ["CumulativeHazards", "SurvivalCurves"]
