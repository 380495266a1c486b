import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sklearn_foundations._native import code_cache
from tests.promises.models import cases, observe

ROOT = Path(__file__).parents[1]
PACKAGE = "sklearn_foundations"
NOT_SOURCES = (".*", "__pycache__", "*.egg-info", "build", "dist", "venv")
#: Runs each script that it is given, and renders what the script would show.
RUN_LESSONS = """
import runpy, sys, warnings
# Under the option -W, pyparsing would turn on checks of its own that older matplotlibs fail.
warnings.simplefilter("error")
import matplotlib.pyplot as plt
plt.switch_backend("agg")
for script in sys.argv[1:]:
    plt.show = lambda: plt.savefig(script + ".png", dpi=20)
    print("LESSON", script[:2])
    runpy.run_path(script, run_name="__main__")
    plt.close("all")
"""


def python(*arguments, **options):
    run = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, **options)
    assert run.returncode == 0, run.stderr
    return run.stdout


def with_compiled_code(site):
    """Give a copy of the package the cache, as an image would. Return the environment that imports it."""
    unwanted = shutil.ignore_patterns("*.pyc", "*.tmp")
    shutil.copytree(
        code_cache.folders()[0], site / PACKAGE / "__pycache__", ignore=unwanted, dirs_exist_ok=True
    )
    return os.environ | {"PYTHONPATH": str(site), "NUMBA_CACHE_DIR": ""}


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    """The unpacked source distribution of a copy of this tree."""
    source, unpacked = tmp_path_factory.mktemp("source") / "tree", tmp_path_factory.mktemp("sdist")
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(*NOT_SOURCES))
    python("-m", "build", "--sdist", "--no-isolation", cwd=source)
    python("-m", "tarfile", "--extract", next(source.glob("dist/*.tar.gz")), unpacked)
    return next(unpacked.iterdir())


@pytest.fixture(scope="module")
def elsewhere(sdist, tmp_path_factory):
    """Where to run the examples: in a copy of their folder, with the package from a wheel."""
    site, examples = map(tmp_path_factory.mktemp, ("site", "examples"))
    python("-m", "build", "--wheel", "--no-isolation", "--outdir", site, cwd=sdist)
    shutil.unpack_archive(next(site.glob("*.whl")), site, "zip")
    shutil.copytree(ROOT / "examples", examples, dirs_exist_ok=True)

    place = {"cwd": examples, "env": with_compiled_code(site)}
    assert python("-c", f"import {PACKAGE}; print({PACKAGE}.__file__)", **place).startswith(str(site))
    return place


def test_the_sdist_holds_what_the_tests_need(sdist):
    def files(root):
        paths = (path for name in (PACKAGE, "tests", "docs", "examples") for path in (root / name).rglob("*"))
        return {
            path.relative_to(root) for path in paths if path.is_file() and "__pycache__" not in path.parts
        }

    assert files(sdist) == files(ROOT)
    chosen = ("tests/promises", "README.rst", "-k", "loads_whole or README")
    output = python("-m", "pytest", "-q", *chosen, cwd=sdist, env=with_compiled_code(sdist))
    assert re.search(r"\d\d passed", output)


def test_quickstart_runs_from_a_wheel_outside_the_checkout(elsewhere):
    output = python("-W", "error", "quickstart.py", **elsewhere)
    accuracies = dict(re.findall(r"(\w+) +accuracy ([\d.]+)", output))
    assert accuracies["KernelSVC"] == accuracies["SVC"] > accuracies["LinearSVC"]
    assert "converged: True" in output


def test_every_lesson_runs_from_the_wheel_and_shows_what_it_claims(elsewhere):
    scripts = sorted(path.name for path in elsewhere["cwd"].glob("*.py") if path.name != "quickstart.py")
    output = python("-c", RUN_LESSONS, *scripts, **elsewhere)
    assert all((elsewhere["cwd"] / f"{script}.png").exists() for script in scripts)
    assert all(script in (ROOT / "docs/course.rst").read_text(encoding="utf-8") for script in scripts)
    assert output.isascii()
    assert re.findall(r".*False", output) == ["  The coin with fewest heads obeys Hoeffding: False"]

    def figures(lesson, pattern):
        text = output.split(f"LESSON {lesson:02}")[1].split("LESSON")[0]
        return [float(figure) for figure in re.findall(pattern, text, flags=re.MULTILINE)]

    by_svm, by_bound = figures(1, r"(?:allows|rho\^2 =) (\d+\.\d)")
    assert figures(1, r"made (\d+)")[0] <= by_svm == by_bound
    pocket, last = figures(2, r"weights +(.+)")
    assert 0.1 < pocket < last
    curves = figures(4, r"\d\.\d{3}")
    assert len(curves) > 20
    assert curves[::2] == pytest.approx(curves[1::2], abs=0.01)
    for lesson, n_pairs in ((5, 1), (7, 2)):
        equal_pairs = figures(lesson, r"\d+\.\d{6}")
        assert len(equal_pairs) == 2 * n_pairs
        assert equal_pairs[::2] == pytest.approx(equal_pairs[1::2], abs=2e-6)
    test_errors = figures(6, r"^ +\d+ +\d+ +\S+ +(\S+)")
    assert test_errors[0] > test_errors[1] == min(test_errors) < test_errors[-1] - 0.05
    accuracies = figures(8, r"accuracy (.+)")
    assert accuracies[0] < 0.7 < 0.95 < accuracies[-1]
    with_kernel, linear = figures(9, r"accuracy (\S+)")
    assert with_kernel > linear + 0.05
    assert min(figures(10, r"accuracy (\S+)")) > 0.95
    by_l2, by_l1 = figures(10, r"(\d+) of \d+ weights")
    assert by_l1 < 0.7 * by_l2
    for words in re.findall(r"^  music: (.+)", output, flags=re.MULTILINE):
        assert set(words.split()) < {
            "chord",
            "violin",
            "tempo",
            "melody",
            "drum",
            "choir",
            "scale",
            "concert",
        }


def test_cvxopt_is_not_loaded_until_it_is_asked_for():
    program = """
import sys
from sklearn_foundations import KernelSVC
for solver in ("auto", "qp"):
    KernelSVC(solver=solver).fit([[0], [1]], [0, 1])
    print("cvxopt" in sys.modules)
"""
    assert python("-c", program).split() == ["False", "True"]


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:The best candidate")
def test_all_but_the_qp_solver_works_without_cvxopt(monkeypatch):
    monkeypatch.setitem(sys.modules, "cvxopt", None)
    for model, given, new in cases().values():
        if getattr(model, "solver", None) == "qp":
            with pytest.raises(ImportError, match=r"needs cvxopt.*default solver"):
                model.fit(*given)
        else:
            assert observe(model.fit(*given), new)["outputs"]
