"""RandomProjectionCox as it comes, against tuned linear Cox, by repeated cross-validation."""

from itertools import product

import pandas as pd
from tqdm import tqdm

from benchmarks.cox.problems import FLCHAIN, N_FOLDS, cohort_splits
from benchmarks.harness import save
from skinterp import RandomProjectionCox, RidgeCox

COHORTS = (FLCHAIN, "gse7390", "dbcd", "whas500", "gbsg2", "metabric", "tcga_brca")
N_REPEATS = 3


def main() -> None:
    rows = []
    for name, repeat in tqdm(list(product(COHORTS, range(N_REPEATS)))):
        for run, split in enumerate(cohort_splits(name, repeat), start=repeat * N_FOLDS):
            models = RidgeCox(), RandomProjectionCox(random_state=run)
            rows.append((name, run, *map(split.concordance, models)))
    save(pd.DataFrame(rows, columns=["data", "run", "linear", "default"]), "cox_defaults")


if __name__ == "__main__":
    main()
