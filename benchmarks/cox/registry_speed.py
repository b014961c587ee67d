"""What entry, strata and competing causes cost a Cox fit, and lifelines on the same rows."""

import argparse
from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from lifelines import CoxPHFitter

from benchmarks.cox.registries import COLUMNS, N_ROWS, N_STRATA, registry
from benchmarks.harness import save, time_side_by_side
from skinterp import FineGray, RidgeCox, StratifiedSurvival, make_target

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


def in_days(rows: pd.DataFrame) -> pd.DataFrame:
    """Round to whole days: with entry, lifelines passes over all rows for each distinct time."""
    entry, time = np.floor(365 * rows["entry"]), np.ceil(365 * rows["time"])
    return rows.assign(entry=entry, time=time, event=rows["cause"] == 1)


def beside_lifelines(rows: pd.DataFrame) -> Iterator[dict]:
    """Time the classical fit with Efron's rule, the only one that lifelines has."""
    ours = fits(rows, RidgeCox(0))
    for design, option in ((ENTRY, {"entry_col": "entry"}), (STRATA, {"strata": "centre"})):
        given, theirs = rows[[*COLUMNS, "time", "event", *option.values()]], CoxPHFitter()
        seconds = time_side_by_side({design: ours[design]})[design]
        rival = {design: partial(theirs.fit, given, "time", "event", **option)}
        slow = time_side_by_side(rival, repeats=1)[design]
        model = ours[design]()
        gap = np.abs(getattr(model, "estimator_", model).coef_ - theirs.params_).max()
        yield {"design": design, "seconds": seconds, "lifelines": slow, "gap": gap}


def costs(rows: pd.DataFrame) -> Iterator[dict]:
    for model, repeats in (RidgeCox(0), 3), (RidgeCox(1.0), 3), (RidgeCox(), 1):
        for design, seconds in time_side_by_side(fits(rows, model), repeats=repeats).items():
            yield {"model": repr(model), "design": design, "seconds": seconds}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["cost", "lifelines"])
    part, rows = parser.parse_args().part, registry(N_ROWS)
    found = costs(rows) if part == "cost" else beside_lifelines(in_days(rows))
    save(pd.DataFrame(found), f"cox_registry_{part}")


if __name__ == "__main__":
    main()
