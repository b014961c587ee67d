"""Multiple imputation of a table's blanks, compatible with the model that was fitted to it."""

from skinterp.inference._imputation._chains import impute_and_refit

__all__ = ["impute_and_refit"]
