"""The operations that judge, explain, draw and store models."""

import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

import skinterp
from benchmarks.growth.operation import Operation, call, public
from benchmarks.growth.study import COMPARE, HORIZON, LANDMARKS, MODELS, TIMES, VISITS, Study, cox
from skinterp.inspection import HorizonRisk
from skinterp.metrics import make_survival_scorer
from skinterp.model_selection import SurvivalKFold

# A model for each kind of outcome that has scores at a horizon.
JUDGED = ("Cox", "Cox, entry", "Cox, causes", "Cox, causes and entry")
SCORERS = ("concordance", "concordance_ipcw", "neg_integrated_brier", "cumulative_auc")
IMPUTED = {"n_imputations": 2}
FOLDER = tempfile.TemporaryDirectory()


def data() -> Iterator[Operation]:
    def codes(s: Study) -> Callable[[], object]:
        status = s.table["centre"]
        fields = {"causes": ["A", "B", "C"], "entry": s.entry, "subject": range(s.n)}
        return partial(skinterp.make_target, s.time, status, **fields)

    yield Operation("make_target", "", codes)
    for name in ("make_competing_survival", "make_nonlinear_survival"):
        yield call(f"datasets.{name}", "", lambda s: (s.n,), random_state=0)
    options = VISITS | {"history": True}
    yield call("make_landmarks", "", Study.landmark_arguments, landmarks=LANDMARKS, **options)
    yield call("landmark_features", "", lambda s: (s.visits,), at=LANDMARKS, **options)


def metrics() -> Iterator[Operation]:
    def judge(name: str, case: str, *more: Any) -> Operation:
        return call(f"metrics.{name}", case, lambda s: (*s.judged(case), *more))

    def scorer(name: str, case: str) -> Operation:
        return Operation(
            "metrics.make_survival_scorer",
            f"{case}, {name}",
            lambda s: partial(make_survival_scorer(name), *s.fitted(case)),
        )

    for case in JUDGED:
        yield from (judge(name, case) for name in ("concordance_index", "concordance_index_ipcw"))
        for name in ("brier_score", "integrated_brier_score", "cumulative_dynamic_auc"):
            yield judge(name, case, TIMES)
        yield from (judge(name, case, HORIZON) for name in ("calibration_curve", "net_benefit"))
    yield judge("concordance_index", "Cox, subjects")
    yield judge("d_calibration", "Cox")
    for case in (JUDGED[0], JUDGED[-1]):
        yield from (scorer(name, case) for name in SCORERS)


def resampling() -> Iterator[Operation]:
    def split(case: str, grouped: bool) -> Operation:
        def prepare(s: Study) -> Callable[[], object]:
            folds = SurvivalKFold(shuffle=True, random_state=0)
            arguments = (*s.rows(case), s.clusters if grouped else None)
            return lambda: list(folds.split(*arguments))

        return Operation(
            "model_selection.SurvivalKFold.split", case + ", groups" * grouped, prepare
        )

    def out_of_fold(case: str) -> Operation:
        name = "model_selection.cross_val_predict_survival"

        def prepare(s: Study) -> Callable[[], object]:
            predict = partial(public(name), *_unfitted(case)(s), cv=2)
            return lambda: predict().time_lost(HORIZON)

        return Operation(name, case, prepare)

    yield from (split("Cox, causes", False), split("Cox", True), split("Cox, subjects", False))
    options = {"horizon": HORIZON, "times": TIMES, "n_resamples": 2, "random_state": 0}
    for case in (JUDGED[0], JUDGED[-1]):
        yield out_of_fold(case)
        yield call("model_selection.optimism", case, _unfitted(case), **options)


def studies() -> Iterator[Operation]:
    for case in ("Cox, raw table", "Cox, causes and entry"):
        yield call(
            "compare", case, lambda s, c=case: ({c: MODELS[c].make()}, *s.rows(c)), **COMPARE
        )
    for case in (JUDGED[0], JUDGED[-1]):
        yield call("validate", case, lambda s, c=case: s.fitted(c), horizon=HORIZON, times=TIMES)
    yield call("comparison.Comparison.by", "", lambda s: (s.comparison, s.centre))
    for method in ("against", "plot", "to_html"):
        yield call(f"comparison.Comparison.{method}", "", lambda s: (s.comparison,))


