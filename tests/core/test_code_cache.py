"""A fault in the cache of compiled code may cost time, and nothing else."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import sklearn_foundations

CALLEE = """
from package._native.compilation import compiled

@compiled
def double(x):
    return 2 * x
"""
CALLER = """
from package._native.compilation import compiled
from package._native.callee import double

@compiled
def call(x):
    return double(x)
"""
REPORT = "; print(call({}), len(call.stats.cache_hits))"


@pytest.fixture
def package(tmp_path):
    """A package of two compiled functions, and our code to compile them."""
    folder = tmp_path / "package"
    (folder / "_native").mkdir(parents=True)
    for name in ("_native/compilation.py", "_native/code_cache.py", "_native/types.py"):
        source = (Path(sklearn_foundations.__file__).parent / name).read_text(encoding="utf-8")
        (folder / name).write_text(source.replace("sklearn_foundations", "package"), encoding="utf-8")
    (folder / "_native/callee.py").write_text(CALLEE)
    (folder / "_native/caller.py").write_text(CALLER)
    return folder


def run(package, argument="21", before=""):
    """Return what a new process computes, and whether it found the code in the cache."""
    program = f"{before}from package._native.caller import call" + REPORT.format(argument)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(package.parent / "cache")}
    command = [sys.executable, "-B", "-W", "error", "-c", program]
    result = subprocess.run(command, cwd=package.parent, env=environment, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    value, n_hits = result.stdout.split()
    return value, n_hits == "1"


def files(package):
    return {path for path in (package.parent / "cache").rglob("*") if path.is_file()}


def test_a_change_to_a_callee_is_compiled_anew_and_one_outside_the_compiled_code_is_not(package):
    (package / "estimator.py").write_text("TOLERANCE = 1")
    assert run(package) == ("42", False)
    (package / "estimator.py").write_text("TOLERANCE = 2")
    assert run(package) == ("42", True)
    n_files = len(files(package))
    (package / "_native/callee.py").write_text(CALLEE.replace("2 * x", "3 * x"))
    assert [run(package), run(package)] == [("63", False), ("63", True)]
    assert len(files(package)) == n_files


def test_a_file_that_is_emptied_truncated_or_overwritten_is_replaced(package):
    run(package)
    for damage in (
        lambda data: b"",
        lambda data: data[:40],
        lambda data: data[:500] + bytes(400) + data[900:],
    ):
        for path in files(package):
            path.write_bytes(damage(path.read_bytes()))
        assert [run(package), run(package)] == [("42", False), ("42", True)]


@pytest.mark.skipif(sys.platform == "win32", reason="needs resource limits")
def test_a_failed_write_stops_nothing_and_leaves_nothing(package):
    assert run(package, before="import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (999, 999)); ") == (
        "42",
        False,
    )
    assert files(package) == set()


def test_code_is_read_from_a_folder_that_cannot_be_written(package):
    # Permissions do not bind every user, so the calls that would write are made to fail.
    read_only = "import os, tempfile; os.mkdir = os.open = os.replace = tempfile.TemporaryFile = None; "
    assert [run(package, before=read_only), run(package), run(package, before=read_only)] == [
        ("42", False),
        ("42", False),
        ("42", True),
    ]


def test_two_first_processes_cannot_take_each_others_code(package):
    """Each starts from an empty cache, and of two files with one name, either may be written last."""
    run(package, "21")
    of_integers = {path: path.read_bytes() for path in files(package)}
    shutil.rmtree(package.parent / "cache")
    run(package, "0.25")
    for path, data in of_integers.items():
        if path.suffix == ".nbc":
            path.write_bytes(data)
    assert [run(package, "0.25"), run(package, "21")] == [("0.5", True), ("42", True)]
