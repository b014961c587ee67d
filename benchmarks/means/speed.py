"""`standardize` in units of one fit, and beside riskRegression's ``ate``, which needs Rscript."""

import subprocess
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import save, time_side_by_side
from skinterp import CauseSpecific, RidgeCox, make_target, tabular_pipeline
from skinterp.inference import standardize

N_COLUMNS, HORIZON = 20, 1
ATE = f"""
suppressMessages({{library(survival); library(riskRegression); data.table::setDTthreads(1)}})
d <- read.csv("rows.csv"); d$arm <- factor(d$arm)
fit <- coxph(reformulate(setdiff(names(d), c("time", "event")), "Surv(time, event)"), d, x = TRUE)
spent <- system.time(a <- ate(fit, data = d, treatment = "arm", times = {HORIZON}, verbose = FALSE))
cat(sum(spent[1:2]), a$diffRisk$estimate, a$diffRisk$se)
"""


def cohort(n_rows, *, causes=False):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(n_rows, N_COLUMNS - 1))).add_prefix("x")
    X["arm"] = rng.integers(2, size=n_rows)
    event = rng.exponential(np.exp(X.to_numpy() @ rng.normal(0, 0.15, N_COLUMNS)))
    end, cause = rng.exponential(2, n_rows), 1 + causes * rng.integers(2, size=n_rows)
    options = {"causes": [1, 2], "censored_value": 0} if causes else {}
    return X, make_target(np.minimum(event, end), cause * (event < end), **options)


def measure(n_rows, what, *, causes=False):
    X, y = cohort(n_rows, causes=causes)
    model = tabular_pipeline(RidgeCox(0))
    model = CauseSpecific(model) if causes else model
    call = partial(standardize, model, X, y, "arm", HORIZON, measure=what)
    seconds = time_side_by_side({"fit": lambda: model.fit(X, y), "standardize": call})
    tracemalloc.start()
    found = call().contrasts.iloc[0]
    peak = tracemalloc.get_traced_memory()[1] / 1e6
    tracemalloc.stop()
    row = {"rows": n_rows, "measure": what, "causes": 1 + causes, **seconds, "peak": peak}
    return row | found[["estimate", "standard_error"]].to_dict()


def in_r(n_rows):
    X, y = cohort(n_rows)
    with tempfile.TemporaryDirectory() as folder:
        X.assign(time=y["time"], event=1 * y["event"]).to_csv(Path(folder, "rows.csv"), index=False)
        printed = subprocess.check_output(["Rscript", "-"], input=ATE, cwd=folder, text=True)
    return dict(
        zip(["r_seconds", "r_estimate", "r_error"], map(float, printed.split()), strict=True)
    )


if __name__ == "__main__":
    rows = [
        measure(5_000, "risk") | in_r(5_000),
        measure(25_000, "risk"),
        measure(100_000, "risk"),
        measure(100_000, "restricted_mean"),
        measure(100_000, "risk", causes=True),
    ]
    save(pd.DataFrame(rows), "means_speed")
