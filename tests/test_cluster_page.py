"""The manual's Dask example, run as the script that it is."""

import json
import subprocess
import sys

import pytest

from tests.manual import ROOT, blocks_of

AFTERWARDS = """
    import json
    serial = compare(models, X, y, random_state=0)
    print(json.dumps([each.scores["ibs"].tolist() for each in (result, serial)]))
"""


def test_it_runs_as_printed_and_equals_a_serial_run(tmp_path):
    pytest.importorskip("distributed")
    blocks = blocks_of(ROOT / "docs" / "saving-and-clusters.md")
    (code,) = [block["code"] for block in blocks if "LocalCluster" in block["code"]]
    (tmp_path / "study.py").write_text(code + AFTERWARDS)
    done = subprocess.run(
        [sys.executable, "study.py"], cwd=tmp_path, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stderr
    on_cluster, serial = json.loads(done.stdout.splitlines()[-1])
    assert on_cluster == pytest.approx(serial, abs=1e-9)
    assert (tmp_path / "report.html").exists()
