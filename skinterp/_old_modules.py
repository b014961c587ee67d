"""The modules in which pickles of release 0.1 look for our classes.

Such a module may move or go: an import that finds nothing else gets the classes of `_stored`
in its place. Later pickles name `_stored` itself, so the table is complete.
"""

import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from skinterp import _stored

_BY_PACKAGE = {
    "forest": "_boosting _forest",
    "inspection": "_horizon_risk",
    "linear": "_kaplan_meier _projection_cox _ridge_cox",
    "meta": "_bootstrapped _cause_specific _fine_gray _interpolated _lifelines _members "
    "_recalibrated _stacked _stratified",
    "metrics": "_scorer",
    "model_selection": "_split",
    "neural": "_deepsurv _discrete",
    "nonparametric": "_aalen_johansen _kaplan_meier",
    "preprocessing": "_projection _tabular",
}


class _OldModules(MetaPathFinder, Loader):
    def find_spec(self, fullname: str, path: Any, target: Any = None) -> ModuleSpec | None:
        match fullname.split("."):
            case ["skinterp", package] if package in _BY_PACKAGE:
                return ModuleSpec(fullname, self, is_package=True)
            case ["skinterp", package, module] if module in _BY_PACKAGE.get(package, "").split():
                return ModuleSpec(fullname, self)
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = _stored.__getattr__


sys.meta_path.append(_OldModules())