def inference() -> Iterator[Operation]:
    def ask(name: str, case: str, *more: Any, **options: Any) -> Operation:
        label = ", ".join([case, *map(str, options.values())])
        return call(
            f"inference.{name}", label, lambda s: (*s.fitted(case), *more), **options, **IMPUTED
        )

    for case in ("Cox, splines", "Cox, strata", "Cox, subjects", "Fine-Gray", "parametric"):
        yield ask("hazard_ratios", case)
    yield ask("effect", "Cox, splines", "x0")
    yield ask("term_tests", "Cox, splines")
    for measure in ("risk", "restricted_mean"):
        yield ask("standardize", "Cox, raw table", "centre", [HORIZON], measure=measure)
        yield ask("standardize", "Cox, causes", 0, [HORIZON], measure=measure, values=[0, 1])
    yield ask("proportional_hazards_test", "Cox, entry")
    yield from (ask("residuals", "Cox, entry", kind=kind) for kind in ("martingale", "schoenfeld"))
    for kind in ("plain", "causes and entry"):
        yield call("inference.survival_table", kind, lambda s, k=kind: (s.target(k),))
        yield call("inference.logrank_test", kind, lambda s, k=kind: (s.target(k), s.centre))
        yield Operation("inference.restricted_means", kind, partial(_means, kind))


def inspection() -> Iterator[Operation]:
    def fitted(s: Study) -> tuple:
        return HorizonRisk(s.model("Cox"), HORIZON), *s.rows("Cox")

    name = "inspection.HorizonRisk"
    yield call(f"{name}.fit", "", lambda s: (HorizonRisk(cox(), HORIZON), *s.rows("Cox")))
    yield call(f"{name}.predict", "", lambda s: fitted(s)[:2])
    yield call(f"{name}.score", "", fitted)
    # One row in a thousand is explained.
    yield Operation(
        "inspection.explain",
        "",
        lambda s: partial(
            public("inspection.explain"), s.model("Cox"), s.X[::1000], HORIZON, background=s.X
        ),
    )


def displays() -> Iterator[Operation]:
    for name, when in (
        ("Calibration", HORIZON),
        ("DecisionCurve", HORIZON),
        ("TimeDependentScore", TIMES),
    ):
        display = f"plot.{name}Display"
        yield _drawn(f"{display}.from_estimator", lambda s, t=when: (*s.fitted("Cox"), t))
        yield _drawn(f"{display}.from_predictions", lambda s, t=when: (*s.judged("Cox, causes"), t))
    display = "plot.SurvivalCurveDisplay"
    yield _drawn(f"{display}.from_estimator", lambda s: (s.model("Cox"), s.X[:5]))
    yield _drawn(f"{display}.from_predictions", lambda s: (s.curves("stack")[:5],))
    display, pair = "plot.ContrastDisplay", ("Cox", "network")
    yield _drawn(f"{display}.from_comparison", lambda s: (s.comparison,))
    yield _drawn(
        f"{display}.from_estimator",
        lambda s: ({name: s.model(name) for name in pair}, *s.rows("Cox"), TIMES),
    )
    yield _drawn(
        f"{display}.from_predictions",
        lambda s: (s.target("plain"), {name: s.curves(name) for name in pair}, TIMES),
    )
    yield _drawn("plot.SubgroupDisplay.from_comparison", lambda s: (s.comparison, s.centre))
    yield _drawn("inference.plot_cohort", lambda s: (s.target("causes and entry"),))
    yield _drawn("inference.plot_schoenfeld", lambda s: s.fitted("Cox"), columns=["x0"])
    yield _drawn("inference.plot_effect", lambda s: (*s.fitted("Cox, splines"), "x0"), **IMPUTED)
    yield _drawn("plot.LassoPathDisplay.from_estimator", lambda s: (s.model("lasso"),))
    yield _drawn(
        "plot.RiskHistoryDisplay.from_estimator",
        lambda s: (s.landmark_model, s.visits.loc[[0]], HORIZON),
        landmarks=LANDMARKS,
        **VISITS,
    )


def files() -> Iterator[Operation]:
    def stored(case: str) -> Iterator[Operation]:
        path = Path(FOLDER.name) / "model.skops"

        def saved(s: Study) -> tuple:
            skinterp.save(s.model(case), path)
            return (path,)

        yield call("save", case, lambda s: (s.model(case), path))
        yield from (call(name, case, saved) for name in ("load", "describe"))

    for case in ("Cox, strata", "stack"):
        yield from stored(case)
    page = Path(FOLDER.name) / "risk.html"
    yield call("export.formula", "", lambda s: (s.model("Cox, splines"), TIMES))
    for case in ("Cox, strata", "Cox, causes and table"):
        yield call("export.calculator", case, lambda s, c=case: (s.model(c), page, TIMES))


def _means(kind: str, s: Study) -> Callable[[], object]:
    return partial(public("inference.restricted_means"), s.target(kind), HORIZON, by=s.centre)


def _unfitted(case: str) -> Callable[[Study], tuple]:
    return lambda s: (MODELS[case].make(), *s.rows(case))


def _drawn(name: str, arguments: Callable[[Study], tuple], **options: Any) -> Operation:
    """Make a display on new axes, which also calls its ``plot``."""

    def prepare(s: Study) -> Callable[[], object]:
        draw = partial(public(name), *arguments(s), **options)
        return lambda: draw(ax=Figure().subplots())

    return Operation(name, "", prepare)
