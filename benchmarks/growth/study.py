"""The cohorts and fitted models that operations work on, at one number of rows."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

import skinterp
from skinterp import (
    CauseSpecific,
    InterpolatedSurvival,
    NeuralDiscreteSurvival,
    RidgeCox,
    StratifiedSurvival,
    make_target,
    tabular_pipeline,
)
from skinterp.datasets import make_competing_survival

HORIZON = 4.0
TIMES = np.linspace(1, HORIZON, 10)
VISITS, LANDMARKS = {"subject": "id", "time": "year"}, [0, 1, 2]
# Early stopping would run a different number of epochs at each size.
NETWORK = {"n_estimators": 2, "max_epochs": 3, "patience": 3, "random_state": 0}


def cox() -> RidgeCox:
    return RidgeCox(0)


def network(**arguments: Any) -> NeuralDiscreteSurvival:
    return NeuralDiscreteSurvival(**NETWORK, **arguments)


def forest() -> Any:
    return skinterp.SurvivalForest(5, random_state=0)


def stack() -> Any:
    members = [("cox", cox()), ("network", network()), ("forest", forest())]
    return skinterp.StackedSurvival(members, cv=2, random_state=0)


def classifier() -> Any:
    trees = HistGradientBoostingClassifier(max_iter=5, early_stopping=False)
    return skinterp.ClassifierSurvival(trees, random_state=0)


def weibull() -> Any:
    from lifelines import WeibullAFTFitter

    return skinterp.LifelinesSurvival(WeibullAFTFitter())


class Model(NamedTuple):
    """An estimator and the rows that it is given."""

    make: Callable[[], Any]
    outcome: str = "plain"
    raw: bool = False  # a table with text and blanks, in place of numbers
    every: int = 1  # a slow model is fitted to all rows, and predicts every so many


MODELS = {
    "Kaplan-Meier": Model(skinterp.KaplanMeier),
    "Aalen-Johansen": Model(skinterp.AalenJohansen, "causes and entry"),
    "Cox": Model(cox),
    "Cox, tuned": Model(lambda: RidgeCox(cv=3)),
    "Cox, entry": Model(cox, "entry"),
    "Cox, subjects": Model(lambda: RidgeCox(0, ties="efron"), "subjects"),
    "Cox, raw table": Model(lambda: tabular_pipeline(cox()), raw=True),
    "Cox, splines": Model(lambda: tabular_pipeline(cox(), splines=True), raw=True),
    "Cox, linear": Model(lambda: InterpolatedSurvival(cox())),
    "Cox, spline": Model(lambda: InterpolatedSurvival(cox(), method="spline")),
    "Cox, clock": Model(lambda: InterpolatedSurvival(cox(), method="kaplan_meier", n_anchors=5)),
    "Cox, strata": Model(
        lambda: StratifiedSurvival(tabular_pipeline(cox()), by="centre"), raw=True
    ),
    "Cox, causes": Model(lambda: CauseSpecific(cox()), "causes"),
    "Cox, causes and entry": Model(lambda: CauseSpecific(cox()), "causes and entry"),
    "Cox, causes and table": Model(
        lambda: tabular_pipeline(CauseSpecific(cox())), "causes", raw=True
    ),
    "Cox, recalibrated": Model(lambda: skinterp.RecalibratedSurvival(cox(), cv=2)),
    "Cox, bootstrapped": Model(
        lambda: skinterp.BootstrappedSurvival(cox(), n_resamples=3, random_state=0)
    ),
    "Fine-Gray": Model(lambda: skinterp.FineGray(cox()), "causes"),
    "lasso": Model(lambda: skinterp.LassoCox(cv=3)),
    "projections": Model(lambda: skinterp.RandomProjectionCox(30, alpha=10, random_state=0)),
    "DeepSurv": Model(lambda: skinterp.DeepSurv(**NETWORK)),
    "DeepSurv, causes": Model(
        lambda: CauseSpecific(skinterp.DeepSurv(**NETWORK)), "causes", every=50
    ),
    "network": Model(network),
    "network, DeepHit": Model(lambda: network(loss="deephit")),
    "network, causes": Model(network, "causes and entry"),
    "own network": Model(lambda: skinterp.TorchSurvival(max_epochs=1, random_state=0)),
    "classifier": Model(classifier),
    # AIC would choose more knots at the larger size.
    "parametric": Model(lambda: skinterp.ParametricSurvival(n_knots=2)),
    "parametric, causes": Model(
        lambda: CauseSpecific(skinterp.ParametricSurvival("weibull")), "causes", every=50
    ),
    "forest": Model(forest),
    "stack": Model(stack),
    "Weibull": Model(weibull, every=50),
}


class Study:
    """`n` simulated patients with ten numbers each, and no two times alike."""

    def __init__(self, n: int) -> None:
        self.n, rng = n, np.random.default_rng(0)
        self.X, y = make_competing_survival(n, 10, nonlinear=False, random_state=0)
        self.time, self.status = y["time"], y["cause:1"] + 2 * y["cause:2"]
        self.entry = self.time * rng.uniform(0, 0.8, n) * (rng.random(n) < 0.5)
        self.centre = rng.choice(list("ABCD"), n)
        self.clusters = rng.integers(n // 5, size=n)
        self.table = pd.DataFrame(self.X).add_prefix("x").assign(centre=self.centre)
        self.table["x9"] = self.table["x9"].mask(rng.random(n) < 0.1)
        self._fitted: dict[str, Any] = {}

    def target(self, kind: str) -> np.ndarray:
        if kind == "subjects":  # two rows each, the first of which ends half way
            time, event = np.repeat(self.time[1::2], 2), np.repeat(self.status[1::2] > 0, 2)
            subject, second = np.divmod(np.arange(self.n), 2)
            stop, start = time * (1 + second) / 2, time * second / 2
            return make_target(stop, event & (second == 1), entry=start, subject=subject)
        entry = self.entry if "entry" in kind else None
        if "causes" in kind:
            return make_target(self.time, self.status, causes=[1, 2], entry=entry)
        return make_target(self.time, self.status > 0, entry=entry)

    def rows(self, name: str) -> tuple[Any, np.ndarray]:
        """Return the X and y of one of `MODELS`."""
        return self.table if MODELS[name].raw else self.X, self.target(MODELS[name].outcome)

    def fit(self, name: str, X: Any, y: np.ndarray) -> None:
        self._fitted[name] = MODELS[name].make().fit(X, y)

    def model(self, name: str) -> Any:
        if name not in self._fitted:
            self.fit(name, *self.rows(name))
        return self._fitted[name]

    def fitted(self, name: str) -> tuple[Any, Any, np.ndarray]:
        """Return a fitted model with its X and y."""
        return self.model(name), *self.rows(name)

    def curves(self, name: str) -> Any:
        X = self.rows(name)[0][:: MODELS[name].every]
        return skinterp.predict_survival_function(self.model(name), X)

    def judged(self, name: str) -> tuple[np.ndarray, Any]:
        """Return the first two arguments of a metric."""
        return self.rows(name)[1], self.curves(name)

    @cached_property
    def visits(self) -> pd.DataFrame:
        """Return two visits of each patient, at the start and half way through follow-up."""
        first = self.table.assign(id=np.arange(self.n), year=0.0)
        return pd.concat([first, first.assign(year=self.time / 2, x0=first["x0"] + 1)])

    def landmark_arguments(self) -> tuple[pd.DataFrame, np.ndarray]:
        return self.visits, make_target(self.time, self.status > 0, group=np.arange(self.n))

    @cached_property
    def landmark_model(self) -> Any:
        rows = skinterp.make_landmarks(*self.landmark_arguments(), **VISITS, landmarks=LANDMARKS)
        return tabular_pipeline(cox()).fit(*rows)

    @cached_property
    def comparison(self) -> Any:
        return skinterp.compare({"Cox": cox()}, *self.rows("Cox"), **COMPARE)


COMPARE = {"horizon": HORIZON, "times": TIMES, "cv": 2, "random_state": 0, "verbose": False}
