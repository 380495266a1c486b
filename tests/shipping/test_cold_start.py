"""What a new process compiles, with an empty cache."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_equal
from scipy import sparse
from sklearn.datasets import load_iris

import sklearn_foundations as sf
from sklearn_foundations import kernels as k
from tests.oracles import clusters

#: Makes the pickled calls, and returns their results and the functions that it compiled.
PROGRAM = """
import pickle, sys
from numba.core import event
with event.install_recorder("numba:compile") as recorder:
    results = [method(*arguments) for method, *arguments in pickle.load(sys.stdin.buffer)]
functions = [one.data["dispatcher"].py_func for _, one in recorder.buffer if one.is_start]
names = [one.__name__ for one in functions if one.__module__.startswith("sklearn_foundations")]
pickle.dump((results, names), sys.stdout.buffer)
"""
METHODS = ("predict", "decision_function", "predict_proba", "score_samples", "transform")


def in_new_process(calls, cache):
    options = {"env": os.environ | {"NUMBA_CACHE_DIR": str(cache)}, "input": pickle.dumps(calls)}
    return pickle.loads(subprocess.check_output([sys.executable, "-c", PROGRAM], **options))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_no_model_compiles_to_predict_a_few_hundred_rows(tmp_path):
    X, y = clusters(0, n=400, n_classes=8)
    hashed = sparse.random_array((400, 2**15), density=2e-4, format="csr", random_state=0)
    tables = (
        np.abs(X),
        np.abs(np.tile(X, 40)),
        sparse.csr_array(np.hstack([np.abs(X), np.zeros((400, 30))])),
        hashed,
    )
    kernels = [
        "linear",
        "poly",
        "rbf",
        k.RBF(gamma=1e6),
        "sigmoid",
        "laplacian",
        k.Laplacian(metric="euclidean"),
    ]
    kernels += [k.Chi2(), k.Intersection(), k.Tanimoto(), k.Normalized("poly") + k.OnColumns("rbf", [0, 1])]
    models = [sf.KernelSVC(kernel=kernel, mercer="ignore") for kernel in kernels]
    models += [sf.KernelSVC(probability=True), sf.KernelSVR(), sf.KernelOneClassSVM(), sf.KernelFeatures()]
    models += [sf.LinearSVMClassifier(), sf.LogisticClassifier(kernel="rbf"), sf.PLAClassifier(max_updates=9)]
    cases = [
        (pickle.loads(pickle.dumps(model.fit(table[:250], y[:250]))), table)
        for table in tables
        for model in models
    ]
    words = [f"{number:b}" for number in range(400)]
    cases.append((sf.KernelSVC(kernel=k.Spectrum()).fit(words, y), words))
    aligned = [word.zfill(9) for word in words]
    cases.append((sf.KernelSVC(kernel=k.WeightedDegree()).fit(aligned, y), aligned))
    calls = [
        (getattr(model, name), table[:n_rows])
        for model, table in cases
        for name, n_rows in zip(
            [name for name in METHODS if hasattr(model, name)], (400, 1, 100), strict=False
        )
    ]
    results, compiled = in_new_process(calls, tmp_path)
    assert compiled == []
    assert_equal(results, [method(rows) for method, rows in calls])


def test_small_fits_compile_one_function_and_do_not_depend_on_the_cache(tmp_path):
    X, y = load_iris(return_X_y=True)
    kinds = sf.KernelSVC, sf.KernelNuSVC, sf.KernelSVR, sf.KernelNuSVR, sf.KernelOneClassSVM
    calls = [(kind(kernel=kernel).fit, X, y) for kind in kinds for kernel in ("rbf", "laplacian")]
    calls += [
        (sf.KernelSVC(kernel=kernel).fit, X, labels) for kernel in ("linear", "poly") for labels in (y, y > 1)
    ]
    (cold, compiled), (warm, compiled_again) = (
        in_new_process(calls, tmp_path),
        in_new_process(calls, tmp_path),
    )
    assert (compiled, compiled_again) == (["plain_smo"], [])
    assert_equal(*([(model.dual_coef_, model.intercept_) for model in models] for models in (cold, warm)))


def test_precompile_says_so_if_it_cannot_store_its_work(tmp_path):
    (tmp_path / "file").touch()
    command = [sys.executable, "-m", "sklearn_foundations.precompile"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "file")}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 1
    assert "NUMBA_CACHE_DIR" in result.stderr


def test_importing_the_package_loads_no_other_learner_of_scikit_learn():
    code = "import sys, sklearn_foundations; print([name in sys.modules for name in sys.argv[1:]])"
    command = [sys.executable, "-c", code, "sklearn.base", "sklearn.svm", "sklearn.compose"]
    assert subprocess.check_output(command, text=True).strip() == "[True, False, False]"
