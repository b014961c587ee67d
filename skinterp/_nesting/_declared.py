"""What each of our estimators states about itself, so that nothing has to probe it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Ints


@dataclass(frozen=True)
class SurvivalTags:
    """What an estimator can do. The defaults are those of another library's model.

    Attributes
    ----------
    fields : set of str
        The fields of an outcome that ``fit`` uses, beyond time, event and group. It refuses
        the others.
    discrete : bool
        It takes ``n_anchors`` and ``anchors``, and has values of its own only at ``anchors_``.
    cox_type : bool
        It maximises a Cox likelihood with the rule ``ties``, and gives ``_log_risks(X)``.
    coefficients : bool
        Its ``coef_`` holds the effects of the columns that it was given.
    selects : bool
        Its penalty sets coefficients to 0, along ``alphas_`` and ``coef_path_``.
    keeps_effects : bool
        A wrapper whose hazard ratios are those of the model inside.
    reaches_zero : bool
        A survival of 0 is its estimate, and not a large hazard that has been rounded.
    reads_raw_columns : bool
        It needs the user's own table, so no preparation may come before it.
    """

    fields: frozenset[str] | set[str] = frozenset()
    discrete: bool = False
    cox_type: bool = False
    coefficients: bool = False
    selects: bool = False
    keeps_effects: bool = False
    reaches_zero: bool = False
    reads_raw_columns: bool = False


class InnerFit(NamedTuple):
    """A fitted model with the rows and the outcome that it saw; `cause` if it is about one.

    The model is None for a cause without events.
    """

    model: Any
    X: Any
    outcome: Outcome
    cause: str | None = None


class Declared:
    """Mixin of our estimators. A subclass sets ``_survival_tags = SurvivalTags(...)``."""

    # Of the training rows, by which they are recognised; None before a fit and in older files.
    _fingerprint: Any = None

    @property
    def _survival_tags(self) -> SurvivalTags:
        return SurvivalTags()

    def _inner_fits(self, X: Any, outcome: Outcome) -> Iterator[InnerFit]:
        """Yield each model directly inside, given the rows that this one was fitted to."""
        return iter(())

    def _strata(self, X: Any) -> dict[str, Ints]:
        """Return the rows of each baseline hazard by its name, if a fit to `X` has several."""
        return {}


def survival_tags(estimator: Any) -> SurvivalTags:
    """Return the tags of any estimator itself, not of what it holds."""
    return estimator._survival_tags if isinstance(estimator, Declared) else SurvivalTags()
