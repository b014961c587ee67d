"""
Read a non-linear effect
========================

In GBSG2, risk rises steeply over the first positive lymph nodes and then levels off, and it
falls with age only until about 50. Linear Cox can show neither bend.
`skinterp.inspection.HorizonRisk` lets scikit-learn's partial dependence draw both, as five-year
risk by original column.
"""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.inspection import partial_dependence
from sksurv.datasets import load_gbsg2

from skinterp import RandomProjectionCox, RidgeCox, tabular_pipeline
from skinterp.inspection import HorizonRisk

X, y = load_gbsg2()
models = {"Linear Cox": RidgeCox(), "Projection Cox": RandomProjectionCox(random_state=0)}
grids = {"pnodes": np.linspace(1, 30, 30), "age": np.linspace(25, 75, 26)}

figure, axes = plt.subplots(1, 2, figsize=(8, 3.5), sharey=True, layout="constrained")
for name, model in models.items():
    five_year_risk = HorizonRisk(tabular_pipeline(model).fit(X, y), time=1825)
    for ax, (column, grid) in zip(axes, grids.items(), strict=True):
        effect = partial_dependence(five_year_risk, X, [column], custom_values={column: grid})
        ax.plot(grid, effect["average"][0], label=name)

axes[0].set(xlabel="Positive lymph nodes", ylabel="Mean five-year risk", ylim=(0, 1))
axes[1].set(xlabel="Age, years")
axes[0].legend(frameon=False)
