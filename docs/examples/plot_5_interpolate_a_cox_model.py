"""
When does interpolation matter?
===============================

Read the curves of scikit-survival's Cox model at 3 to 100 evenly spaced times on GBSG2. On a
coarse grid the two step methods pay for it, and the three continuous ones hardly do. On a
fine grid all five agree.
"""

from tempfile import TemporaryDirectory

from sklearn.model_selection import GridSearchCV
from sksurv.datasets import load_gbsg2
from sksurv.linear_model import CoxPHSurvivalAnalysis

from skinterp import InterpolatedSurvival, tabular_pipeline
from skinterp.model_selection import SurvivalKFold
from skinterp.plot import InterpolationGridDisplay

X, y = load_gbsg2()
cox = tabular_pipeline(CoxPHSurvivalAnalysis(alpha=10))
grid = {
    "method": ["step_fwd", "step_bwd", "linear", "pwe", "spline"],
    "n_anchors": [3, 5, 10, 100],
}

with TemporaryDirectory() as cache:
    model = InterpolatedSurvival(cox, anchors="uniform", memory=cache)
    search = GridSearchCV(model, grid, cv=SurvivalKFold(5, shuffle=True, random_state=0)).fit(X, y)

InterpolationGridDisplay.from_estimator(search)
