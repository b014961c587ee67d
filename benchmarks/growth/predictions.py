"""The operations of estimators and of their curves."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
from matplotlib.figure import Figure
from sklearn.pipeline import Pipeline

import skinterp
from benchmarks.growth.operation import Operation, call
from benchmarks.growth.study import HORIZON, MODELS, TIMES, Study
from skinterp import CumulativeHazards
from skinterp.neural import SurvivalLoss


def estimators() -> Iterator[Operation]:
    seen = set()
    for case, model in MODELS.items():
        made = model.make()
        kind = "tabular_pipeline" if isinstance(made, Pipeline) else type(made).__name__
        yield from _estimator(kind, case, whole=kind not in seen)
        seen.add(kind)
    interval = "BootstrappedSurvival.predict_interval"
    yield call(interval, "", lambda s: (s.model("Cox, bootstrapped"), s.X, TIMES))
    yield call("predict_survival_function", "", lambda s: s.fitted("Cox, splines")[:2], times=TIMES)
    projection = partial(skinterp.RandomNonlinearProjection, 30, random_state=0)
    yield call("RandomNonlinearProjection.fit", "", lambda s: (projection(), s.X))
    yield call("RandomNonlinearProjection.transform", "", lambda s: (projection().fit(s.X), s.X))
    yield from _torch_loss()


def _torch_loss() -> Iterator[Operation]:
    def outputs(s: Study) -> Any:
        return torch.zeros(s.n, len(TIMES), requires_grad=True)

    name, loss = "neural.SurvivalLoss", SurvivalLoss(TIMES, "deephit")
    yield call(f"{name}.encode", "", lambda s: (loss, s.target("entry")))
    yield call(f"{name}.forward", "", lambda s: (loss, outputs(s), loss.encode(s.target("plain"))))
    yield call(f"{name}.curves", "", lambda s: (loss, outputs(s)))


def _estimator(kind: str, case: str, whole: bool) -> Iterator[Operation]:
    def ask(method: str, n_arguments: int, **options: Any) -> Operation:
        def prepare(s: Study) -> Callable[[], object]:
            rows = [part[:: MODELS[case].every] for part in s.rows(case)[:n_arguments]]
            return partial(getattr(s.model(case), method), *rows, **options)

        return Operation(f"{kind}.{method}", case, prepare)

    yield Operation(f"{kind}.fit", case, lambda s: partial(s.fit, case, *s.rows(case)))
    yield ask("predict", 1)
    yield ask("predict_survival_function", 1, times=TIMES)
    if whole:  # These two follow from the two above, so one case of a class is enough.
        yield ask("predict_cumulative_hazard_function", 1, times=TIMES)
        yield ask("score", 2)


def _lost_since_entry(curves: Any, study: Study) -> object:
    return curves.conditional(study.entry[: len(curves)]).time_lost(HORIZON)


def curves() -> Iterator[Operation]:
    def ask(method: str, case: str, read: Callable[[Any, Study], object]) -> Operation:
        return Operation(
            f"SurvivalCurves.{method}", case, lambda s: partial(read, s.curves(case), s)
        )

    one_cause = ("Kaplan-Meier", "Cox", "Cox, spline", "Cox, clock", "Cox, strata", "DeepSurv")
    several = ("Aalen-Johansen", "Cox, causes", "network, causes", "parametric, causes")
    for case in (*one_cause, "parametric", "forest", "stack", "Weibull", *several):
        yield ask("at", case, lambda c, s: c.at(s.time[: len(c)]))
        yield ask("median", case, lambda c, _: c.median())
        yield ask("restricted_mean", case, lambda c, _: c.restricted_mean(HORIZON))
        if case != "Cox, spline":  # which costs rows x anchors, as the manual says
            yield ask("conditional", case, _lost_since_entry)
            yield ask("remaining", case, lambda c, _: c.remaining(HORIZON / 2, HORIZON / 2))
    for case in several:
        yield ask("incidence", case, lambda c, _: c.incidence(TIMES, 2))
        yield ask("time_lost", case, lambda c, _: c.time_lost(HORIZON, 2))
        yield ask("with_method", case, lambda c, _: c.with_method("linear").time_lost(HORIZON))
    for case in ("Cox", "network"):
        yield ask("quantile", case, lambda c, _: c.quantile([0.1, 0.25]))
        yield ask("cumulative_hazard", case, lambda c, _: c.cumulative_hazard(TIMES))
        yield ask("hazard", case, lambda c, _: c.with_method("pwe").hazard(TIMES))
        yield ask("to_frame", case, lambda c, _: c.to_frame(TIMES))
        yield ask("plot", case, lambda c, _: c[:5].plot(Figure().subplots()))
    for case in ("DeepSurv", "network"):
        yield ask("spread", case, lambda c, _: c.spread(TIMES))
    yield ask("plot", "Cox, causes", lambda c, _: c[::10].plot(Figure().subplots(), stacked=True))
    yield ask("values", "network", lambda c, _: c.values)
    yield call("SurvivalCurves", "", lambda s: (TIMES, s.curves("Cox")(TIMES)))
    yield call(
        "SurvivalCurves.from_incidence",
        "",
        lambda s: (TIMES, {k: s.curves("Cox, causes").incidence(TIMES, k) for k in (1, 2)}),
    )
    yield Operation(
        "CumulativeHazards", "", lambda s: partial(CumulativeHazards(s.curves("Cox")), TIMES)
    )
