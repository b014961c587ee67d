"""The benchmark page of predicting one patient, from the saved results."""

from pathlib import Path

import pandas as pd

from benchmarks.harness import load, markdown_table, provenance
from benchmarks.serving.one_row import N_ROWS


def page(_folder: Path) -> str:
    results = load("serving_one_row")
    ours = results["pipeline"]
    table = pd.DataFrame(
        {
            "Columns": results["columns"].map("{:,}".format),
            "Of them text": results["text"],
            "Blank cells": results["blank"].map("{:.0%}".format),
            "Milliseconds": (1000 * ours).map("{:.2f}".format),
            "Bare predictions of a frame": (ours / results["bare_frame"]).round(1),
            "Bare predictions of an array": (ours / results["bare_array"]).round(1),
        }
    )
    return f"""# Serving one patient

What does `tabular_pipeline` add to the prediction of one row? Each line times
`predict_survival_function(row, times=[1])` of `tabular_pipeline(RidgeCox(10))`, fitted on \
{N_ROWS} simulated rows, for a pandas
frame of one row. It is the best of several turns on one thread. {provenance("serving_one_row")}

{markdown_table(table)}

A bare prediction is the same call of `RidgeCox(10)` alone, on as many columns of numbers. It is \
cheaper for an array, which has
no names to check.
"""
