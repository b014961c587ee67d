"""The defaults against pycox, tuned ridge Cox and a survival forest, on shared splits."""

import argparse

from benchmarks.harness import load, save
from benchmarks.neural import rivals
from benchmarks.neural.protocol import CONTROL_COHORT, OTHER_COHORTS, PAPER_COHORTS, own_score, run
from skinterp import DeepSurv, NeuralDiscreteSurvival, RidgeCox

REPEATS = dict.fromkeys([*PAPER_COHORTS, CONTROL_COHORT], 30) | dict.fromkeys(OTHER_COHORTS, 10)
OURS = {"default": NeuralDiscreteSurvival, "deepsurv": DeepSurv}


def one_split(cohort: str, repeat: int, keep_rivals: bool) -> list[dict]:
    scores = {
        name: own_score(cohort, repeat, make(random_state=repeat)) for name, make in OURS.items()
    }
    scores["ridge cox"] = own_score(cohort, repeat, RidgeCox())
    if keep_rivals:
        saved = load("neural_comparison").set_index(["cohort", "repeat"]).loc[cohort, repeat]
        theirs = saved.drop(list(scores)).dropna().to_dict()
    else:
        theirs = rivals.scores(cohort, repeat)
    return [{"cohort": cohort, "repeat": repeat} | scores | theirs]


def main() -> None:
    flag = argparse.ArgumentParser(add_help=False)
    flag.add_argument("--keep-rivals", action="store_true", help="refit only our own models")
    keep = flag.parse_known_args()[0].keep_rivals
    cases = [(cohort, repeat, keep) for cohort, n in REPEATS.items() for repeat in range(n)]
    save(run(one_split, cases, __doc__, flag).round(4), "neural_comparison")


if __name__ == "__main__":
    main()
