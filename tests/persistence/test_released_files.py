"""Files written by earlier releases still open, whole, with the same predictions."""

import json
import re
from pathlib import Path
from zipfile import ZipFile

import pytest
from numpy.testing import assert_allclose

from skinterp import _stored, load
from skinterp.persistence._archive import FORMAT_VERSION
from tests.persistence.write_files import predictions

HERE = Path(__file__).parent


@pytest.mark.filterwarnings("ignore::skinterp.exceptions.VersionMismatchWarning")
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize(
    "path", sorted(HERE.glob("format_*/*.skops")), ids=lambda p: f"{p.parent.name}/{p.stem}"
)
def test_same_predictions(path):
    model = load(path)
    expected = json.loads(path.with_name("predictions.json").read_text())[path.stem]
    assert_allclose(predictions(model), expected, atol=1e-12, rtol=0)
    assert model.get_params()  # fails if a class gained an argument that old files lack


def test_every_stored_class_is_in_a_file_of_the_present_format():
    found = set()
    for path in HERE.glob(f"format_{FORMAT_VERSION}/*.skops"):
        with ZipFile(path) as archive:
            found.update(re.findall(r'"__class__": "(\w+)"', archive.read("schema.json").decode()))
    assert found >= set(_stored.__all__)
