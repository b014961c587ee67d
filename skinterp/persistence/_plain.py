"""Reading a file that holds only our classes, Pipelines, arrays and plain values.

Importing skops imports every module of scikit-learn, and through them torch and Dask, which
takes longer than all else that a process does to predict one row. So the usual file is read
here, and any other is left to skops. A name in a file is only ever looked up in a fixed list.
"""

import io
import json
from typing import Any

import numpy as np
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline

from skinterp import _stored
from skinterp.persistence._archive import Archive

_SKOPS_PROTOCOL = 2
_SHELLS = {(cls.__module__, cls.__name__): cls for cls in (Pipeline, FrozenEstimator)}
_SCALARS = {
    (cls.__module__, cls.__name__): cls
    for cls in (str, int, float, np.str_, np.bool_, np.int32, np.int64, np.float32, np.float64)
}


class NotPlainError(Exception):
    """The file holds something that only skops can build."""


def read_plain(archive: Archive) -> Any:
    """Build the objects of an archive as skops would, or raise `NotPlainError`."""
    if archive.schema.get("protocol") != _SKOPS_PROTOCOL:
        raise NotPlainError
    return _Reader(archive.arrays).build(archive.schema)


class _Reader:
    def __init__(self, arrays: dict[str, bytes]) -> None:
        self._arrays = arrays
        self._built: dict[int, Any] = {}

    def build(self, node: dict[str, Any]) -> Any:
        # What was one object when it was saved is one object again.
        if node["__id__"] not in self._built:
            self._built[node["__id__"]] = self._build_anew(node)
        return self._built[node["__id__"]]

    def _build_anew(self, node: dict[str, Any]) -> Any:
        kind, content = (node["__module__"], node["__class__"]), node.get("content", ())
        match node["__loader__"], kind:
            case "JsonNode", _:
                return json.loads(content)
            case "ListNode", ("builtins", "list"):
                return [self.build(item) for item in content]
            case "TupleNode", ("builtins", "tuple"):
                return tuple(self.build(item) for item in content)
            case "DictNode", ("builtins", "dict"):
                types = [
                    _look_up(_SCALARS, (each["__module__"], each["__class__"]))
                    for each in node["key_types"]["content"]
                ]
                pairs = zip(types, content.items(), strict=True)
                return {as_key(key): self.build(value) for as_key, (key, value) in pairs}
            case "NdArrayNode", ("numpy", "ndarray"):
                return self._array(node)
            case "NdArrayNode", _:
                return _look_up(_SCALARS, kind)(self._array(node))
            case "ObjectNode", _:
                return self._object(kind, self.build(content))
        raise NotPlainError

    def _array(self, node: dict[str, Any]) -> Any:
        if node["type"] == "numpy":
            return np.load(io.BytesIO(self._arrays[node["file"]]), allow_pickle=False)
        if len(self.build(node["shape"])) != 1:
            raise NotPlainError
        return np.fromiter((self.build(item) for item in node["content"]), dtype=object)

    def _object(self, kind: tuple[str, str], state: dict[str, Any]) -> Any:
        module, name = kind
        if module == _stored.__name__ and name in _stored.__all__:
            restored = _stored.blank(name)
            restored.__setstate__(state)
        else:
            # A shell's state is its arguments, which mean the same in each scikit-learn.
            restored = object.__new__(_look_up(_SHELLS, kind))
            vars(restored).update({k: v for k, v in state.items() if k != "_sklearn_version"})
        return restored


def _look_up(known: dict[tuple[str, str], Any], kind: tuple[str, str]) -> Any:
    if kind not in known:
        raise NotPlainError
    return known[kind]
