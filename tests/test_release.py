"""A wheel, an sdist and a git URL each install into a clean venv, and work from there."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
USE = """
import numpy as np
from opconform.kernels import get_kernel
out = get_kernel("ai.onnx.Trilu", version=1)(input=np.ones((2, 2), "f"))["output"]
assert out.tolist() == [[1, 1], [0, 1]]
"""


def call(*words, **keywords):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **keywords)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def snapshot(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_each_form_installs_and_runs(tmp_path):
    source, dist, venv, work = (tmp_path / name for name in ("source", "dist", "venv", "work"))
    call("git", "clone", "--quiet", ROOT, source)
    call(sys.executable, "-m", "build", "--outdir", dist, source)
    (wheel,), (sdist,) = dist.glob("*.whl"), dist.glob("*.tar.gz")
    top_level = {name.split("/")[0] for name in zipfile.ZipFile(wheel).namelist()}
    assert {name for name in top_level if not name.endswith(".dist-info")} == {"opconform"}

    call(sys.executable, "-m", "venv", venv)
    pip = (venv / "bin/pip", "--quiet")
    # Python's own byte-code cache is not opconform's doing, and it copes with a read-only folder.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    for form in (wheel, sdist, f"git+{source.as_uri()}"):
        call(*pip, "install", "--no-compile", "--constraint", ROOT / "constraints.txt", form)
        (installed,) = venv.glob("lib/*/site-packages/opconform")
        before = snapshot(installed)  # file modes would not stop root, so this looks instead
        work.mkdir()
        quick = ("--op", "Trilu", "--dtype", "int8", "--effort", "quick")
        assert "conforms" in call(venv / "bin/opconform", "run", *quick, cwd=work, env=environment)
        call(venv / "bin/python", "-c", USE, cwd=work, env=environment)
        assert snapshot(installed) == before
        shutil.rmtree(work)
        call(*pip, "uninstall", "--yes", "opconform")
