"""From a raw table to a model's terms. The public names are offered by the top-level package."""

from skinterp.preprocessing._naming import NamesColumns, stating_terms
from skinterp.preprocessing._tabular import TablePreparer, columns_as_is
from skinterp.preprocessing._terms import Column, Term

__all__ = ["Column", "NamesColumns", "TablePreparer", "Term", "columns_as_is", "stating_terms"]
