"""Model files that hold no pickle: a skops archive with a manifest added."""

import copy
import io
import json
import os
import shutil
import uuid
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import MetadataRequest
from sklearn.utils.validation import check_is_fitted

from skinterp import _stored
from skinterp._data._environment import library_versions
from skinterp.exceptions import VersionMismatchWarning
from skinterp.meta import InterpolatedSurvival

_FORMAT_VERSION = 1
_MANIFEST, _SCHEMA = "skinterp.json", "schema.json"

# Beyond scikit-learn's estimators and NumPy's arrays, which skops trusts itself. Trees and
# B-splines are absent on purpose: compiled code would follow whatever indices a file gave them.
_TRUSTED_BY_MODULE = {
    _stored.__name__: _stored.__all__,
    "builtins": ["range"],
    "numpy": ["dtype", "number"],
    "sklearn.compose._column_transformer": ["make_column_selector"],
    "sklearn.metrics._scorer": ["_MultimetricScorer", "_PassthroughScorer"],
    "sklearn.model_selection._search_successive_halving": [
        "HalvingGridSearchCV",
        "HalvingRandomSearchCV",
    ],
    "sklearn.model_selection._split": [
        "GroupKFold",
        "GroupShuffleSplit",
        "KFold",
        "LeaveOneGroupOut",
        "PredefinedSplit",
        "RepeatedKFold",
        "ShuffleSplit",
        "TimeSeriesSplit",
        "_CVIterableWrapper",
    ],
    "sklearn.utils._metadata_requests": ["MetadataRequest", "MethodMetadataRequest"],
    "sksurv.functions": ["StepFunction"],
    "sksurv.linear_model.coxnet": ["CoxnetSurvivalAnalysis"],
    "sksurv.linear_model.coxph": ["BreslowEstimator", "CoxPHSurvivalAnalysis"],
    "sksurv.metrics": [
        "as_concordance_index_ipcw_scorer",
        "as_cumulative_dynamic_auc_scorer",
        "as_integrated_brier_score_scorer",
        "concordance_index_ipcw",
        "cumulative_dynamic_auc",
        "integrated_brier_score",
    ],
}
_TRUSTED = [f"{module}.{name}" for module, names in _TRUSTED_BY_MODULE.items() for name in names]
_USE_JOBLIB = "Use joblib.dump for this model, and open such files only from people you trust."


