"""The library versions on which a fitted model depends."""

from functools import cache
from importlib.metadata import PackageNotFoundError, version

from skinterp._utils._version import __version__

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "scikit-survival", "torch", "skops", "lifelines")


@cache
def library_versions() -> dict[str, str]:
    """Return the installed version of each library, without importing it."""
    versions = {"skinterp": __version__}
    for library in _LIBRARIES:
        try:
            versions[library] = version(library)
        except PackageNotFoundError:
            continue
    return versions
