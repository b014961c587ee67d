"""The version of a model whose bootstrap gives confidence limits.

A penalty, a selection or a learner's smoothing pulls every resample the same way, so the spread
of their predictions misses the truth. Where the pull is a penalty or a coarse grid, it can be
taken out.
"""

from typing import Any

from sklearn.base import clone
from sklearn.feature_selection import SelectorMixin, VarianceThreshold
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from skinterp._nesting import (
    descendants,
    is_estimator,
    is_frozen,
    is_search,
    is_shell,
    survival_tags,
)
from skinterp.meta._base import SurvivalWrapper
from skinterp.meta._interpolated import InterpolatedSurvival
from skinterp.meta._recalibrated import RecalibratedSurvival
from skinterp.model_selection import is_regression
from skinterp.nonparametric import AalenJohansen, KaplanMeier

# A search over these alone chooses nothing that is left once the pull is taken out.
_SMOOTHING = {"alpha", "l1_ratio", "method", "n_anchors", "anchors"}


class BiasedModelError(Exception):
    """Says what pulls a model's predictions, where that cannot be taken out."""


def unpenalised(model: Any) -> Any:
    """Return an unfitted model without its pull; the same object if it has none."""
    if isinstance(model, KaplanMeier | AalenJohansen):
        return model
    if is_regression(model):
        return _changed(model, alpha=0)
    if isinstance(model, Pipeline):
        _refuse_selection([step for _, step in model.steps[:-1]])
        name, last = model.steps[-1]
        return _changed(model, **{name: unpenalised(last)})
    if is_shell(model):
        _refuse_choice(model)
        return unpenalised(model.estimator)
    if isinstance(model, RecalibratedSurvival):
        # Around a frozen model it is a Cox model of one score; around another, a shrinkage.
        return model if is_frozen(model) else unpenalised(model._inner())
    if isinstance(model, SurvivalWrapper) and survival_tags(model).keeps_effects:
        grid = {"n_anchors": None, "anchors": None} if type(model) is InterpolatedSurvival else {}
        return _changed(model, estimator=unpenalised(model._inner()), **grid)
    raise BiasedModelError(f"{type(model).__name__} smooths its predictions by an unknown amount")


def _changed(model: Any, /, **params: Any) -> Any:
    own = model.get_params()
    same = all(
        own[name] is value or (isinstance(own[name], int | float) and own[name] == value)
        for name, value in params.items()
    )
    return model if same else clone(model).set_params(**params)


def _refuse_selection(steps: list[Any]) -> None:
    for step in (part for each in steps for part in descendants(each, thaw=False)):
        if not is_estimator(step) or isinstance(step, VarianceThreshold):
            continue
        reduces = isinstance(step, SelectorMixin) or "n_components" in step.get_params(deep=False)
        if reduces or get_tags(step).target_tags.required:
            raise BiasedModelError(f"{type(step).__name__} chooses what the model sees")


def _refuse_choice(shell: Any) -> None:
    if not is_search(shell):
        return
    own = shell.get_params(deep=False)
    grids = own.get("param_grid", own.get("param_distributions"))
    names = {name for grid in ([grids] if isinstance(grids, dict) else grids) for name in grid}
    if chosen := sorted(name for name in names if name.rpartition("__")[2] not in _SMOOTHING):
        raise BiasedModelError(f"the search chooses {chosen[0]} from the same rows")
