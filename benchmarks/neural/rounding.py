"""What pycox's rounding of censored times does to our default on WHAS461."""

from itertools import product

import numpy as np

from benchmarks.harness import save
from benchmarks.neural.protocol import CONTROL_COHORT, brier, censored_at_cuts, run, split
from skinterp import NeuralDiscreteSurvival

REPEATS = 30
N_CUTS = 5


def one_split(cohort: str, repeat: int) -> list[dict]:
    data = split(cohort, repeat)
    cuts = np.linspace(0, data.y_train["time"].max(), N_CUTS)
    model = NeuralDiscreteSurvival(anchors=cuts[1:], random_state=repeat)
    outcomes = {"observed": data.y_train, "rounded": censored_at_cuts(data.y_train, cuts)}
    scores = {
        name: brier(data, model.fit(data.X_train, y).predict_survival_function(data.X_test))
        for name, y in outcomes.items()
    }
    return [{"cohort": cohort, "repeat": repeat} | scores]


def main() -> None:
    cases = product(("whas461", CONTROL_COHORT), range(REPEATS))
    save(run(one_split, cases, __doc__).round(4), "neural_rounding")


if __name__ == "__main__":
    main()
