"""What entry, strata and competing causes cost a Cox fit, and lifelines on the same rows."""

import time
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter
from threadpoolctl import threadpool_limits

from benchmarks.cox.registries import COLUMNS, N_STRATA, registry
from benchmarks.harness import save, time_side_by_side
from skinterp import FineGray, RidgeCox, StratifiedSurvival, make_target

N_ROWS = 100_000
PLAIN, ENTRY, STRATA = "plain", "entry", f"{N_STRATA:,} strata"


def fits(rows: pd.DataFrame, model: RidgeCox) -> dict:
    """Return one fit per design. All but Fine-Gray censor the second cause."""
    X, event = rows[COLUMNS], rows["cause"] == 1
    y = make_target(rows["time"], event)
    causes = make_target(rows["time"], rows["cause"], causes=[1, 2], censored_value=0)
    return {
        PLAIN: partial(model.fit, X, y),
        ENTRY: partial(model.fit, X, make_target(rows["time"], event, entry=rows["entry"])),
        STRATA: partial(StratifiedSurvival(model, by="centre").fit, rows[[*COLUMNS, "centre"]], y),
        "Fine-Gray": partial(FineGray(model).fit, X, causes),
    }


def beside_lifelines(rows: pd.DataFrame) -> Iterator[dict]:
    """Time the classical fit with Efron's rule, the only one that lifelines has."""
    ours, table = fits(rows, RidgeCox(0, ties="efron")), rows.assign(event=rows["cause"] == 1)
    for design, option in ((ENTRY, {"entry_col": "entry"}), (STRATA, {"strata": "centre"})):
        given = table[[*COLUMNS, "time", "event", *option.values()]]
        seconds = time_side_by_side({design: ours[design]})[design]
        with threadpool_limits(1):
            start = time.perf_counter()
            theirs = CoxPHFitter().fit(given, "time", "event", **option)
            rival = time.perf_counter() - start
        model = ours[design]()
        gap = np.abs(getattr(model, "estimator_", model).coef_ - theirs.params_).max()
        yield {"design": design, "seconds": seconds, "lifelines": rival, "gap": gap}


def main() -> None:
    rows = registry(N_ROWS)
    costs = [
        {"model": repr(model), "design": design, "seconds": seconds}
        for model in (RidgeCox(0), RidgeCox(1.0), RidgeCox())
        for design, seconds in time_side_by_side(fits(rows, model)).items()
    ]
    save(pd.DataFrame(costs), "cox_registry_cost")
    save(pd.DataFrame(beside_lifelines(rows)), "cox_registry_lifelines")


if __name__ == "__main__":
    main()
