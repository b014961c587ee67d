"""
Tune interpolation and anchor count
===================================

On the GBSG2 breast cancer trial, as it comes, search five interpolation methods and three
anchor counts for a neural model and for random-projection Cox. Then test both beside
Kaplan-Meier and linear Cox. ``make demo`` runs this file.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV, train_test_split
from sksurv.datasets import load_gbsg2

from skinterp import (
    InterpolatedSurvival,
    KaplanMeier,
    NeuralDiscreteSurvival,
    RandomProjectionCox,
    RidgeCox,
    predict_survival_function,
    tabular_pipeline,
)
from skinterp.metrics import concordance_index, integrated_brier_score
from skinterp.model_selection import SurvivalKFold

YEAR = 365.25
METHODS = ["step_fwd", "step_bwd", "linear", "pwe", "spline"]

X, y = load_gbsg2()
X_train, X_test, y_train, y_test = train_test_split(
    X, y, test_size=0.25, stratify=y["cens"], random_state=0
)

# %%
# Search
# ------
# The score is minus the integrated Brier score. With ``memory=``, the five methods share one
# fit. The method matters on a coarse grid, and hardly at all on a fine one.

searches = {}
with TemporaryDirectory() as cache:
    for name, model in [
        ("Neural", NeuralDiscreteSurvival()),
        ("Projection", RandomProjectionCox()),
    ]:
        search = GridSearchCV(
            InterpolatedSurvival(tabular_pipeline(model), memory=cache, random_state=0),
            {"method": METHODS, "n_anchors": [4, 10, 50]},
            cv=SurvivalKFold(5, shuffle=True, random_state=0),
        )
        searches[name] = search.fit(X_train, y_train)
        grid = pd.DataFrame(search.cv_results_["params"])
        grid["brier"] = -100 * search.cv_results_["mean_test_score"]
        table = grid.pivot(index="n_anchors", columns="method", values="brier")[METHODS]
        print(f"{name}: cross-validated integrated Brier score x 100 (lower is better)")
        print(table.round(2), f"\nChosen: {search.best_params_}\n")

# %%
# Test
# ----
# One split of 172 patients is a noisy judge; `skinterp.compare` gives intervals.

models = {
    "Kaplan-Meier": tabular_pipeline(KaplanMeier()).fit(X_train, y_train),
    "Linear Cox": tabular_pipeline(RidgeCox()).fit(X_train, y_train),
    **searches,
}
scores = {
    name: {
        "Brier x 100": 100
        * integrated_brier_score(y_test, predict_survival_function(model, X_test)),
        "concordance": concordance_index(y_test, model.predict(X_test)),
    }
    for name, model in models.items()
}
print(f"Test set of {len(y_test)} patients")
print(pd.DataFrame(scores).T.round(3), "\n")

# %%
# Three patients
# --------------
# A median of ``inf`` means that the curve stays above one half for all of follow-up.

patients = X_test[:3]
curves = predict_survival_function(searches["Neural"], patients)
risks = 1 - curves(YEAR * np.array([1, 3, 5]))
summary = pd.DataFrame(risks, patients.index, ["1-year risk", "3-year risk", "5-year risk"])
summary["median, years"] = curves.median() / YEAR
print("Risk of recurrence or death, by the tuned neural model")
print(patients[["age", "pnodes", "tgrade"]].join(summary.round(2)), "\n")

# %%
# Five methods through the same anchors
# -------------------------------------

coarse = InterpolatedSurvival(
    tabular_pipeline(NeuralDiscreteSurvival()), n_anchors=4, random_state=0
)
patient = coarse.fit(X_train, y_train).predict_survival_function(patients)[[risks[:, 2].argmax()]]
days = np.linspace(0, patient.times[-1], 2000)

figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
for method in METHODS:
    style = "--" if method.startswith("step") else "-"
    ax.plot(days / YEAR, patient.with_method(method)(days)[0], style, label=method)
ax.plot([0, *patient.times / YEAR], [1, *patient.values[0]], "ko", label="anchors")
ax.set(xlabel="Years", ylabel="Recurrence-free survival", ylim=(0, 1.03))
ax.set_title("One GBSG2 patient: four anchors, five curves")
ax.legend(frameon=False, ncols=2)
figure.savefig("five_methods.png", dpi=110)
print(f"Figure saved as {Path.cwd().name}/five_methods.png")
