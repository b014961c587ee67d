"""The page on parametric models, from the saved results."""

from pathlib import Path

from benchmarks.harness import load, markdown_table, provenance
from benchmarks.parametric import speed, truth
from benchmarks.parametric.accuracy import EVENTS_PER_TERM


def _truth() -> str:
    errors = load("parametric_truth").groupby(["truth", "family"], sort=False)
    table = errors.agg(
        **{
            "Mean error": ("mean", "mean"),
            "In the worst cohort": ("mean", "max"),
            "Of the worst row": ("worst", "median"),
        }
    )
    return markdown_table(table.map("{:.3f}".format).rename_axis(["Truth", "Fitted"]).reset_index())


def _accuracy() -> str:
    rows = load("parametric_accuracy").dropna().set_index("cohort")
    excess = 100 * (rows["parametric"] / rows["cox"] - 1)
    table = rows[["events", "terms", "knots"]].astype(int).rename(columns=str.capitalize)
    table[["Cox", "Parametric"]] = rows[["cox", "parametric"]].map("{:.2f}".format)
    table["Excess, %"] = excess.map("{:z.2f}".format)
    stuck = [", ".join(rows.index[rows[f"{n}_converged"].eq(False)]) for n in ("parametric", "cox")]
    return (
        f"{markdown_table(table.rename_axis('Cohort').reset_index())}\n\n"
        f"The largest excess is {excess.max():.2f}%. The fit to all rows warns that it has no "
        f"maximum on: {stuck[0] or 'none'}. Cox's does on: {stuck[1] or 'none'}."
    )


def _speed() -> str:
    rows = load("parametric_speed")
    ours = rows.groupby("knots")["seconds"].transform("first")
    table = rows[["knots", "library"]].set_axis(["Interior knots", "Library"], axis=1)
    table["Seconds"] = rows["seconds"].map("{:.2f}".format)
    table["Times ours"] = (rows["seconds"] / ours).map("{:.0f}".format)
    table["Log likelihood below ours"] = rows["behind"].map("{:z.3f}".format)
    return markdown_table(table)


def page(folder: Path) -> str:
    million = load("parametric_million").iloc[0]
    return f"""# Parametric models

How well does [`ParametricSurvival`](../beyond-follow-up.md) do past follow-up and within it, and \
what does it cost? The tests hold its fits to flexsurv's within 0.001, with entry and weights too.

## At three times the follow-up

Each of {truth.REPEATS} cohorts per truth has {truth.N_ROWS:,} rows and two columns, and is cut at \
its median time. An error is the distance of a row's survival from its true one, at three times \
that time. The last column is the median over cohorts of the largest among the rows. \
{provenance("parametric_truth")}

{_truth()}

The right family is off by sampling error alone. A wrong one fits the same follow-up and misses by \
several times as much; the spline's tail on the hazard scale is a Weibull's.

## Within follow-up, against Cox

The integrated Brier score x 100 of the default model and of `RidgeCox(alpha=0)`, out of five \
shared folds, on the tuning cohorts with at least {EVENTS_PER_TERM} events per term. Lower is \
better. {provenance("parametric_accuracy")}

{_accuracy()}

## Speed and memory

CPU time of one fit to {speed.N_ROWS:,} rows of {speed.N_COLUMNS} columns, on one thread. The \
rivals are lifelines' `WeibullAFTFitter` and its `CoxPHFitter` with a spline baseline on our \
knots, and R's `flexsurvreg` and `flexsurvspline` without the Hessian. `RSCRIPT` names the \
R to run. {provenance("parametric_speed")}

{_speed()}

The default model, which tries six splines, fits a million such rows in {million["seconds"]:.0f} \
seconds. The whole process peaks at {million["megabytes"] / 1000:.1f} GB.
"""