def save(estimator: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file that later releases will open, without pickle.

    The file is checked to load, and then replaces any earlier one in a single step.

    Parameters
    ----------
    estimator : fitted estimator
        A model, or a Pipeline or search around one.
    path : str or path
        Where to write; ``.skops`` is the usual suffix.

    Raises
    ------
    ValueError
        If the model holds what the format cannot, such as a lifelines fitter, a decision
        tree or a function of your own. The error names it; use ``joblib.dump`` then.

    Examples
    --------
    >>> import tempfile
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, load, save, tabular_pipeline
    >>> X, y = load_gbsg2()
    >>> model = tabular_pipeline(RidgeCox()).fit(X, y)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/model.skops")
    ...     bool((load(f"{folder}/model.skops").predict(X) == model.predict(X)).all())
    True
    """
    import skops.io

    check_is_fitted(estimator)
    try:
        data = _repack(skops.io.dumps(_portable_copy(estimator)))
        _unpack(data)
    except Exception as error:  # whatever an unknown object raises as it is taken apart
        culprit = _unsaveable_part(estimator) or error
        raise ValueError(f"The model cannot be saved: {culprit}. {_USE_JOBLIB}") from error
    _write_atomically(Path(path), data)


def load(path: str | os.PathLike[str]) -> Any:
    """Open a model written by `save`.

    Only a fixed list of types is built, so a file cannot bring code of its own. A
    `skinterp.exceptions.VersionMismatchWarning` says if the libraries differ from those
    that wrote it.

    Parameters
    ----------
    path : str or path
        The file.

    Returns
    -------
    fitted estimator

    Raises
    ------
    ValueError
        If the file is damaged, was not written by `save`, has a newer format, or holds a
        type outside the list.
    """
    data = Path(path).read_bytes()
    try:
        versions = _read_manifest(data)
        estimator = _unpack(data)
    except ValueError as error:
        raise ValueError(f"{path} cannot be opened: {error}.") from error
    changed = [
        f"{library} {versions[library]} (now {installed})"
        for library, installed in library_versions().items()
        if versions.get(library, installed) != installed
    ]
    if changed:
        warnings.warn(
            f"{path} was saved with {', '.join(changed)}. Check its predictions on known rows.",
            VersionMismatchWarning,
            stacklevel=2,
        )
    return estimator


def _repack(skops_archive: bytes) -> bytes:
    """Give our classes their lasting names, and add the manifest."""
    classes = {name: getattr(_stored, name) for name in _stored.__all__}
    stored_as = {(cls.__module__, cls.__name__): name for name, cls in classes.items()}

    def rename(node: dict[str, Any]) -> dict[str, Any]:
        name = stored_as.get((str(node.get("__module__")), str(node.get("__class__"))))
        return node | {"__module__": _stored.__name__, "__class__": name} if name else node

    # Predictions of a loaded model use neither torch nor lifelines.
    versions = {k: v for k, v in library_versions().items() if k not in ("torch", "lifelines")}
    buffer = io.BytesIO()
    with ZipFile(io.BytesIO(skops_archive)) as old, ZipFile(buffer, "w", ZIP_DEFLATED) as new:
        new.writestr(_MANIFEST, json.dumps({"format": _FORMAT_VERSION, "versions": versions}))
        new.writestr(_SCHEMA, json.dumps(json.loads(old.read(_SCHEMA), object_hook=rename)))
        for member in old.namelist():
            if member != _SCHEMA:
                new.writestr(member, old.read(member))
    return buffer.getvalue()


def _read_manifest(data: bytes) -> dict[str, str]:
    """Check that the archive is whole and ours, and return the versions that wrote it."""
    foreign = "it was not written by skinterp.save"
    if not data.startswith(b"PK"):
        raise ValueError(foreign if data else "it is empty")
    try:
        with ZipFile(io.BytesIO(data)) as archive:
            if archive.testzip() is not None:
                raise BadZipFile
            manifest = json.loads(archive.read(_MANIFEST))
        format_version, versions = int(manifest["format"]), dict(manifest["versions"])
    except (BadZipFile, EOFError, zlib.error):
        raise ValueError("it is truncated or damaged; copy it again") from None
    except (KeyError, TypeError):
        raise ValueError(foreign) from None
    if format_version > _FORMAT_VERSION:
        raise ValueError(
            f"it has format {format_version}, from skinterp {versions.get('skinterp')}, and this "
            f"release reads up to format {_FORMAT_VERSION}; upgrade skinterp"
        )
    return versions


def _unpack(data: bytes) -> Any:
    import skops.io

    unknown = [name for name in skops.io.get_untrusted_types(data=data) if name not in _TRUSTED]
    if unknown:
        raise ValueError(f"it holds types that are not trusted: {', '.join(unknown)}")
    return skops.io.loads(data, trusted=_TRUSTED)


def _portable_copy(estimator: Any) -> Any:
    """Copy a model, with text in place of two kinds of reference that a file cannot follow."""
    estimator = copy.deepcopy(estimator)
    for part in _parts(estimator):
        if isinstance(part, InterpolatedSurvival | Pipeline) and part.memory is not None:
            location = getattr(part.memory, "location", part.memory)
            part.memory = None if location is None else os.fspath(location)
        if isinstance(part, MetadataRequest):
            # A request points back to its estimator, only to name it in error messages.
            for request in (part, *vars(part).values()):
                if isinstance(getattr(request, "owner", None), BaseEstimator):
                    request.owner = type(request.owner).__name__
    return estimator


def _unsaveable_part(estimator: Any) -> str | None:
    """Name an object of a library that skops is known to choke on without naming it."""
    for kind in map(type, _parts(estimator)):
        if kind.__module__.startswith(("lifelines.", "pandas", "scipy.stats.")):
            return f"it holds a {kind.__module__.partition('.')[0]} {kind.__name__}"
    return None


def _parts(whole: Any) -> Iterator[Any]:
    """Yield an object, and all that the estimators and containers in it hold."""
    yield whole
    if isinstance(whole, BaseEstimator):
        whole = vars(whole)
    if isinstance(whole, dict | list | tuple):
        for part in whole.values() if isinstance(whole, dict) else whole:
            yield from _parts(part)


def _write_atomically(path: Path, data: bytes) -> None:
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{path} cannot be written: there is no folder {path.parent}.")
    # In the same folder, because only a rename within one file system is atomic.
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("xb") as file:
            if path.exists():
                shutil.copymode(path, partial)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
