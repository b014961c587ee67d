"""What lies inside an estimator, and all that follows from knowing it."""

# ruff: noqa: F401
from skinterp._nesting._children import children, descendants, is_frozen
from skinterp._nesting._curves import (
    as_curves,
    check_gives_curves,
    model_curves,
    predict_survival_function,
    predicted_cause,
)
from skinterp._nesting._declared import Declared, InnerFit, SurvivalTags, survival_tags
from skinterp._nesting._fitting import (
    fit_outcome,
    fit_weighted,
    foreign_models,
    target_for,
    weight_argument,
)
from skinterp._nesting._protocols import (
    gives_curves,
    is_estimator,
    is_search,
    is_splitter,
    predicts,
)
from skinterp._nesting._seeding import seeded_clone
from skinterp._nesting._strata import (
    StratifiedRows,
    carry_strata,
    first_row,
    strata_of,
    with_stand_ins,
)
from skinterp._nesting._training_rows import refuse_frozen_on_training_rows, was_fitted_on
from skinterp._nesting._unwrap import (
    final_models,
    final_step,
    innermost,
    inside,
    is_shell,
    layers,
    unwrap,
)

# The public names. The others serve the layers above.
__all__ = ["predict_survival_function"]
