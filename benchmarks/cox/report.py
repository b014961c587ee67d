"""The benchmark page of the Cox models, from the saved results."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from benchmarks.cohorts import NAMES
from benchmarks.cox import ties
from benchmarks.cox.claims import LEVEL, penalty_verdict, summarise, verdicts
from benchmarks.cox.problems import N_FOLDS
from benchmarks.harness import corrected_interval, load, markdown_table, provenance

MODELS = {
    "truth": "true risk",
    "linear": "linear Cox",
    "uniform": "published draw",
    "mixed": "default draw",
}
COLOURS = {"truth": "0.55", "linear": "black", "uniform": "tab:orange", "mixed": "tab:blue"}
FORESTS = ("cox_synthetic", "cox_real", "cox_penalty")
SPEEDS = ("cox_speed_light", "cox_speed_heavy", "cox_speed_path")


def page(folder: Path) -> str:
    _draw_figures(folder)
    return f"""# Cox models: accuracy and speed

"Linear Cox" is `RidgeCox()` on standardised columns. Every penalty is tuned on the training
rows, except in the experiment on the penalty. Scores are Harrell's concordance on held-out rows.
The default draw was tuned on these same cohorts and risk functions, with other seeds, so its
figures may be slightly optimistic.

## The default against linear Cox

{_defaults()}

## The paper's experiments

Branders, Frénay and Dupont's claims, judged by their test: a paired t-test against linear Cox,
at {LEVEL:.0%}. "No worse" means no significant loss, which on a small cohort is weak evidence.

{_claims()}

The plots show mean concordance with its 95% t interval, and the p-value against linear Cox.

### Simulated risks

Ten runs of `make_nonlinear_survival`, 200 rows to train and 800 to test. The table is for the
default 1,000 projections. {provenance("cox_synthetic")}

{_at_default_size("cox_synthetic")}

![Concordance on f1, f2 and f3 by number of projections](cox_synthetic.png)

### Real cohorts

One 10-fold cross-validation. On flchain the event is death from circulatory disease. The paper's
pooled gene-expression cohorts are not available; GSE7390 (198 rows, 76 genes and 4 clinical
columns) and DBCD (295 rows, 4,919 genes) stand in. {provenance("cox_real")}

![Concordance on flchain, GSE7390 and DBCD by number of projections](cox_real.png)

### The penalty

The claim: on flchain, concordance levels off once the penalty is near the number of projections.
The ratio is the penalty over that number, with the published draw.
{provenance("cox_penalty")}

{penalty_verdict()}

![Concordance on flchain by penalty](cox_penalty.png)

## Ties

{_ties()}

## Speed of the plain fit

{_plain()}

## Speed with a ridge penalty

{_speed()}

### Shortcuts

{_shortcuts()}

## Scale

{_scale()}

