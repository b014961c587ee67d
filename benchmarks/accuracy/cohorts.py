"""The cohorts on which the stack was tuned, and those that were kept for one report."""

from functools import cache

from benchmarks.cohorts import Cohort, load_cohort
from skinterp import make_target

SHARED = (
    *("whas461", "gbsg2", "metabric", "tcga_brca", "veterans", "pbc", "colon", "rott2", "nwtco"),
    *("flchain", "support2", "gse7390", "dbcd"),
)
TUNING = (
    *SHARED,
    *("dataDIVAT2", "retinopathy", "Unemployment", "acath", "hepatoCellular", "pharmacoSmoking"),
    "follic",
)
HELD_OUT = (
    *("actg", "burn", "dataDIVAT1", "dataDIVAT3", "Dialysis", "divorce", "Framingham", "Melanoma"),
    *("Pbc3", "prostateSurvival", "rhc", "scania", "stagec", "UnempDur", "zinc"),
)
# Chosen by name, before any model was fitted. A date of entry fixes when a survivor is censored,
# which the Brier score's weights assume that no column does. `zincset` is of a sample that was
# drawn by outcome.
LEFT_OUT = {
    "dataDIVAT1": ["num_year_tx", "fac_year_tx"],
    "dataDIVAT3": ["num_year_tx", "fac_year_tx"],
    "Dialysis": ["num_begin"],
    "Melanoma": ["num_year"],
    "scania": ["num_birthdate"],
    "zinc": ["fac_zincset"],
}


@cache
def load(name: str) -> Cohort:
    """Return a raw frame and its outcome, in which events of any kind count."""
    if name in SHARED:
        return load_cohort(name)
    from SurvSet.data import SurvLoader

    table = SurvLoader().load_dataset(name)["df"]
    X = table.drop(columns=["pid", "event", "time", *LEFT_OUT.get(name, [])])
    return X, make_target(table["time"], table["event"] > 0)
