"""
Curves for three patients
=========================

Fit an ensemble of networks to the Veterans' Administration lung cancer trial, hand it on as
a file, and answer the questions that come up about one patient.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import matplotlib.pyplot as plt
import pandas as pd
from sksurv.datasets import load_veterans_lung_cancer

from skinterp import InterpolatedSurvival, NeuralDiscreteSurvival, load, save, tabular_pipeline

X, y = load_veterans_lung_cancer()
model = InterpolatedSurvival(
    tabular_pipeline(NeuralDiscreteSurvival()), method="pwe", n_anchors=10, random_state=0
)

with TemporaryDirectory() as folder:
    path = Path(folder) / "veterans.skops"
    save(model.fit(X, y), path)
    model = load(path)

# %%
# One patient at three levels of the Karnofsky performance score.

scores = [30, 60, 90]
patients = X.iloc[[0, 0, 0]].assign(Karnofsky_score=scores)
labels = [f"Karnofsky {score}" for score in scores]
curves = model.predict_survival_function(patients)

answers = {
    "median, days": curves.median(),
    "days alive in year 1": curves.restricted_mean(365),
    "alive at day 180": curves.at(180),
    "same, if alive at day 90": curves.conditional(90).at(180),
}
print(pd.DataFrame(answers, index=labels).round(2).T)

# %%
# The bands show how far the ten networks disagree. They are not confidence intervals.

figure, ax = plt.subplots(figsize=(7, 4), layout="constrained")
curves.plot(ax, labels=labels, spread=True)
ax.set(xlim=(0, 400), xlabel="Days")
