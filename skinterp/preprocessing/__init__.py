"""From a raw table to a model's terms. The public names are offered by the top-level package."""

# ruff: noqa: F401
from skinterp.preprocessing._categories import Levels
from skinterp.preprocessing._imputation import Regressions
from skinterp.preprocessing._naming import NamesColumns, stating_terms
from skinterp.preprocessing._projection import RandomNonlinearProjection, check_projected_size
from skinterp.preprocessing._scaling import weighted_moments
from skinterp.preprocessing._tabular import TablePreparer, columns_as_is
from skinterp.preprocessing._terms import UNTICKED, Column, Term, find_columns

# The public names. The others serve the layers above.
__all__ = ["RandomNonlinearProjection"]
