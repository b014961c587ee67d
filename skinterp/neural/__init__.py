"""Neural survival models. Training runs on torch, imported by ``fit``; prediction is NumPy."""

# ruff: noqa: F401
from typing import TYPE_CHECKING, Any

from skinterp.neural._cause_losses import output_curves, with_causes
from skinterp.neural._deepsurv import DeepSurv
from skinterp.neural._discrete import NeuralDiscreteSurvival
from skinterp.neural._discrete_time import DiscreteTimeModel, with_all_causes
from skinterp.neural._losses import make_loss
from skinterp.neural._splits import heavy_row_pieces, split_units
from skinterp.neural._stopping import ABSURD_LOSS, check_schedule
from skinterp.neural._time_axis import CohortHazard
from skinterp.neural._weights import Weights, column_scaling, standardise, training_inputs

if TYPE_CHECKING:
    from skinterp.neural._survival_loss import SurvivalLoss

# The public names. The others serve the layers above.
__all__ = ["DeepSurv", "NeuralDiscreteSurvival", "SurvivalLoss"]


def __getattr__(name: str) -> Any:
    # A torch module cannot be defined without importing torch.
    if name == "SurvivalLoss":
        from skinterp.neural._survival_loss import SurvivalLoss

        return SurvivalLoss
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
