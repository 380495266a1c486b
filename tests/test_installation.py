import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def python(*arguments, **options):
    return subprocess.run(
        [sys.executable, *arguments], check=True, capture_output=True, text=True, **options
    ).stdout


def test_quickstart_runs_from_a_wheel_outside_the_checkout(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    package = "sklearn_foundations"
    shutil.copytree(ROOT / package, source / package, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.rst"):
        shutil.copy(ROOT / name, source)
    python("-m", "build", "--wheel", "--no-isolation", cwd=source)
    shutil.unpack_archive(next(source.glob("dist/*.whl")), site, "zip")
    shutil.copy(ROOT / "examples/quickstart.py", tmp_path)

    elsewhere = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert python("-c", f"import {package}; print({package}.__file__)", **elsewhere).startswith(str(site))
    output = python("-W", "error", "quickstart.py", **elsewhere)
    accuracies = dict(re.findall(r"(\w+) +accuracy ([\d.]+)", output))
    assert accuracies["KernelSVC"] == accuracies["SVC"] > accuracies["LinearSVC"]
    assert "converged: True" in output


def test_cvxopt_is_not_loaded_until_it_is_asked_for():
    program = """
import sys
from sklearn_foundations import KernelSVC
for solver in ("auto", "qp"):
    KernelSVC(solver=solver).fit([[0], [1]], [0, 1])
    print("cvxopt" in sys.modules)
"""
    assert python("-c", program).split() == ["False", "True"]
