"""Files written by earlier releases, or under other libraries, still open, whole."""

import json
import re
from pathlib import Path
from zipfile import ZipFile

import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import skinterp
from skinterp import _stored, describe, load, save
from skinterp.persistence._archive import FORMAT_VERSION
from skinterp.persistence._trusted import read_with_skops
from tests.persistence.write_files import ROWS, cohort, models, predictions

HERE = Path(__file__).parent
FILES = sorted(HERE.glob("format_*/*.skops"))
pytestmark = pytest.mark.filterwarnings("ignore::skinterp.exceptions.VersionMismatchWarning")


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_loads_predicts_the_same_saves_again_clones_and_refits(path, tmp_path):
    model = load(path)
    expected = json.loads(path.with_name("predictions.json").read_text())[path.stem]
    assert_allclose(predictions(model), expected, atol=1e-12, rtol=0)
    assert describe(path)["columns"] == list(ROWS)
    save(model, tmp_path / "again")
    assert predictions(load(tmp_path / "again")) == predictions(model)
    fresh = clone(model).fit(*cohort(path.stem))
    assert_allclose(predictions(model.fit(*cohort(path.stem))), predictions(fresh), atol=1e-12)


@pytest.mark.parametrize(("name", "model"), models().items(), ids=list(models()))
def test_what_is_saved_today_comes_back_by_either_reader(name, model, tmp_path):
    path = tmp_path / "model"
    save(model.fit(*cohort(name)), path)
    for loaded in (load(path), read_with_skops(path.read_bytes())):
        assert predictions(loaded) == predictions(model)
        assert vars(loaded).keys() == vars(model).keys()


def test_every_stored_class_is_in_a_file_of_the_present_format():
    found = set()
    for path in HERE.glob(f"format_{FORMAT_VERSION}/*.skops"):
        with ZipFile(path) as archive:
            found.update(re.findall(r'"__class__": "(\w+)"', archive.read("schema.json").decode()))
    assert found >= set(_stored.__all__)


def test_every_estimator_has_a_lasting_name():
    estimators = {name for name in skinterp.__all__ if hasattr(getattr(skinterp, name), "fit")}
    assert estimators - set(_stored.__all__) == {"LifelinesSurvival"}


def test_a_file_is_kept_from_the_lowest_scikit_learn():
    lowest = re.search(r"scikit-learn>=([\d.]+)", (HERE.parents[1] / "setup.cfg").read_text())[1]
    used = {describe(path)["versions"]["scikit-learn"] for path in FILES}
    assert used & {lowest, f"{lowest}.0"}
