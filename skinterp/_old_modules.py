"""The modules in which pickles of release 0.1 look for our classes."""

import sys

from skinterp import _stored

# Each held classes that `_stored` still offers under the same names.
OLD_MODULES = (
    "forest._boosting",
    "forest._forest",
    "linear._kaplan_meier",
    "meta._lifelines",
)

sys.modules.update({f"skinterp.{module}": _stored for module in OLD_MODULES})
