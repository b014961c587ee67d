"""The loaders, on small stand-in files and with the download replaced by a copy."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from skinterp.datasets import _fetch, fetch_metabric, fetch_tcga_brca

TABLE = 'pid,age,"diagnosis, NOS",E,T\nA,90,1,0.0,538.0\nB,41,0,1.0,0.0\n'


@pytest.fixture(autouse=True)
def downloads(monkeypatch, tmp_path):
    """Serve downloads from ``tmp_path / "server"``, and list the files asked for."""
    asked = []

    def copy(url, destination):
        asked.append(url.rpartition("/")[2])
        shutil.copy(tmp_path / "server" / asked[-1], destination)

    (tmp_path / "server").mkdir()
    monkeypatch.setattr("sklearn.datasets._base.urlretrieve", copy)
    monkeypatch.delenv("SKINTERP_DATA", raising=False)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    return asked


def trust(monkeypatch, name, path):
    digest = hashlib.sha256(path.read_bytes()).hexdigest()
    monkeypatch.setattr(_fetch, name, getattr(_fetch, name)._replace(sha256=digest))


@pytest.fixture
def brca(monkeypatch, tmp_path):
    path = tmp_path / "server" / "brca.csv"
    path.write_text(TABLE)
    trust(monkeypatch, "_TCGA_BRCA", path)
    return path


def test_tcga_brca_is_downloaded_once(brca, downloads, tmp_path):
    for _ in range(2):
        X, y = fetch_tcga_brca(data_home=tmp_path / "new" / "folder")
    assert downloads == ["brca.csv"]
    assert X.to_dict("list") == {"age": [90, 41], "diagnosis, NOS": [1, 0]}
    assert y.tolist() == [(False, 538), (True, 0)]


def test_metabric_is_found_under_its_own_name_and_pooled(monkeypatch, downloads, tmp_path):
    h5py = pytest.importorskip("h5py")
    path, x = tmp_path / "metabric_IHC4_clinical_train_test.h5", np.arange(27.0).reshape(3, 9)
    with h5py.File(path, "w") as file:
        file.update({"train/x": x[:2].astype("f4"), "train/t": [5.5, 7], "train/e": [1, 0]})
        file.update({"test/x": x[2:].astype("f4"), "test/t": [2.0], "test/e": [1]})
    trust(monkeypatch, "_METABRIC", path)
    X, y = fetch_metabric(data_home=tmp_path)
    assert downloads == []
    assert_array_equal(X.to_numpy(), x, strict=True)
    assert X.columns[-1] == "age"
    assert y.tolist() == [(True, 5.5), (False, 7), (True, 2)]


def test_the_folder_is_the_argument_then_the_variable_then_home(brca, monkeypatch, tmp_path):
    def copies():
        return {path.parent.relative_to(tmp_path) for path in tmp_path.rglob("brca.csv")}

    expected = copies()
    for variable, argument, folder in [
        (tmp_path / "variable", tmp_path / "argument", "argument"),
        (tmp_path / "variable", None, "variable"),
        ("", None, "home/skinterp_data"),
    ]:
        monkeypatch.setenv("SKINTERP_DATA", str(variable))
        fetch_tcga_brca(data_home=argument)
        expected.add(Path(folder))
        assert copies() == expected


def test_a_download_with_the_wrong_checksum_is_refused(brca, tmp_path):
    brca.write_text(TABLE.replace("538", "583"))
    with pytest.raises(OSError, match="SHA256"):
        fetch_tcga_brca(data_home=tmp_path)
    assert not (tmp_path / "brca.csv").exists()


def test_another_file_of_the_same_name_is_untouched(brca, downloads, tmp_path):
    (tmp_path / "brca.csv").write_text("my own cohort")
    for _ in range(2):
        assert len(fetch_tcga_brca(data_home=tmp_path)[1]) == 2
    assert (tmp_path / "brca.csv").read_text() == "my own cohort"
    assert downloads == ["brca.csv"]

    (ours,) = tmp_path.glob("*-brca.csv")
    ours.write_text(TABLE[:-12])
    with pytest.warns(UserWarning, match="re-downloading"):
        assert len(fetch_tcga_brca(data_home=tmp_path)[1]) == 2
