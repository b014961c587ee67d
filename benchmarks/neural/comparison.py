"""The defaults against pycox, tuned ridge Cox and a survival forest, on shared splits."""

from benchmarks.harness import save
from benchmarks.neural import rivals
from benchmarks.neural.protocol import CONTROL_COHORT, OTHER_COHORTS, PAPER_COHORTS, own_score, run
from skinterp import DeepSurv, NeuralDiscreteSurvival, RidgeCox

REPEATS = dict.fromkeys([*PAPER_COHORTS, CONTROL_COHORT], 30) | dict.fromkeys(OTHER_COHORTS, 10)
OURS = {"default": NeuralDiscreteSurvival, "deepsurv": DeepSurv}


def one_split(cohort: str, repeat: int) -> list[dict]:
    scores = {
        name: own_score(cohort, repeat, make(random_state=repeat)) for name, make in OURS.items()
    }
    scores["ridge cox"] = own_score(cohort, repeat, RidgeCox())
    return [{"cohort": cohort, "repeat": repeat} | scores | rivals.scores(cohort, repeat)]


def main() -> None:
    cases = [(cohort, repeat) for cohort, count in REPEATS.items() for repeat in range(count)]
    save(run(one_split, cases, __doc__).round(4), "neural_comparison")


if __name__ == "__main__":
    main()