[Registries](registries.md) has entry, strata, competing causes and sparse columns, and
[the lasso](lasso.md) has its own page.
"""


def _draw_figures(folder: Path) -> None:
    for name in FORESTS:
        panels = summarise(name).groupby("data", sort=False)
        figure = Figure(figsize=(10, 4), layout="constrained")
        for ax, (data, rows) in zip(figure.subplots(1, len(panels)), panels, strict=True):
            _forest(ax, rows, by_penalty=name == "cox_penalty")
            ax.set_title(data if isinstance(data, str) else f"{data} projections")
        figure.savefig(folder / f"{name}.png", dpi=80)


def _forest(ax, rows: pd.DataFrame, by_penalty: bool) -> None:
    labels = []
    for position, row in enumerate(rows.itertuples()):
        ax.plot([row.low, row.high], [position] * 2, color="0.7")
        ax.plot(row.mean, position, "s", color=COLOURS[row.model], markersize=5)
        setting = f"ratio {row.setting:.3g}" if by_penalty else f"{row.setting:,}"
        name = MODELS[row.model]
        labels.append(f"{name.split()[0]}, {setting}" if row.setting else name)
    ax.axvline(rows.loc[rows["model"] == "linear", "mean"].item(), color="black", ls=":", lw=1)
    ax.set_yticks(range(len(rows)), labels, fontsize=8)
    ax.set(xlabel="Concordance", ylim=(len(rows) - 0.5, -0.5))
    p_values = ["" if pd.isna(p) else "p<0.001" if p < 0.001 else f"p={p:.3f}" for p in rows["p"]]
    ax.secondary_yaxis("right").set_yticks(range(len(rows)), p_values, fontsize=8)


def _defaults() -> str:
    rows = []
    for name, runs in load("cox_defaults").groupby("data", sort=False):
        gain, low, high = corrected_interval(runs["default"] - runs["linear"], 1 / N_FOLDS)
        means = (f"{runs[model].mean():.3f}" for model in ("linear", "default"))
        outcome = "better" if low > 0 else "worse" if high < 0 else "tie"
        rows.append((NAMES[name], *means, f"{gain:+.3f} ({low:+.3f}, {high:+.3f})", outcome))
    columns = ["Cohort", "Linear Cox", "`RandomProjectionCox()`", "Difference", "Outcome"]
    return (
        f"{len(runs) // N_FOLDS} repeats of {N_FOLDS}-fold cross-validation. The 95% intervals are "
        "widened for the overlap of the training sets; a tie is an interval that holds 0. "
        f"{provenance('cox_defaults')}\n\n{markdown_table(pd.DataFrame(rows, columns=columns))}"
    )


def _claims() -> str:
    table = pd.DataFrame({MODELS[d].capitalize(): verdicts(d) for d in ("uniform", "mixed")})
    return markdown_table(table.reset_index(names="Claim"))


def _at_default_size(name: str) -> str:
    scores = summarise(name).query("setting in (0, 1000)")
    table = scores.pivot(index="data", columns="model", values="mean")[list(MODELS)]
    table = table.map("{:.3f}".format).rename(
        columns=lambda m: MODELS[m][0].upper() + MODELS[m][1:]
    )
    return markdown_table(table.reset_index(names="Risk"))


def _ties() -> str:
    found, seconds = load("cox_ties_coverage"), load("cox_ties_speed")
    bias = {
        "Rows": found["rows"].map("{:,}".format),
        "`ties`": found["ties"].map('`"{}"`'.format),
        "Mean effect": found["coef"].map("{:.3f}".format),
        "95% limits hold the truth": found["covers"].map("{:.0%}".format),
    }
    cost = {
        "Times in": seconds["unit"],
        "`alpha`": seconds["alpha"].replace("100.0", "100"),
        "Breslow, seconds": seconds["breslow"].map("{:.2f}".format),
        "Default over Breslow": (seconds["auto"] / seconds["breslow"]).map("{:.2f}".format),
    }
    return f"""One normal column with a true effect of {ties.EFFECT}. Times are rounded up to
whole years and end at {ties.YEARS}, so a fifth of the rows tie in the first year. There are
{found["repeats"].iloc[0]} repeats. {provenance("cox_ties_coverage")}

{markdown_table(pd.DataFrame(bias))}

The default is R's fit. Efron's rule is still an approximation, and with ties this heavy a large
cohort shows what is left of the bias.

Its cost on flchain with {ties.N_COMPONENTS} projections, for the whole `fit` on one thread:
{provenance("cox_ties_speed")}

{markdown_table(pd.DataFrame(cost))}"""


def _plain() -> str:
    results = load("cox_plain")
    table = {
        "Times": results["times"],
        "skinterp": results["skinterp"].map("{:.2f}".format),
        "`coxph.fit`": results["coxph.fit"].map("{:.2f}".format),
        "`coxph.fit`, no residuals": results["without residuals"].map("{:.2f}".format),
        "Largest gap in a coefficient": results["gap"].map("{:.0e}".format),
    }
    return f"""`RidgeCox(alpha=0)` on an array of 100,000 x 20, with its checks and baseline hazard,
