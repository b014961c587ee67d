"""Cohorts that are downloaded once and then read from a local folder."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.datasets import fetch_file

from skinterp._utils._arguments import import_extra
from skinterp.target import make_target


class _Remote(NamedTuple):
    url: str
    sha256: str


_METABRIC = _Remote(
    "https://raw.githubusercontent.com/jaredleekatzman/DeepSurv/"
    "41eed003e5b892c81e7855e400861fa7a2d9da4f/experiments/data/metabric/"
    "metabric_IHC4_clinical_train_test.h5",
    "e959131973c906c7e8b1e662c81160914768156a6da145a9bfed9b9ee8bf3e72",
)
_TCGA_BRCA = _Remote(
    "https://raw.githubusercontent.com/owkin/FLamby/"
    "edacf54d5211520583b0133d55ac39b6fda8324b/flamby/datasets/fed_tcga_brca/brca.csv",
    "07cb53423f7d579d33cfdbf2cba57b2aee75318b85866c68ce39a75b1f1ba020",
)

# The file names no column, and a guessed gene or treatment would be read as a fact.
_METABRIC_COLUMNS = [f"{kind}_{i}" for kind in ("gene", "clinical") for i in (1, 2, 3, 4)] + ["age"]


def fetch_metabric(
    *, data_home: str | os.PathLike[str] | None = None
) -> tuple[pd.DataFrame, NDArray[np.void]]:
    """Load the METABRIC breast cancer cohort: 1,904 patients and 1,103 deaths.

    The data are those of Curtis et al. (2012) and Pereira et al. (2016) as prepared by
    Katzman et al. (2018), whose training and test parts are pooled here. Needs h5py.

    Parameters
    ----------
    data_home : str or path, default=None
        Folder that holds the file, or into which it is downloaded. By default the
        environment variable ``SKINTERP_DATA``, or else ``~/skinterp_data``. Another file of
        the same name is left as it is.

    Returns
    -------
    X : DataFrame of shape (1904, 9)
        Expression of four genes, four binary clinical indicators, and age.
    y : structured array of shape (1904,)
        ``event``, and ``time`` in months.

    Examples
    --------
    >>> from skinterp.datasets import fetch_metabric
    >>> X, y = fetch_metabric()  # doctest: +SKIP
    """
    h5py = import_extra("h5py", "datasets")
    with h5py.File(_local_copy(_METABRIC, data_home), "r") as file:
        x, time, event = (
            np.concatenate([file[part][field] for part in ("train", "test")]) for field in "xte"
        )
    return pd.DataFrame(x.astype(np.float64), columns=_METABRIC_COLUMNS), make_target(time, event)


def fetch_tcga_brca(
    *, data_home: str | os.PathLike[str] | None = None
) -> tuple[pd.DataFrame, NDArray[np.void]]:
    """Load the TCGA-BRCA clinical cohort: 1,096 patients and 151 deaths.

    The data are those of the TCGA Research Network (Liu et al. 2018) as prepared for FLamby
    (Ogier du Terrail et al. 2022). The NCI GDC data access policy applies.

    Parameters
    ----------
    data_home : str or path, default=None
        Folder that holds the file, or into which it is downloaded. By default the
        environment variable ``SKINTERP_DATA``, or else ``~/skinterp_data``. Another file of
        the same name is left as it is.

    Returns
    -------
    X : DataFrame of shape (1096, 39)
        Age and 38 binary indicators. The patient identifier is left out.
    y : structured array of shape (1096,)
        ``event``, and ``time`` in days. Thirteen times are 0.

    Examples
    --------
    >>> from skinterp.datasets import fetch_tcga_brca
    >>> X, y = fetch_tcga_brca()  # doctest: +SKIP
    """
    table = pd.read_csv(_local_copy(_TCGA_BRCA, data_home))
    X = table.drop(columns=["pid", "E", "T"]).astype(np.float64)
    return X, make_target(table["T"], table["E"])


def _local_copy(remote: _Remote, data_home: str | os.PathLike[str] | None) -> Path:
    folder = Path(data_home or os.environ.get("SKINTERP_DATA") or "~/skinterp_data").expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    # Left to itself, fetch_file would alter the name and miss a file that was put there by hand.
    name = remote.url.rpartition("/")[2]
    if os.path.lexists(folder / name) and not _is_copy(folder / name, remote):
        # That may be the user's own file, which fetch_file would overwrite.
        name = f"{remote.sha256[:16]}-{name}"
    return Path(fetch_file(remote.url, folder=folder, local_filename=name, sha256=remote.sha256))


def _is_copy(path: Path, remote: _Remote) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == remote.sha256
