"""Neural survival models. Training runs on torch, imported by ``fit``; prediction is NumPy."""

from typing import TYPE_CHECKING, Any

from skinterp.neural._deepsurv import DeepSurv
from skinterp.neural._discrete import NeuralDiscreteSurvival

if TYPE_CHECKING:
    from skinterp.neural._survival_loss import SurvivalLoss

__all__ = ["DeepSurv", "NeuralDiscreteSurvival", "SurvivalLoss"]


def __getattr__(name: str) -> Any:
    # A torch module cannot be defined without importing torch.
    if name == "SurvivalLoss":
        from skinterp.neural._survival_loss import SurvivalLoss

        return SurvivalLoss
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
