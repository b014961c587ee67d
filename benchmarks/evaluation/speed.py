"""The metrics and spline evaluation at 100,000 rows, beside the usual tools, on one thread."""

import argparse
from collections.abc import Callable, Iterator

import lifelines.utils
import numpy as np
import pandas as pd
import sksurv.metrics
from scipy.interpolate import PchipInterpolator

from benchmarks.harness import save, time_side_by_side
from skinterp import SurvivalCurves, make_target, metrics

N_TIMES = 100
# Problem, rival, the speed-up aimed for, our call and theirs.
Problem = tuple[str, str, float, Callable[[], object], Callable[[], object]]


def problems(n_rows: int) -> Iterator[Problem]:
    rng = np.random.default_rng(0)
    risk = rng.normal(size=n_rows)
    event_time, censoring_time = rng.exponential(np.exp(-risk)), rng.uniform(0, 4, n_rows)
    time, event = np.minimum(event_time, censoring_time), event_time <= censoring_time
    y, times = make_target(time, event), np.linspace(0.1, 2, N_TIMES)
    # A shape of each subject's own makes the curves cross, so every time needs its own ranking.
    shape = rng.uniform(0.7, 1.4, (n_rows, 1))
    survival = np.exp(-np.exp(risk)[:, None] * times**shape)
    changing = risk[:, None] + shape * np.log(times)

    yield (
        "Harrell's concordance",
        "lifelines",
        10,
        lambda: metrics.concordance_index(y, risk),
        lambda: lifelines.utils.concordance_index(time, -risk, event),
    )
    yield (
        "Brier score at 100 times",
        "scikit-survival",
        2,
        lambda: metrics.brier_score(y, survival, times),
        lambda: sksurv.metrics.brier_score(y, y, survival, times)[1],
    )
    for label, values in {"fixed": risk, "time-dependent": changing}.items():
        yield (
            f"AUC at 100 times, {label} risk",
            "scikit-survival",
            2,
            lambda values=values: metrics.cumulative_dynamic_auc(y, values, times)[0],
            lambda values=values: sksurv.metrics.cumulative_dynamic_auc(
                y, y, values, times, tied_tol=0
            )[0],
        )
    for n_anchors in (5, 20, 100):
        knots = np.linspace(0, 2, n_anchors + 1)
        values = np.exp(-np.exp(risk)[:, None] * knots**shape)
        yield (
            f"Splines through {n_anchors} anchors, at 100 times",
            "SciPy",
            1,
            lambda k=knots, v=values: SurvivalCurves(k, v, method="spline")(times),
            lambda k=knots, v=values: PchipInterpolator(k, v, axis=1)(times),
        )


def measure(problem: Problem, repeats: int) -> dict:
    name, rival, target, ours, theirs = problem
    gap = np.max(np.abs(ours() - theirs()))
    seconds = time_side_by_side({"seconds": ours, "rival_seconds": theirs}, repeats=repeats)
    return {"problem": name, "rival": rival, "target": target, **seconds, "largest_gap": gap}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    table = pd.DataFrame(measure(problem, options.repeats) for problem in problems(options.rows))
    save(table.assign(rows=options.rows, repeats=options.repeats), "evaluation_speed")
    print(table.assign(ratio=table["rival_seconds"] / table["seconds"]).to_string(index=False))


if __name__ == "__main__":
    main()
