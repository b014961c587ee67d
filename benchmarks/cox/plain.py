"""The unpenalised fit of an array, against R's coxph.fit, the compiled routine inside coxph."""

import numpy as np
import pandas as pd

from benchmarks.cox.problems import sparse_truth
from benchmarks.cox.rivals_in_r import r_session
from benchmarks.harness import save, time_side_by_side
from skinterp import RidgeCox, make_target

SHAPE = (100_000, 20)
FIT = "coxph.fit(x, y, NULL, NULL, NULL, coxph.control(), NULL, 'efron', NULL, {})$coefficients"
RIVALS = {"coxph.fit": FIT.format("TRUE"), "without residuals": FIT.format("FALSE")}


def main() -> None:
    (X, y), rows, model = sparse_truth(*SHAPE), [], RidgeCox(0)
    days = make_target(np.ceil(365 * y["time"]), y["event"])
    with r_session() as r:
        for times, outcome in {"continuous": y, "whole days": days}.items():
            r.use(X, outcome)
            for _ in range(7):
                row = time_side_by_side({"skinterp": lambda y=outcome: model.fit(X, y)}, repeats=1)
                for name, code in RIVALS.items():
                    coef, row[name] = r.run(code)
                rows.append({"times": times, **row, "gap": np.abs(coef - model.coef_).max()})
    save(pd.DataFrame(rows).groupby("times", as_index=False).min(), "cox_plain")


if __name__ == "__main__":
    main()