against the compiled routine inside R's `coxph`, which has neither. Both use Efron's rule. Processor
seconds on one thread, the best of seven. {provenance("cox_plain")}

{markdown_table(pd.DataFrame(table))}"""


def _speed() -> str:
    results = pd.concat(map(load, SPEEDS), ignore_index=True)
    ours = results[results["solver"] == "skinterp"].set_index("work")
    table = pd.DataFrame(
        {
            "Work": results["work"],
            "Solver": results["solver"].replace({"coxdev": "coxdev + L-BFGS"}),
            "Seconds": results["seconds"].map("{:.3g}".format),
            "Times ours": (results["seconds"] / results["work"].map(ours["seconds"])).round(1),
            "Tolerance": results["tol"].map("{:.0e}".format),
            "Gap": results["gap"].clip(lower=0).map("{:.0e}".format),
        }
    )
    rivals = table[~table["Solver"].str.startswith("skinterp")]
    close = [
        f"{'loses to' if times < 0.9 else 'ties with'} {solver} ({work})"
        for work, solver, times in rivals[["Work", "Solver", "Times ours"]].to_numpy()
        if times <= 1.1
    ]
    summary = f"skinterp {' and '.join(close)}." if close else "skinterp is fastest throughout."
    shares = ours.filter(like="_share").map("{:.0%}".format).reset_index()
    shares.columns = ["Work", "Reading the input", "Products with the data", "The Hessian"]
    return f"""flchain with 500 projections of the published draw (7,874 x 500),
Breslow ties, one thread.
Each solver runs at the loosest tolerance, in steps of a decade or half, that brings it within
1e-6 (relative) of the best objective; "Gap" is where it ended, the worst of 100 fits for the path.
The path runs from alpha 10,000 to 1, and coxdev gets warm starts. skinterp's time is the whole
`RidgeCox.fit`, with input checks, baseline hazard and, for the path, scoring and the refit; coxdev
and skglm only solve.
{provenance(SPEEDS[0])} The other rows are from `heavy` and `path` in the place of `light`.

{markdown_table(table)}

At equal accuracy, {summary} Its default `tol` gives many more digits, at the cost shown.

Where skinterp's time goes, under the profiler; the rest is sorting and the likelihood. A heavy
penalty makes the problem easy for every solver, so checking, sorting and copying the input,
which only skinterp does, weigh most there.

{markdown_table(shares)}"""


def _shortcuts() -> str:
    seconds = load("cox_shortcuts").set_index("work")
    with_both = seconds.pop("all")
    table = seconds.div(with_both, axis=0).map("{:.2f}".format)
    return f"""The solver keeps a second route only if it pays 1.5 times on some table.
This is the time of a fit without each, over that with both, on flchain.
{provenance("cox_shortcuts")}

{markdown_table(table.reset_index(names="Work"))}"""


def _scale() -> str:
    results = load("cox_scale")
    small, large = results[results["case"] == "rows"].itertuples()
    memory = (large.peak_mb - large.start_mb) / (small.peak_mb - small.start_mb)
    table = pd.DataFrame(
        {
            "Model": results["model"].map("`{}`".format),
            "Rows x columns": [f"{r.rows:,} x {r.columns:,}" for r in results.itertuples()],
            "Penalties tried": results["penalties"],
            "Seconds": results["seconds"].round(1),
            "Peak MB": results["peak_mb"].map("{:,.0f}".format),
        }
    )
    return f"""Simulated cohorts, one thread. The peak is that of the whole process, with
the data and about {small.start_mb:.0f} MB of imports.
{provenance("cox_scale")}

{markdown_table(table)}

From {small.rows:,} to {large.rows:,} rows, time grows {large.seconds / small.seconds:.1f} times,
and memory beyond the imports {memory:.1f} times."""
