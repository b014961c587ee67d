"""Files written by earlier releases, or under other libraries, still open, whole."""

import json
import re
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import skinterp
from skinterp import _stored, describe, load, save
from skinterp.persistence._trusted import read_with_skops
from tests.persistence.write_files import ROWS, cohort, models, predictions

HERE = Path(__file__).parent
FILES = sorted(HERE.glob("format_*/*.skops"))
# These hold an object of another library that `save` refuses.
PICKLED_ONLY = {"LifelinesSurvival"}
pytestmark = pytest.mark.filterwarnings("ignore::skinterp.exceptions.VersionMismatchWarning")


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_loads_predicts_the_same_saves_again_clones_and_refits(path, tmp_path):
    model = load(path)
    expected = json.loads(path.with_name("predictions.json").read_text())[path.stem]
    if describe(path)["format"] < 3:  # each fourth answer was past the end of follow-up
        expected = np.delete(expected, np.s_[4::4], axis=-1) if np.ndim(expected) > 1 else expected
    assert_allclose(predictions(model), expected, atol=1e-12, rtol=0)
    assert describe(path)["columns"] == list(ROWS)
    save(model, tmp_path / "again")
    assert predictions(load(tmp_path / "again")) == predictions(model)
    fresh = clone(model).fit(*cohort(path.stem, 2))
    assert_allclose(predictions(model.fit(*cohort(path.stem, 2))), predictions(fresh), atol=1e-12)


@pytest.fixture(scope="module")
def saved_today(tmp_path_factory):
    folder, fitted = tmp_path_factory.mktemp("today"), models()
    for name, model in fitted.items():
        save(model.fit(*cohort(name)), folder / name)
    return {folder / name: model for name, model in fitted.items()}


def test_what_is_saved_today_comes_back_by_either_reader(saved_today):
    for path, model in saved_today.items():
        for loaded in (load(path), read_with_skops(path.read_bytes())):
            assert predictions(loaded) == predictions(model), path.name
            assert vars(loaded).keys() == vars(model).keys(), path.name


def test_the_files_of_a_format_cover_every_stored_class(saved_today):
    found = set()
    for path in saved_today:
        with ZipFile(path) as archive:
            found.update(re.findall(r'"__class__": "(\w+)"', archive.read("schema.json").decode()))
    assert set(_stored.__all__) - found <= PICKLED_ONLY


def test_every_estimator_has_a_lasting_name():
    estimators = {name for name in skinterp.__all__ if hasattr(getattr(skinterp, name), "fit")}
    assert estimators <= set(_stored.__all__)


def test_a_file_is_kept_from_the_lowest_scikit_learn():
    lowest = re.search(r"scikit-learn>=([\d.]+)", (HERE.parents[1] / "setup.cfg").read_text())[1]
    used = {describe(path)["versions"]["scikit-learn"] for path in FILES}
    assert used & {lowest, f"{lowest}.0"}
