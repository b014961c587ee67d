"""Coverage of pooled limits when 30% of a confounder is blank, and of `effect`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks.harness import save
from skinterp import CauseSpecific, FineGray, RidgeCox, make_target, tabular_pipeline
from skinterp.inference import effect, hazard_ratios

N_ROWS, N_REPEATS = 400, 300
STAGES = {"I": 0.0, "II": 0.7, "III": 1.4}


def bent(x):
    """Return a natural cubic spline: flat below -1, curving up, and straight above 1."""
    return (np.maximum(x + 1, 0) ** 3 - 2 * np.maximum(x, 0) ** 3 + np.maximum(x - 1, 0) ** 3) / 5


def trial(seed: int) -> Iterator[tuple[str, str, float, float, bool]]:
    """Yield the design, what is estimated, the estimate's error and width, and whether it holds."""
    rng = np.random.default_rng(seed)
    age = rng.normal(size=N_ROWS)
    severity = 0.5 * age + 0.87 * rng.normal(size=N_ROWS)
    stage = pd.Series(pd.cut(severity, [-9, -0.5, 0.5, 9], labels=list(STAGES))).astype(object)
    treated = rng.random(N_ROWS) < expit(severity)
    X = pd.DataFrame({"treated": 1.0 * treated, "severity": severity, "age": age})
    by_chance = rng.random(N_ROWS) < 0.3
    by_others = rng.random(N_ROWS) < expit(-1.4 + 0.8 * treated + 0.7 * age)
    end = rng.exponential(3, N_ROWS)

    def observe(log_hazard, other=np.inf):
        time = rng.exponential(np.exp(-log_hazard - 0.3 * age))
        if np.isscalar(other):
            return make_target(np.minimum(time, end), time < end)
        return with_causes(np.minimum(time, other), 1 + (other < time))

    def with_causes(time, cause):
        return make_target(np.minimum(time, end), cause * (time < end), causes=[1, 2])

    def fit(model, y, gap, column=severity):
        rows = X.assign(severity=pd.Series(column).mask(gap))
        return model.fit(rows, y), rows, y

    def judge(design, table, truths):
        for (_, row), (what, truth) in zip(table.iterrows(), truths.items(), strict=False):
            holds = row["lower"] <= np.exp(truth) <= row["upper"]
            yield design, what, row["coef"] - truth, row["standard_error"], holds

    def cox(**options):
        return tabular_pipeline(RidgeCox(0), **options)

    seeded, never = {"random_state": seed}, np.zeros(N_ROWS, bool)
    linear, staged = observe(severity), observe(stage.map(STAGES).to_numpy(float))
    plain = {"Treatment": 0.0, "Confounder": 1.0}
    levels = {"Treatment": 0.0, "Confounder, stage II": 0.7, "Confounder, stage III": 1.4}
    filled = X["severity"].mask(by_chance, severity[~by_chance].mean())
    yield from judge(
        "Number, filled with its mean", hazard_ratios(*fit(cox(), linear, never, filled)), plain
    )
    for name, gap in {"by chance": by_chance, "by other columns": by_others}.items():
        table = hazard_ratios(*fit(cox(), linear, gap), **seeded)
        yield from judge(f"Number, blank {name}", table, plain)
        table = hazard_ratios(
            *fit(cox(), staged, gap, stage), reference={"severity": "I"}, **seeded
        )
        yield from judge(f"Category, blank {name}", table, levels)

    causes = observe(severity, rng.exponential(2 * np.exp(0.7 * severity)))
    table = hazard_ratios(*fit(CauseSpecific(cox()), causes, by_others), **seeded)
    yield from judge("`CauseSpecific`", table, plain)
    # The incidence of cause 1 is 1 - (1 - 0.5 (1 - exp(-t))) ** exp(severity).
    reached = 2 * (1 - rng.random(N_ROWS) ** np.exp(-severity))
    first = reached < 1
    time = np.where(first, -np.log1p(-reached * first), rng.exponential(size=N_ROWS))
    table = hazard_ratios(*fit(FineGray(cox()), with_causes(time, 2 - first), by_others), **seeded)
    yield from judge("`FineGray`", table, plain)

    asked = {"column": "severity", "values": [-1.5, 1], "reference": 0} | seeded
    curve = {f"Confounder at {x} against 0": bent(x) - bent(0) for x in asked["values"]}
    curved, splined = observe(bent(severity)), cox(splines=["severity"])
    yield from judge("Spline", effect(*fit(splined, curved, by_others), **asked), curve)
    yield from judge("Spline, no blanks", effect(*fit(splined, curved, never), **asked), curve)
    causes = observe(bent(severity), rng.exponential(2 * np.exp(0.7 * severity)))
    table = effect(*fit(CauseSpecific(splined), causes, never), **asked)
    yield from judge("Spline with a competing cause, no blanks", table, curve)

    crossed = cox(interactions=[("treated", "severity")])
    given = fit(crossed, observe(severity * (1 - 0.8 * treated)), by_others)
    table = effect(*given, "treated", values=[1], at={"severity": 1}, **seeded)
    yield from judge("Interaction", table, {"Treatment at a confounder of 1": -0.8})

    for r in 0.9, 0.995:
        twin = r * severity + np.sqrt(1 - r**2) * rng.normal(size=N_ROWS)
        rows = X.assign(twin=twin)
        rows.loc[by_others, ["severity", "twin"]] = np.nan
        table = hazard_ratios(cox().fit(rows, linear), rows, linear, **seeded)
        yield from judge(f"Blank together with a column of correlation {r}", table, plain)


if __name__ == "__main__":
    rows = [row for seed in range(N_REPEATS) for row in trial(seed)]
    found = pd.DataFrame(rows, columns=["design", "what", "miss", "error", "holds"])
    summary = found.groupby(["design", "what"], sort=False).agg(
        bias=("miss", "mean"),
        spread=("miss", "std"),
        error=("error", "mean"),
        share=("holds", "mean"),
    )
    save(summary.reset_index(), "inference_imputation")
