"""The benchmark page of growth, from the saved results."""

from pathlib import Path

import pandas as pd

from benchmarks.harness import load, markdown_table, provenance

MAX_TIME, MAX_MEMORY = 15, 12


def ratios(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(
        time=table["seconds_large"] / table["seconds_small"],
        memory=table["mb_large"] / table["mb_small"],
    )


def too_fast(table: pd.DataFrame) -> pd.DataFrame:
    """Return the operations that grow by more than the limits."""
    return ratios(table).query(f"time > {MAX_TIME} or memory > {MAX_MEMORY}")


def _named(rows: pd.DataFrame) -> pd.Series:
    return "`" + rows["name"] + "`" + (" (" + rows["case"] + ")").fillna("")


def _listed(rows: pd.DataFrame) -> str:
    shown = {
        "operation": _named(rows),
        "seconds": rows["seconds_large"].map("{:.2f}".format),
        "time ratio": rows["time"].map("{:.1f}".format),
        "MB": rows["mb_large"].map("{:.0f}".format),
        "memory ratio": rows["memory"].map("{:.1f}".format),
    }
    return markdown_table(pd.DataFrame(shown))


def page(_folder: Path) -> str:
    table = ratios(load("growth"))
    n, over = table["rows"][0], too_fast(table)
    groups = table.groupby("group", sort=False)
    summary = pd.DataFrame(
        {
            "operations": groups.size(),
            "median time ratio": groups["time"].median().round(1),
            "largest time ratio": groups["time"].max().round(1),
            "largest memory ratio": groups["memory"].max().round(1),
        }
    )
    verdict = (
        f"{len(over)} exceed a limit:\n\n{_listed(over)}" if len(over) else "None exceeds a limit."
    )
    return f"""# Growth with the number of rows

Does anything become unusable on a registry? Every public function and method runs on {n:,} and on \
{10 * n:,} simulated rows of ten columns, with no two times alike. Work in proportion to the rows \
then takes 10 times as long, a sort about 13 times, and work on all pairs of rows 100 times. The \
limits are {MAX_TIME} times the time and {MAX_MEMORY} times the memory. {provenance("growth")}

There are {len(table)} operations, as most names run for several models and kinds of \
outcome. {verdict}

{markdown_table(summary.reset_index())}

## The ten slowest

Seconds and MB are those of {10 * n:,} rows. `benchmarks/results/growth.csv` has every operation.

{_listed(table.nlargest(10, "seconds_large"))}

## Method

- A model is fitted to as many rows as it predicts, so a Cox model's anchors grow too. \
`CauseSpecific` of DeepSurv or a parametric model, and lifelines' Weibull model, predict every \
fiftieth row, the stacked \
plot draws every tenth, and `explain` takes every thousandth.
- Time is CPU time on one thread, the best of up to five calls; a ratio over the limit is \
measured once more, with up to 25. A ratio well under 10 means that \
fixed costs dominate, or that a shortcut starts between the two sizes.
- Memory is the peak that Python and NumPy allocate during the call, by `tracemalloc`. That leaves \
out torch's tensors and scikit-learn's tree builder; the pages of the [networks](neural.md) and of \
[the forest](accuracy.md) measure whole processes.
- Curves of a few thousand rows keep their values between questions, and larger ones ask the model \
again. Where that step falls between the two sizes, `conditional` and `remaining` on a forest or \
a network take two or three times the work per row.
- A conditional area under a Cox-type curve needs one to seven series, by how far the risks \
spread. DeepSurv's spread further at the larger size, as it has taken ten times the steps.
- A tree sorts its rows at every level, and grows deeper with them. That lies near the limit; \
where a call passes it, the \
likely causes are cache misses in the larger arrays and a noisy machine.
- Models are small, networks train for at most three epochs and blanks are imputed twice, so the \
seconds are not those of the defaults.
- Curves are read at ten times. The matrix of all anchors of a Cox model is itself quadratic, and \
[three other uses](../curves.md#large-cohorts) cost rows x anchors; they are not run.

The command fails if an operation exceeds a limit, or if a public name has none. `--only PATTERN` \
runs some of them, and `--rows` sets the smaller size.
"""
