"""The paper's third experiment: concordance on flchain as the penalty changes."""

from itertools import product

import pandas as pd
from tqdm import tqdm

from benchmarks.cox.problems import FLCHAIN, N_FOLDS, cohort_splits
from benchmarks.harness import save
from skinterp import RandomProjectionCox, RidgeCox

# Penalty over number of projections: the paper's six, and three smaller to show the rise.
RATIOS = (1 / 1000, 1 / 100, 1 / 10, 1 / 3, 1 / 2, 2 / 3, 1, 10, 20)


def main() -> None:
    rows = []
    for fold, split in enumerate(tqdm(cohort_splits(FLCHAIN), total=N_FOLDS)):
        rows.append((fold, "linear", 0, None, split.concordance(RidgeCox())))
        for n_components, ratio in product((200, 500), RATIOS):
            model = RandomProjectionCox(
                n_components, projection="uniform", alpha=ratio * n_components, random_state=fold
            )
            rows.append((fold, "uniform", n_components, ratio, split.concordance(model)))
    columns = ["run", "model", "n_components", "ratio", "concordance"]
    save(pd.DataFrame(rows, columns=columns), "cox_penalty")


if __name__ == "__main__":
    main()
