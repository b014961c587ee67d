"""The paper's second experiment: 10-fold concordance on flchain and two gene cohorts."""

import pandas as pd
from tqdm import tqdm

from benchmarks.cox.problems import COMPONENTS, FLCHAIN, N_FOLDS, cohort_splits, sweep
from benchmarks.harness import save

# On flchain's 7,874 rows, 5,000 projections alone would take longer than all the rest.
SWEEPS = {FLCHAIN: COMPONENTS[:-1], "gse7390": COMPONENTS, "dbcd": COMPONENTS}


def main() -> None:
    rows = []
    for name, components in SWEEPS.items():
        for fold, split in enumerate(tqdm(cohort_splits(name), name, total=N_FOLDS)):
            rows += [{"data": name, "run": fold, **s} for s in sweep(split, components, fold)]
    save(pd.DataFrame(rows), "cox_real")


if __name__ == "__main__":
    main()
