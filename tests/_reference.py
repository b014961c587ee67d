"""R's values for simulated cohorts; reference/README.md defines them."""

import json
from pathlib import Path

import pandas as pd

from skinterp import make_target

FOLDER = Path(__file__).parent / "reference"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
TIMES = EXPECTED["meta"]["times"]
COLUMNS = ["x1", "x2", "x3", "x4"]


def table(name):
    return pd.read_csv(FOLDER / f"{name}.csv")


def design(name, *, causes=False):
    """Return X, y and the weights (or None) of a design such as "entry_strata_weighted".

    X has the column "stratum" only if the design has strata.
    """
    used = name.split("_")
    rows = table("intervals" if "intervals" in used else "cohort")
    entry = rows["entry"] if "entry" in used else None
    if "intervals" in used:
        y = make_target(rows["stop"], rows["event"], entry=rows["start"], subject=rows["id"])
    elif causes:
        y = make_target(rows["time"], rows["cause"], causes=[1, 2], censored_value=0, entry=entry)
    else:
        y = make_target(rows["time"], rows["event"], entry=entry)
    X = rows[COLUMNS + ["stratum"] * ("strata" in used)]
    return X, y, rows["weight"].to_numpy() if "weighted" in used else None
