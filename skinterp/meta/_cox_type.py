"""What the wrappers that change a Cox likelihood ask of the model inside."""

from typing import Any

from sklearn.frozen import FrozenEstimator

from skinterp._nesting import final_models, survival_tags
from skinterp.meta._base import SurvivalWrapper

_COX_TYPES = "a Cox-type model (RidgeCox, LassoCox, RandomProjectionCox or DeepSurv)"


def check_cox_type(estimator: Any, who: str, field: str) -> None:
    """Refuse all but Cox-type models, in Pipelines, searches and wrappers that pass `field` on."""
    for model in final_models(estimator):
        name = type(model).__name__
        if isinstance(model, FrozenEstimator):
            raise ValueError(
                f"{who} changes how its model is fitted, so that model cannot be frozen. Freeze "
                f"the fitted whole instead: FrozenEstimator({who}(model).fit(X, y))."
            )
        if isinstance(model, SurvivalWrapper) and field in survival_tags(model).fields:
            check_cox_type(model._inner(), who, field)
        elif isinstance(model, SurvivalWrapper):
            raise ValueError(f"{who} needs {_COX_TYPES}, but holds {name}. {_remedy(who, name)}")
        elif not survival_tags(model).cox_type:
            other = (
                "For competing causes around any other model, use CauseSpecific(...)."
                if who == "FineGray"
                else "Give any other model the stratum as an ordinary column."
            )
            raise ValueError(f"{who} needs {_COX_TYPES}; got {name}. {other}")


def _remedy(who: str, name: str) -> str:
    if who == "FineGray" and name in ("FineGray", "CauseSpecific"):
        return "Each deals with competing causes in its own way; use one of the two."
    if who == name:
        return "To stratify by two columns, join them into one and pass that as by=."
    return f"Put it outside, with any search around it: {name}({who}(model))."
