"""The interpolation study with its plain network, then controls where it differs from print."""

from itertools import product

from benchmarks.harness import save
from benchmarks.neural import paper
from benchmarks.neural.protocol import PAPER_COHORTS, run

REPEATS = 30
# At the controls' learning rate, a network with many outputs takes far longer.
SLOW_CONTROL_REPEATS = 8


def control(train, cells):
    networks = cells[["cohort", "model", "anchors"]].drop_duplicates().itertuples(index=False)
    cases = [
        (*network, repeat, train)
        for network in networks
        for repeat in range(REPEATS if network.anchors <= 10 else SLOW_CONTROL_REPEATS)
    ]
    return paper.summarise(run(paper.one_fit, cases, __doc__))


def main() -> None:
    grid = product(range(REPEATS), PAPER_COHORTS, paper.NETWORKS)
    cases = [(cohort, *network, repeat, paper.as_described) for repeat, cohort, network in grid]
    study = paper.summarise(run(paper.one_fit, cases, __doc__))
    save(study, "neural_study")
    conventions = control(paper.authors_conventions, paper.still_doubtful(study))
    save(conventions, "neural_study_conventions")
    pycox = control(paper.pycox_itself, paper.still_doubtful(study, conventions))
    save(pycox, "neural_study_pycox")


if __name__ == "__main__":
    main()
