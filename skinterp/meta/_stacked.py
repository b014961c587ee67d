"""The weighted mean of unlike models' curves."""

from collections.abc import Iterator, Sequence
from numbers import Real
from typing import Any, Self, TypeGuard

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import InputTags, Tags, get_tags

from skinterp._nesting import (
    InnerFit,
    check_gives_curves,
    first_row,
    innermost,
    is_estimator,
    model_curves,
    refuse_frozen_on_training_rows,
    seeded_clone,
    unwrap,
)
from skinterp._outcome._record import Outcome
from skinterp._utils._arguments import Floats, check_choice, check_non_negative, check_number
from skinterp._utils._warnings import warn_once
from skinterp.adapters._classifier import ClassifierSurvival, is_within_limits
from skinterp.curves import SurvivalCurves, mix
from skinterp.linear import SplineCox
from skinterp.meta._base import SurvivalWrapper
from skinterp.meta._interpolated import InterpolatedSurvival
from skinterp.model_selection import cross_fit, the_model
from skinterp.neural import NeuralDiscreteSurvival
from skinterp.trees import BoostedHazards, HistogramBoosting, SurvivalForest

_ARGUMENTS = ("estimators", "weights", "cv", "n_jobs", "random_state", "verbose")


class StackedSurvival(SurvivalWrapper):
    """Average the curves of unlike models, with weights chosen by cross-validation.

    Models that bend in different ways make different errors, and part of those cancels in
    their mean. The weights minimise the out-of-fold integrated Brier score, and are shrunk
    toward equal ones, the more the smaller the cohort. They do not change with time, so the
    mean is a survival curve. With competing causes the score is summed over the causes; with
    entry times it is that of each member's risk since entry.

    Parameters
    ----------
    estimators : list of (str, estimator), default=None
        Named models that give curves, of this library or another, each alone or in a Pipeline
        or search. They get ``X`` untouched, and are tuned as ``<name>__<argument>``.
        None is four models of numeric columns: ``"cox"``, a Cox model with smooth effects;
        ``"network"``, a `NeuralDiscreteSurvival`; ``"forest"``, a `SurvivalForest`; and
        ``"boosting"``, a `ClassifierSurvival` of small trees. In the folds, the last three are
        lighter.
    weights : {"cv", "equal"} or array-like of shape (n_members,), default="cv"
        Numbers are scaled to sum to 1. Only ``"cv"`` needs folds. It refuses (start, stop] rows,
        which have no Brier score, and a frozen member that was fitted on these rows. It gives equal
        weights if no fold can be scored for lack of events.
    cv : int, splitter or list of (train, test) indices, default=5
        An integer gives fixed folds by event and time, no more than there are events.
    n_jobs : int, default=None
        Fits run at once, on whichever joblib backend is active. The result does not depend on it.
    random_state : int, RandomState or None, default=None
        Seeds every part of a member that has ``random_state=None``.
    verbose : bool, default=False
        Show a progress bar.

    Attributes
    ----------
    estimators_ : list of estimators
        The members, fitted to all rows.
    named_estimators_ : dict of estimators
        The same by name.
    weights_ : ndarray of shape (n_members,)
        Their weights, which sum to 1.
    unique_times_ : ndarray of shape (n_times,)
        The anchors of all members. Between them, each member keeps its own shape.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Only if `X` has column names that are all strings.

    Examples
    --------
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, StackedSurvival, SurvivalForest, tabular_pipeline
    >>> X, y = load_gbsg2()
    >>> members = [("cox", RidgeCox(1)), ("forest", SurvivalForest(20))]
    >>> model = tabular_pipeline(StackedSurvival(members, random_state=0)).fit(X, y)
    >>> model["model"].weights_.round(1)
    array([0.3, 0.7])
    >>> model.predict_survival_function(X[:3], times=[365, 1825]).shape
    (3, 2)
    """

    def __init__(
        self,
        estimators: Sequence[tuple[str, Any]] | None = None,
        *,
        weights: str | ArrayLike = "cv",
        cv: Any = 5,
        n_jobs: int | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.estimators = estimators
        self.weights = weights
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Fit each member to all rows, and choose the weights.

        A member that cannot be fitted to all rows is an error. A fold in which one fails is
        left out for all members, with a warning.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows, as the members take them.
        y : structured array of shape (n_samples,) or table of shape (n_samples, 2)
            Their outcome, with any causes and entry times; see `make_target`.
        sample_weight : array-like of shape (n_samples,), default=None
            Case weights, for each member and for the score.

        Returns
        -------
        self
        """
        # Imported here, so that a process that only predicts starts sooner.
        from skinterp.meta._stack_weights import cross_validated_weights

        self._forget_fit()
        X, outcome, weight = self._validate_wrapped(X, y, sample_weight)
        shape = len(outcome), vars(self).get("n_features_in_", 1)
        members = self._seeded(self._members() if self.estimators else _default_members(shape))
        fixed = self._fixed_weights(members, outcome, weight)
        self.named_estimators_ = self._fit_members(members, X, outcome, weight)
        first = mix(self._member_curves(first_row(X, weight)), np.ones(len(members)))
        if fixed is None:
            running = self._running("Choosing weights")
            if self.estimators is None:
                members = self._seeded(_default_members(shape, light=True))
            fixed = cross_validated_weights(
                members, X, outcome, weight, first.causes, self.cv, **running
            )
        self.weights_, self.unique_times_ = fixed, first._anchors
        return self

    @property
    def estimators_(self) -> list[Any]:
        """The members, fitted to all rows."""
        return list(self.named_estimators_.values())

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the arguments and, if `deep`, each given member and its own.

        Parameters
        ----------
        deep : bool, default=True
            Add the members by name, and their arguments as ``<name>__<argument>``.

        Returns
        -------
        dict
        """
        params: dict[str, Any] = super().get_params(deep=False)
        for name, member in self.estimators if deep and _are_pairs(self.estimators) else ():
            params[name] = member
            if is_estimator(member):
                params |= {f"{name}__{key}": value for key, value in member.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Set arguments, replace a member by its name, or set its ``<name>__<argument>``.

        Parameters
        ----------
        **params : dict
            The new values, by name.

        Returns
        -------
        self
        """
        self.estimators = params.pop("estimators", self.estimators)
        inner = [name for name in params if name.partition("__")[0] not in _ARGUMENTS]
        if inner and self.estimators is None:
            raise ValueError(
                f"{inner[0]} is no argument of StackedSurvival, and no member can be set while "
                "estimators is None. To tune members, list them: estimators=[(name, model), ...]."
            )
        if _are_pairs(self.estimators) and any(name in params for name, _ in self.estimators):
            self.estimators = [(name, params.pop(name, old)) for name, old in self.estimators]
        super(SurvivalWrapper, self).set_params(**params)
        return self

    def __sklearn_tags__(self) -> Tags:
        tags = super(SurvivalWrapper, self).__sklearn_tags__()
        pairs = self.estimators if _are_pairs(self.estimators) else ()
        each = [
            get_tags(m).input_tags if isinstance(m, BaseEstimator) else InputTags()
            for _, m in pairs
        ]
        each = each or [InputTags()]
        tags.input_tags.allow_nan = all(one.allow_nan for one in each)
        tags.input_tags.sparse = all(one.sparse for one in each)
        tags.input_tags.string = all(one.string for one in each)
        return tags

    def _inner(self) -> Any:
        return next(iter(self._members().values()))

    def _inner_fits(self, X: Any, outcome: Outcome) -> Iterator[InnerFit]:
        return (InnerFit(member, X, outcome) for member in self.estimators_)

    def _members(self) -> dict[str, Any]:
        if self.estimators is None:
            return _default_members()
        if not (_are_pairs(self.estimators) and self.estimators):
            raise ValueError(
                "estimators must be None or a list of (name, model) pairs, such as "
                f"[('cox', RidgeCox()), ('forest', SurvivalForest())]; got {self.estimators!r}."
            )
        names = [name for name, _ in self.estimators]
        for name, member in self.estimators:
            if names.count(name) > 1 or "__" in name or name in _ARGUMENTS:
                raise ValueError(
                    "Each member needs a name of its own, without '__' and other than "
                    f"{list(_ARGUMENTS)}; got {name!r} among {names}."
                )
            check_gives_curves(innermost(member))
        return dict(self.estimators)

    def _seeded(self, members: dict[str, Any]) -> dict[str, Any]:
        return {name: seeded_clone(member, self.random_state) for name, member in members.items()}

    def _fixed_weights(
        self, members: dict[str, Any], outcome: Outcome, weight: Floats | None
    ) -> Floats | None:
        """Return the weights, or None if the folds must choose them."""
        if not isinstance(self.weights, str):
            given = check_non_negative(self.weights, "weights")
            if len(given) != len(members) or not given.any():
                raise ValueError(
                    f"weights must hold a number for each of the members {list(members)}, not "
                    f"all of them 0; got {self.weights!r}."
                )
            return given / np.sum(given)
        check_choice("weights, unless numbers,", self.weights, ("cv", "equal"))
        if self.weights == "equal" or len(members) == 1:
            return np.full(len(members), 1 / len(members))
        if isinstance(self.cv, Real | str | None):
            check_number("cv, unless a splitter or splits,", self.cv, low=2, integer=True)
        if outcome.subject is not None:
            raise ValueError(
                "y holds (start, stop] rows of subjects, which have no Brier score by which to "
                "choose the weights. Pass weights='equal', or a number for each member."
            )
        for name, member in members.items():
            refuse_frozen_on_training_rows(member, outcome, weight, f"The member {name!r}")
        return None

    def _fit_members(
        self, members: dict[str, Any], X: Any, outcome: Outcome, weight: Floats | None
    ) -> dict[str, Any]:
        rows = np.arange(len(outcome))
        jobs = [(member, X) for member in members.values()]
        running = self._running("Fitting members")
        fits = cross_fit(jobs, outcome, weight, [(rows, rows)], the_model, **running)
        warn_once(one for fit in fits for one in fit.raised)
        for name, fit in zip(members, fits, strict=True):
            if fit.failures:
                kind = TypeError if fit.failures[0].startswith("TypeError") else ValueError
                raise kind(f"The member {name!r} could not be fitted. {fit.failures[0]}")
        return {name: fit.answers[0] for name, fit in zip(members, fits, strict=True)}

    def _running(self, title: str) -> dict[str, Any]:
        progress = title if self.verbose else None
        return {"n_jobs": self.n_jobs, "progress": progress, "keep_going": True}

    def _curves(self, X: Any) -> SurvivalCurves:
        return mix(self._member_curves(self._wrapped_rows(X)), self.weights_)

    def _member_curves(self, X: Any) -> list[SurvivalCurves]:
        return [model_curves(*unwrap(member, X)) for member in self.estimators_]

    def _check_state(self) -> None:
        if not self.__sklearn_is_fitted__():
            return
        weights = np.asarray(self.weights_)
        is_simplex = (weights >= 0).all() and np.isclose(weights.sum(), 1)
        if weights.shape != (len(self.named_estimators_),) or not is_simplex:
            raise ValueError(
                "This StackedSurvival is damaged: its weights are not a share for each member. "
                "Restore the file from a copy, or fit the model again."
            )


def _default_members(shape: tuple[int, int] = (1, 1), *, light: bool = False) -> dict[str, Any]:
    """Return four models that bend in different ways, and all take causes and entry.

    With `light`, the ensembles are smaller. That is enough to choose four weights, and halves
    the time of a fit.
    """
    network = NeuralDiscreteSurvival(n_estimators=3) if light else NeuralDiscreteSurvival()
    quick = HistogramBoosting(
        100, learning_rate=0.2, max_leaf_nodes=4, min_leaf_share=0, patience=15, refit=not light
    )
    boosting = ClassifierSurvival(quick, n_anchors=5)
    # Events at time 0 make a sixth interval. Boosting from a Cox model repeats no rows.
    fits = is_within_limits(shape[0], 6, shape[1] + 1)
    return {
        "cox": SplineCox(),
        "network": InterpolatedSurvival(network, method="kaplan_meier"),
        "forest": SurvivalForest(15 if light else 100),
        "boosting": InterpolatedSurvival(boosting, method="kaplan_meier")
        if fits
        else BoostedHazards(),
    }


def _are_pairs(estimators: Any) -> TypeGuard[Sequence[tuple[str, Any]]]:
    return isinstance(estimators, list | tuple) and all(
        isinstance(pair, list | tuple) and len(pair) == 2 and isinstance(pair[0], str)
        for pair in estimators
    )
