"""The defaults with 10, 100 and 1,000 evenly spaced anchors."""

from itertools import product

from benchmarks.harness import save
from benchmarks.neural.protocol import LOSSES, PAPER_COHORTS, own_score, run
from skinterp import NeuralDiscreteSurvival

REPEATS = 10


def one_split(repeat: int, cohort: str, loss: str) -> list[dict]:
    row = {"cohort": cohort, "loss": loss, "repeat": repeat}
    for count in (10, 100, 1000):
        model = NeuralDiscreteSurvival(
            loss, n_anchors=count, anchors="uniform", random_state=repeat
        )
        row[str(count)] = own_score(cohort, repeat, model)
    return [row]


def main() -> None:
    cases = product(range(REPEATS), PAPER_COHORTS, LOSSES)
    save(run(one_split, cases, __doc__).round(4), "neural_anchors")


if __name__ == "__main__":
    main()
