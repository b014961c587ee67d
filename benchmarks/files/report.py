"""The benchmark page of saved files, from the saved results."""

from pathlib import Path

import pandas as pd

from benchmarks.harness import load, markdown_table, provenance


def page(_folder: Path) -> str:
    moved, cold = load("files_environments"), load("files_cold_start")
    moved["gap"] = moved["gap"].map("{:.0e}".format).replace("0e+00", "0")
    moved.columns = ["Saved under", "That is", "Loaded under", "Models", "Largest difference"]
    started = pd.DataFrame(
        {
            "Process": cold["process"],
            "CPU seconds": cold["seconds"].map("{:.2f}".format),
            "Times the imports": (cold["seconds"] / cold["seconds"][0]).round(1),
        }
    )
    return f"""# Saved files

## Does a file predict the same under other libraries?

Each of skinterp's estimators is fitted behind `tabular_pipeline` and saved under the lowest
supported libraries, then loaded under the newest; and the reverse. The difference is over risk
scores, survival and incidences. {provenance("files_environments")}

{markdown_table(moved)}

## How soon does a new process answer?

A process starts, imports skinterp, loads `tabular_pipeline(NeuralDiscreteSurvival())` for GBSG2,
predicts one row and ends. Each time is the best of three turns on one thread.
{provenance("files_cold_start")}

{markdown_table(started)}

A file that holds only skinterp's classes and Pipelines is read without importing skops or torch.
One that holds a search or a step of scikit-learn's needs skops.
For a quick start, save a search's `best_estimator_`.
"""
