"""Saving, opening and describing model files."""

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from skinterp._utils._environment import library_versions
from skinterp._utils._warnings import warn
from skinterp.exceptions import VersionMismatchWarning
from skinterp.persistence._archive import Archive, read_archive, write_archive, write_atomically
from skinterp.persistence._inputs import describe_inputs
from skinterp.persistence._plain import NotPlainError, read_plain
from skinterp.persistence._portable import portable_copy, restore, unsaveable_part
from skinterp.persistence._trusted import read_with_skops

_USE_JOBLIB = "Use joblib.dump for this model, and open such files only from people you trust."


def save(
    estimator: Any, path: str | os.PathLike[str], *, description: str | dict[str, Any] | None = None
) -> None:
    """Write a fitted model to a file that later releases will open, without pickle.

    The file is checked to load, and then replaces any earlier one in a single step.

    Parameters
    ----------
    estimator : fitted estimator
        A model, or a Pipeline or search around one.
    path : str or path
        Where to write; ``.skops`` is the usual suffix. A symbolic link is followed.
    description : str or dict, default=None
        Your own note, such as the cohort and the unit of time, which `describe` returns. A
        dict may hold what JSON does.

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
    _check_description(description)
    about = {"description": description} | _inputs(estimator)
    try:
        data = write_archive(skops.io.dumps(portable_copy(estimator)), **about)
        _build(read_archive(data))
    except Exception as error:  # whatever an unknown object raises as it is taken apart
        culprit = unsaveable_part(estimator) or error
        raise ValueError(f"The model cannot be saved: {culprit}. {_USE_JOBLIB}") from error
    write_atomically(Path(path), data)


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
        If the file is damaged, was not written by `save`, has a newer format, holds a type
        outside the list, or would unpack to more than 100 MB and 100 times its own size.
    """
    archive = _open(path)
    versions = archive.manifest["versions"]
    changed = ", ".join(
        f"{library} {versions[library]} (now {installed})"
        for library, installed in library_versions().items()
        if versions.get(library, installed) != installed
    )
    try:
        estimator = _build(archive)
    except Exception as error:  # whatever a class raises on state that it does not expect
        cause = str(error).rstrip(".")
        if not isinstance(error, ValueError):
            cause = f"it is damaged, or its contents do not suit these libraries ({error!r})"
        remedy = f" It was saved with {changed}; try those versions." if changed else ""
        raise ValueError(f"{path} cannot be opened: {cause}.{remedy}") from error
    if changed:
        warn(
            f"{path} was saved with {changed}. Check its predictions on known rows.",
            VersionMismatchWarning,
        )
    return estimator


def describe(path: str | os.PathLike[str]) -> dict[str, Any]:
    """Tell what a file written by `save` holds; one of format 3 on is not built for that.

    Parameters
    ----------
    path : str or path
        The file.

    Returns
    -------
    dict
        ``format``, the number of the file's format; ``versions``, those of the libraries that
        wrote it; ``description``, as given to `save`; ``columns``, the names that the model
        expects, in order, or None if it was fitted without names; and ``schema``, a dict for each
        of those, or None if another library's step reads them. That has the ``kind`` ("number",
        "category", "tick" or "unused"); a number's training ``range``; the ``levels`` of the
        others, and whether the list is ``open`` to more; and whether it may be ``blank``.

    Raises
    ------
    ValueError
        If the file is damaged, was not written by `save`, or has a newer format.

    Examples
    --------
    >>> import tempfile
    >>> from sksurv.datasets import load_gbsg2
    >>> from skinterp import RidgeCox, describe, save
    >>> X, y = load_gbsg2()
    >>> model = RidgeCox(0).fit(X[["age", "pnodes"]], y)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     save(model, f"{folder}/model.skops", description="GBSG2, in days")
    ...     about = describe(f"{folder}/model.skops")
    >>> about["description"], about["columns"]
    ('GBSG2, in days', ['age', 'pnodes'])
    >>> about["schema"]["age"]
    {'kind': 'number', 'range': [21.0, 80.0], 'blank': False}
    """
    archive = _open(path)
    about = {
        key: archive.manifest.get(key)
        for key in ("format", "versions", "description", "columns", "schema")
    }
    if archive.manifest["format"] < 3:
        with suppress(Exception):  # what stops `load` must not hide the versions that explain it
            about |= _inputs(_build(archive))
    return about


def _inputs(estimator: Any) -> dict[str, Any]:
    names = getattr(estimator, "feature_names_in_", None)  # scikit-learn's convention
    columns = None if names is None else [str(name) for name in names]
    return {"columns": columns, "schema": describe_inputs(estimator, columns)}


def _open(path: str | os.PathLike[str]) -> Archive:
    data = Path(path).read_bytes()
    try:
        return read_archive(data)
    except ValueError as error:
        raise ValueError(f"{path} cannot be opened: {error}.") from error


def _build(archive: Archive) -> Any:
    try:
        estimator = read_plain(archive)
    except NotPlainError:
        estimator = read_with_skops(archive.for_skops())
    return restore(estimator, archive.manifest["format"])


def _check_description(description: Any) -> None:
    try:
        kept = json.loads(json.dumps(description)) == description
    except (TypeError, ValueError):
        kept = False
    if not kept:
        raise ValueError(
            "description must be text, or a dict of text, numbers and lists whose keys are text; "
            f"got {description!r}."
        )
