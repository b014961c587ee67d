"""The container of a model file: a skops archive with a manifest added."""

import io
import json
import os
import shutil
import uuid
from pathlib import Path
from typing import Any, NamedTuple
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import sklearn

from skinterp import _stored
from skinterp._utils._environment import library_versions

FORMAT_VERSION = 3
# A file may unpack to this many bytes, or to this many times its own size if that is more.
_MOST_BYTES, _MOST_TIMES = 100_000_000, 100
_MANIFEST, _SCHEMA = "skinterp.json", "schema.json"
_FOREIGN = "it was not written by skinterp.save"
_DAMAGED = "it is truncated or damaged; copy it again"


class Archive(NamedTuple):
    """A file that is whole and ours. Nothing in it has been built."""

    manifest: dict[str, Any]
    schema: dict[str, Any]
    arrays: dict[str, bytes]

    def for_skops(self) -> bytes:
        """Pack what has been checked, so that skops unpacks nothing else."""

        def redate(node: dict[str, Any]) -> dict[str, Any]:
            # `load` gives one warning for the file, in place of scikit-learn's for each step.
            if "_sklearn_version" in node:
                node["_sklearn_version"]["content"] = json.dumps(sklearn.__version__)
            return node

        schema = json.loads(json.dumps(self.schema), object_hook=redate)
        return _pack({_SCHEMA: json.dumps(schema).encode()} | self.arrays, ZIP_STORED)


def write_archive(skops_archive: bytes, **about: Any) -> bytes:
    """Give our classes their lasting names, and add the manifest, which holds `about`."""

    def rename(node: dict[str, Any]) -> dict[str, Any]:
        module, name = node.get("__module__"), node.get("__class__")
        ours = (
            isinstance(module, str) and module.startswith("skinterp.") and name in _stored.__all__
        )
        return node | {"__module__": _stored.__name__} if ours else node

    # Predictions of a loaded model use neither torch nor lifelines.
    versions = {k: v for k, v in library_versions().items() if k not in ("torch", "lifelines")}
    manifest = {"format": FORMAT_VERSION, "versions": versions, **about}
    with ZipFile(io.BytesIO(skops_archive)) as old:
        members = {name: old.read(name) for name in old.namelist()}
    members[_SCHEMA] = json.dumps(json.loads(members[_SCHEMA], object_hook=rename)).encode()
    members = {_MANIFEST: json.dumps(manifest).encode()} | members
    data = _pack(members, ZIP_DEFLATED)
    within_limit = sum(map(len, members.values())) <= _limit(data)
    return data if within_limit else _pack(members, ZIP_STORED)


def read_archive(data: bytes) -> Archive:
    """Check that an archive is whole and ours, and that this release knows its format."""
    if not (data[:2] in (b"P", b"PK") or _MANIFEST.encode() in data[:64]):
        raise ValueError(_FOREIGN if data else "it is empty")
    members = _unpack(data)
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
    return Archive(manifest, schema, members)


def _limit(data: bytes) -> int:
    return max(_MOST_BYTES, _MOST_TIMES * len(data))


def _pack(members: dict[str, bytes], compression: int) -> bytes:
    with ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def _unpack(data: bytes) -> dict[str, bytes]:
    try:
        with ZipFile(io.BytesIO(data)) as archive:
            listed = archive.infolist()
            size = sum(member.file_size for member in listed)
            # Only these two methods stop at the size that is asked for.
            if any(member.compress_type not in (ZIP_DEFLATED, ZIP_STORED) for member in listed):
                raise ValueError(_DAMAGED)
            if size <= _limit(data):
                # Reading to a member's stated end checks its checksum.
                return {
                    member.filename: archive.open(member).read(member.file_size + 1)
                    for member in listed
                }
    except Exception as error:  # a changed header can make zipfile raise almost anything
        raise ValueError(_DAMAGED) from error
    raise ValueError(
        f"it would unpack to {size / 1e6:,.0f} MB, and the limit is {_MOST_BYTES / 1e6:.0f} MB or "
        f"{_MOST_TIMES} times the file's size, whichever is more. skinterp.save writes no such "
        f"file, so {_DAMAGED}"
    )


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
