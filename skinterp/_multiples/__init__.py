"""What the forest, boosting and spline Cox share: hazards that are multiples of a baseline."""

from skinterp._multiples._column_ranks import rank_knots, ranks
from skinterp._multiples._hazards import BaselineHazard
from skinterp._multiples._multiplier import HazardMultiplier, log_risks

__all__ = ["BaselineHazard", "HazardMultiplier", "log_risks", "rank_knots", "ranks"]
