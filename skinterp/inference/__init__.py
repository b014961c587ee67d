"""The tables and tests of a paper: who survives, what matters, and whether the model holds."""

from skinterp.inference._assumption import proportional_hazards_test, residuals
from skinterp.inference._effect import effect
from skinterp.inference._effect_figure import plot_effect
from skinterp.inference._figures import plot_cohort, plot_schoenfeld
from skinterp.inference._hazard_ratios import hazard_ratios
from skinterp.inference._logrank import logrank_test
from skinterp.inference._means import GroupMeans
from skinterp.inference._restricted_means import restricted_means
from skinterp.inference._standardize import standardize
from skinterp.inference._survival_table import survival_table
from skinterp.inference._term_tests import term_tests

__all__ = [
    "GroupMeans",
    "effect",
    "hazard_ratios",
    "logrank_test",
    "plot_cohort",
    "plot_effect",
    "plot_schoenfeld",
    "proportional_hazards_test",
    "residuals",
    "restricted_means",
    "standardize",
    "survival_table",
    "term_tests",
]
