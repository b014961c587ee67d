"""What users pickled with an earlier release opens, whole, under equal library versions."""

import json
import pickle
from importlib.metadata import distributions
from pathlib import Path
from zipfile import ZipFile

import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from skinterp import load, save
from tests.persistence.write_pickles import Y, answers, rows_of

INSTALLED = {each.name: each.version for each in distributions()}
# The small, untidy table draws these, as it is meant to.
pytestmark = pytest.mark.filterwarnings(
    "ignore::skinterp.exceptions.DataQualityWarning",
    "ignore::skinterp.exceptions.VersionMismatchWarning",
)


def members(suffix):
    for path in sorted(Path(__file__).parent.glob("pickles_*.zip")):
        with ZipFile(path) as archive:
            versions = json.loads(archive.read("versions.json"))
            expected = json.loads(archive.read("answers.json"))
            for name in expected:
                if name + suffix not in archive.namelist():
                    continue
                needed = [each for each in versions if each != "lifelines" or each in name]
                other = [each for each in needed if INSTALLED.get(each) != versions[each]]
                skip = pytest.mark.skipif(
                    suffix == ".pickle" and bool(other), reason=f"pickled with another {other}"
                )
                yield pytest.param(
                    name, archive.read(name + suffix), expected[name], marks=skip, id=name
                )


def assert_whole(name, stored, expected, path):
    """Check the answers; then that a model saves again, clones and refits."""
    assert_allclose(answers(name, stored), expected, atol=1e-9, rtol=1e-9)
    assert_allclose(answers(name, pickle.loads(pickle.dumps(stored))), expected, 1e-9, 1e-9)
    assert repr(stored)
    if not hasattr(stored, "fit"):
        return
    if "lifelines" not in name and "forest" not in name:
        save(stored, path)
        assert_allclose(answers(name, load(path)), expected, atol=1e-9, rtol=1e-9)
    fresh = answers(name, clone(stored).fit(rows_of(name), Y))
    assert_allclose(answers(name, stored.fit(rows_of(name), Y)), fresh, atol=1e-12)


@pytest.mark.parametrize(("name", "data", "expected"), list(members(".pickle")))
def test_pickles(name, data, expected, tmp_path):
    assert_whole(name, pickle.loads(data), expected, tmp_path / "again")


@pytest.mark.parametrize(("name", "data", "expected"), list(members(".skops")))
def test_files_of_an_untidy_table(name, data, expected, tmp_path):
    (tmp_path / "old").write_bytes(data)
    assert_whole(name, load(tmp_path / "old"), expected, tmp_path / "again")


@pytest.mark.parametrize(
    ("name", "data", "expected"), [each for each in members(".pickle") if each.id == "comparison"]
)
def test_a_comparison_still_writes_its_report(name, data, expected, tmp_path):
    pickle.loads(data).to_html(tmp_path / "report.html")
    assert "Ridge Cox" in (tmp_path / "report.html").read_text(encoding="utf-8")
