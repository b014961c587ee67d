"""CPU time against lifelines and flexsurv at equal likelihood, and the memory of a million rows."""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import peak_memory, save, time_side_by_side
from skinterp import ParametricSurvival, make_target

N_ROWS, N_COLUMNS, N_KNOTS = 100_000, 20, 2


def cohort(n_rows: int):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, N_COLUMNS))
    time = rng.weibull(1.4, n_rows) * np.exp(X @ rng.normal(0, 0.1, N_COLUMNS))
    censoring = rng.uniform(0, 2.5, n_rows)
    return X, make_target(np.minimum(time, censoring), time <= censoring)


def against_rivals(n_knots: int, rscript: str) -> list[dict]:
    import lifelines

    X, y = cohort(N_ROWS)
    table = pd.DataFrame(X).add_prefix("x").assign(time=y["time"], event=y["event"].astype(int))
    ours = ParametricSurvival(n_knots=n_knots)
    ours.fit(X, y)
    rival = lifelines.WeibullAFTFitter()
    if n_knots:
        rival = lifelines.CoxPHFitter(
            baseline_estimation_method="spline", knots=np.exp(ours.knots_)
        )
    work = {"ours": lambda: ours.fit(X, y), "lifelines": lambda: rival.fit(table, "time", "event")}
    seconds = time_side_by_side(work)
    found = {"ours": ours.log_likelihood_, "lifelines": rival.log_likelihood_}
    with tempfile.NamedTemporaryFile(suffix=".csv") as file:
        table.to_csv(file.name, index=False)
        command = [rscript, Path(__file__).with_name("flexsurv.R"), file.name, str(n_knots)]
        printed = subprocess.check_output(command, env=os.environ | {"OMP_NUM_THREADS": "1"})
    seconds["flexsurv"], found["flexsurv"] = map(float, printed.split())
    return [
        {
            "knots": n_knots,
            "library": name,
            "seconds": seconds[name],
            "behind": found["ours"] - value,
        }
        for name, value in found.items()
    ]


def fit_a_million() -> float:
    X, y = cohort(1_000_000)
    return time_side_by_side({"": lambda: ParametricSurvival().fit(X, y)}, repeats=1)[""]


def main() -> None:
    rscript = os.environ.get("RSCRIPT", "Rscript")
    seconds, megabytes = peak_memory(fit_a_million)
    save(pd.DataFrame([{"seconds": seconds, "megabytes": megabytes}]), "parametric_million")
    rows = [row for n_knots in (0, N_KNOTS) for row in against_rivals(n_knots, rscript)]
    save(pd.DataFrame(rows), "parametric_speed")


if __name__ == "__main__":
    main()
