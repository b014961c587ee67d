"""How `predict` and `explain` of cause-specific Cox models grow, and what the shortcut costs."""

from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.harness import save, time_side_by_side
from skinterp import CauseSpecific, RidgeCox, make_target
from skinterp.inspection import explain

CAUSES, ROWS, N_CHECKED = (2, 3, 5, 10), (3000, 30_000), 40


def cohort(n_rows: int, n_causes: int):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, 4))
    rates = np.exp(X @ rng.normal(0, 0.5, (4, n_causes))) / n_causes
    times = np.column_stack([rng.exponential(1 / rates), rng.uniform(0, 3, n_rows)])
    status = (times.argmin(axis=1) + 1) % (n_causes + 1)
    return X, make_target(times.min(axis=1), status, causes=list(range(1, n_causes + 1)))


def measure(n_rows: int, n_causes: int) -> dict:
    X, y = cohort(n_rows, n_causes)
    model = CauseSpecific(RidgeCox(1.0)).fit(X, y)
    shapley = partial(explain, model, X[: n_rows // 300], 1.0, background=X[:50])
    work = {"predict": partial(model.predict, X), "explain": shapley}
    seconds = time_side_by_side(work, repeats=2)
    # The rows of highest risk, where the series is worst, and some others.
    risk = model.predict(X)
    rows = np.append(np.argsort(risk)[-N_CHECKED // 2 :], np.arange(N_CHECKED // 2))
    incidence = model.predict_survival_function(X).incidence([0.1, 1.0])[rows]
    with patch("skinterp.curves._cox_shortcuts.is_large", return_value=False):
        work = {n: partial(model.predict, X[rows[:n]]) for n in (1, N_CHECKED)}
        one, many = time_side_by_side(work, repeats=1).values()
        curves = model.predict_survival_function(X[rows])
        errors = [model.predict(X[rows]) - risk[rows], curves.incidence([0.1, 1.0]) - incidence]
    return {
        "causes": n_causes,
        "rows": n_rows,
        **seconds,
        "direct": (many - one) * n_rows / (N_CHECKED - 1),
        "error": max(np.abs(error).max() for error in errors),
    }


def main() -> None:
    save(pd.DataFrame(measure(n, k) for k in CAUSES for n in ROWS), "curves_causes")


if __name__ == "__main__":
    main()
