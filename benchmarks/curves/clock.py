"""What each of the six methods loses, with 3 and 5 even anchors, against a grid of 100."""

import warnings
from itertools import product

from sklearn.frozen import FrozenEstimator

import skinterp
from benchmarks.harness import save
from benchmarks.neural.protocol import OTHER_COHORTS, PAPER_COHORTS, Split, run, split
from skinterp import InterpolatedSurvival, SurvivalCurves
from skinterp.exceptions import DataQualityWarning
from skinterp.metrics import integrated_brier_score

METHODS = ("step_fwd", "step_bwd", "linear", "spline", "pwe", "kaplan_meier")
MODELS = ("RidgeCox", "DeepSurv", "SurvivalForest", "NeuralDiscreteSurvival")
COARSE, FINE = (3, 5), 100
REPEATS = 3


def through(model, n_anchors: int, data: Split) -> SurvivalCurves:
    wrapper = InterpolatedSurvival(model, n_anchors=n_anchors, anchors="uniform")
    return wrapper.fit(data.X_train, data.y_train).predict_survival_function(data.X_test)


def one_split(repeat: int, cohort: str, name: str) -> list[dict]:
    data, model = split(cohort, repeat), getattr(skinterp, name)()
    if "random_state" in model.get_params():
        model.set_params(random_state=repeat)
    with warnings.catch_warnings(action="ignore", category=DataQualityWarning):
        if name != "NeuralDiscreteSurvival":  # which is trained anew on each grid
            model = FrozenEstimator(model.fit(data.X_train, data.y_train))
        curves = {count: through(model, count, data) for count in (*COARSE, FINE)}

    def score(count: int, method: str, times) -> float:
        shaped = curves[count].with_method(method)
        return 100 * integrated_brier_score(data.y_test, shaped, times, y_train=data.y_train)

    rows = []
    for window, times in {"default": None, "paper": data.times[::9]}.items():
        row = {"cohort": cohort, "model": name, "repeat": repeat, "window": window}
        row["fine"] = score(FINE, "linear", times)
        rows += [row | {"anchors": n} | {m: score(n, m, times) for m in METHODS} for n in COARSE]
    return rows


def main() -> None:
    cases = product(range(REPEATS), (*PAPER_COHORTS, *OTHER_COHORTS), MODELS)
    save(run(one_split, cases, __doc__).round(4), "curves_clock")


if __name__ == "__main__":
    main()
