"""The container of a model file: a skops archive with a manifest added."""

import io
import json
import os
import shutil
import uuid
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZipFile

from skinterp import _stored
from skinterp._utils._environment import library_versions

FORMAT_VERSION = 2
_MANIFEST, _SCHEMA = "skinterp.json", "schema.json"
_FOREIGN = "it was not written by skinterp.save"
_DAMAGED = "it is truncated or damaged; copy it again"


class Archive(NamedTuple):
    """A file that is whole and ours. Nothing in it has been built."""

    data: bytes
    manifest: dict[str, Any]
    schema: dict[str, Any]
    arrays: dict[str, bytes]


def write_archive(skops_archive: bytes, description: Any, columns: list[str] | None) -> bytes:
    """Give our classes their lasting names, and add the manifest."""

    def rename(node: dict[str, Any]) -> dict[str, Any]:
        module, name = node.get("__module__"), node.get("__class__")
        ours = (
            isinstance(module, str) and module.startswith("skinterp.") and name in _stored.__all__
        )
        return node | {"__module__": _stored.__name__} if ours else node

    # Predictions of a loaded model use neither torch nor lifelines.
    versions = {k: v for k, v in library_versions().items() if k not in ("torch", "lifelines")}
    manifest = {
        "format": FORMAT_VERSION,
        "versions": versions,
        "description": description,
        "columns": columns,
    }
    buffer = io.BytesIO()
    with ZipFile(io.BytesIO(skops_archive)) as old, ZipFile(buffer, "w", ZIP_DEFLATED) as new:
        new.writestr(_MANIFEST, json.dumps(manifest))
        new.writestr(_SCHEMA, json.dumps(json.loads(old.read(_SCHEMA), object_hook=rename)))
        for member in old.namelist():
            if member != _SCHEMA:
                new.writestr(member, old.read(member))
    return buffer.getvalue()


def read_archive(data: bytes) -> Archive:
    """Check that an archive is whole and ours, and that this release knows its format."""
    if not (data[:2] in (b"P", b"PK") or _MANIFEST.encode() in data[:64]):
        raise ValueError(_FOREIGN if data else "it is empty")
    try:
        with ZipFile(io.BytesIO(data)) as archive:
            # Reading a member checks its checksum.
            members = {name: archive.read(name) for name in archive.namelist()}
    except Exception as error:  # a changed header can make zipfile raise almost anything
        raise ValueError(_DAMAGED) from error
    if _MANIFEST not in members:
        ours = _stored.__name__.encode() in members.get(_SCHEMA, b"")
        raise ValueError(_DAMAGED if ours else _FOREIGN)
    manifest = _read_manifest(members.pop(_MANIFEST))

    def check_member(node: dict[str, Any]) -> dict[str, Any]:
        if isinstance(node.get("file"), str) and node["file"] not in members:
            raise ValueError(_DAMAGED)
        return node

    try:
        schema = dict(json.loads(members.pop(_SCHEMA), object_hook=check_member))
    except (KeyError, TypeError, ValueError, RecursionError) as error:
        raise ValueError(_DAMAGED) from error
    return Archive(data, manifest, schema, members)


def _read_manifest(text: bytes) -> dict[str, Any]:
    try:
        manifest = dict(json.loads(text))
        manifest |= {"format": int(manifest["format"]), "versions": dict(manifest["versions"])}
    except (KeyError, TypeError, ValueError) as error:
        raise ValueError(_DAMAGED) from error
    if manifest["format"] > FORMAT_VERSION:
        raise ValueError(
            f"it has format {manifest['format']}, from skinterp "
            f"{manifest['versions'].get('skinterp')}, and this release reads up to format "
            f"{FORMAT_VERSION}; upgrade skinterp"
        )
    return manifest


def write_atomically(given: Path, data: bytes) -> None:
    """Replace a file in one step; of a symbolic link, the file that it points to."""
    path = given.resolve()
    if not path.parent.is_dir():
        raise FileNotFoundError(f"{given} cannot be written: there is no folder {path.parent}.")
    if path.is_dir():
        raise IsADirectoryError(f"{given} cannot be written: it is a folder; name a file in it.")
    if path.exists() and not path.is_file():
        raise OSError(f"{given} cannot be written: it is not an ordinary file.")
    # In the same folder, because only a rename within one file system is atomic.
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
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
