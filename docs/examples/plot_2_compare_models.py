"""
Is it better than Cox?
======================

Cross-validate two non-linear models on the Worcester Heart Attack Study, beside the
baselines that `skinterp.compare` adds. With 500 patients, expect intervals that include 0.
"""

from sksurv.datasets import load_whas500

from skinterp import (
    InterpolatedSurvival,
    NeuralDiscreteSurvival,
    RandomProjectionCox,
    compare,
    tabular_pipeline,
)

X, y = load_whas500()
X = X.drop(columns="los")  # the length of the stay is not known at admission

models = {
    "Network": InterpolatedSurvival(tabular_pipeline(NeuralDiscreteSurvival())),
    "Projection Cox": tabular_pipeline(RandomProjectionCox()),
}
result = compare(models, X, y, horizon=365, random_state=0, verbose=False)
print(result)

# %%
# The same in pictures. ``result.to_html("report.html")`` puts both on one page.

result.plot()
