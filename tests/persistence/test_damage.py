"""A damaged file gives our own error, or the model that was saved."""

import tracemalloc
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import pytest

from skinterp import KaplanMeier, describe, load, save
from tests.persistence.write_files import predictions

HERE = Path(__file__).parent
pytestmark = pytest.mark.filterwarnings("ignore::skinterp.exceptions.VersionMismatchWarning")


def truncations(data, random):
    yield from (data[:end] for end in [0, 1, len(data) - 1, *random.integers(len(data), size=30)])


def flipped_bytes(data, random):
    # The list of members at the end has no checksum, so it gets half of the changes.
    directory = data.index(b"PK\x01\x02")
    places = [*random.integers(directory, size=60), *random.integers(directory, len(data), 60)]
    for at in [0, *places]:
        yield data[:at] + bytes([data[at] ^ random.integers(1, 256)]) + data[at + 1 :]


def missing_members(data, _):
    with ZipFile(BytesIO(data)) as whole:
        members = {name: whole.read(name) for name in whole.namelist()}
    for missing in members:
        with ZipFile(buffer := BytesIO(), "w", ZIP_DEFLATED) as rest:
            for name in members.keys() - {missing}:
                rest.writestr(name, members[name])
        yield buffer.getvalue()


def outcome_of(path):
    try:
        return describe(path), predictions(load(path))
    except ValueError as error:
        return str(error)


@pytest.mark.parametrize("damage", [truncations, flipped_bytes, missing_members])
@pytest.mark.parametrize("name", ["format_1/ridge_cox.skops", "format_2/spline_cox.skops"])
def test_our_error_or_the_original(name, damage, tmp_path):
    original, path, n_refused = outcome_of(HERE / name), tmp_path / "model", 0
    assert isinstance(original, tuple)
    for data in damage((HERE / name).read_bytes(), np.random.default_rng(0)):
        path.write_bytes(data)
        if (found := outcome_of(path)) != original:
            reason = "it is truncated or damaged; copy it again" if data else "it is empty"
            assert found.startswith(f"{path} cannot be opened: ")
            assert found.endswith(f"{reason}.")
            n_refused += 1
    assert n_refused >= 5


@pytest.mark.parametrize("read", [load, describe])
def test_a_file_that_unpacks_past_the_limit_is_refused_unread(read, tmp_path):
    path = tmp_path / "model"
    path.write_bytes((HERE / "format_2/ridge_cox.skops").read_bytes())
    with ZipFile(path, "a", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("zeros.npy", bytes(101_000_000))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="unpack to 101 MB, and the limit is 100 MB"):
            read(path)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()


def test_a_model_that_would_compress_past_the_limit_is_saved_uncompressed(
    cohort, tmp_path, monkeypatch
):
    monkeypatch.setattr("skinterp.persistence._archive._MOST_BYTES", 1000)
    save(KaplanMeier().fit(*cohort), tmp_path / "model", description=" " * 2_000_000)
    assert len(describe(tmp_path / "model")["description"]) == 2_000_000
