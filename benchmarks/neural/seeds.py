"""How far a GBSG2 patient's predicted 5-year risk moves over five seeds."""

import numpy as np

from benchmarks.harness import save
from benchmarks.neural import rivals
from benchmarks.neural.protocol import LOSSES, run, split
from skinterp import DeepSurv, NeuralDiscreteSurvival

FIVE_YEARS = 1825
SPLITS = 3


def curves(name: str, data, seed: int):
    if name.startswith("pycox"):
        return rivals.pycox(data, seed, name.split()[1], 10, "equidistant")
    model = DeepSurv() if name == "deepsurv" else NeuralDiscreteSurvival(name)
    model.set_params(random_state=seed).fit(data.X_train, data.y_train)
    return model.predict_survival_function(data.X_test)


def spans(name: str) -> list[dict]:
    found = []
    for repeat in range(SPLITS):
        data = split("gbsg2", repeat)
        survival = [curves(name, data, seed).with_method("linear")(FIVE_YEARS) for seed in range(5)]
        found.extend(100 * np.ptp(survival, axis=0).ravel())
    return [{"model": name, "median": np.median(found), "p90": np.percentile(found, 90)}]


def main() -> None:
    names = (*LOSSES, "deepsurv", "pycox logistic_hazard", "pycox deepsurv")
    save(run(spans, zip(names), __doc__).round(2), "neural_seeds")


if __name__ == "__main__":
    main()
