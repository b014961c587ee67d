"""What each shortcut of the ridge solver pays, on flchain with random projections."""

from contextlib import nullcontext
from functools import partial
from unittest.mock import patch

import pandas as pd

from benchmarks.cox.problems import projected_flchain
from benchmarks.harness import save, time_side_by_side
from skinterp import RidgeCox

SWITCHES = {
    "all": nullcontext(),
    "Without single precision": patch("skinterp._cox._design._SIZES_COPIED", ()),
    "Without sampled rows": patch("skinterp._cox._preconditioner._COLUMNS_PER_ITERATION", 1e9),
}
WORK = [(1000, 1.0), (1000, 1000.0), (1000, "auto"), (2000, 1.0)]


def fit(switch, alpha, Z, y) -> None:
    with switch:
        RidgeCox(alpha).fit(Z, y)


def main() -> None:
    rows = []
    for n_components, alpha in WORK:
        Z, y = projected_flchain(n_components)
        fits = {name: partial(fit, switch, alpha, Z, y) for name, switch in SWITCHES.items()}
        work = f"{n_components:,} projections, `alpha={alpha!r}`"
        rows.append({"work": work, **time_side_by_side(fits, repeats=2)})
    save(pd.DataFrame(rows), "cox_shortcuts")


if __name__ == "__main__":
    main()
