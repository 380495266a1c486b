"""Fill the cache of compiled code, as a step of an image build: ``python -m sklearn_foundations.precompile``.

It fits a problem of each kind that needs machine code of its own. The test suite checks that none is missing.
"""

import sys
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from tqdm import tqdm

import sklearn_foundations as sf
from sklearn_foundations import inspection
from sklearn_foundations._native import code_cache

__all__: list[str] = []


def _problem(
    n_rows: int, width: int, is_sparse: bool = False, n_classes: int = 2, density: float = 0.1
) -> tuple[Any, Any]:
    """Return classes that overlap a little, with one row repeated. Tall problems get easier ones."""
    random = np.random.default_rng(0)
    y = np.arange(n_rows) % n_classes
    X = random.normal(size=(n_rows, width))
    X[:, :2] += (2.0 + n_rows / 5000) * y[:, None]
    X[:, 2:] *= random.random((n_rows, width - 2)) < (density if is_sparse else 1.0)
    X[-1] = X[0]
    y[-1] = y[0]
    return sparse.csr_array(X) if is_sparse else X, y


def _fit(model: Any, X: Any, y: Any) -> None:
    model.fit(X, y).predict(X[:500])


def _panels() -> None:
    _fit(sf.KernelSVC(probability=True), *_problem(600, 30, n_classes=3))
    _fit(sf.KernelSVC(), *_problem(2000, 5))


def _panels_in_float32() -> None:
    _fit(sf.KernelSVC(), *_problem(3000, 30, is_sparse=True))


def _stored_values() -> None:
    X, y = _problem(1800, 5, n_classes=3)
    K: Any = sf.kernels.RBF(gamma=0.2)(X, X)
    _fit(sf.KernelSVC(kernel="precomputed"), K, y)
    _fit(sf.KernelSVC(kernel="precomputed"), K, y > 0)
    _fit(sf.KernelSVC(kernel="precomputed"), K.astype(np.float32), y > 0)
    _fit(sf.KernelSVC(), *_problem(2000, 200))
    wide, y = _problem(300, 4000)
    _fit(sf.KernelSVC(), wide, y)
    _fit(sf.KernelSVC(), wide.astype(np.float32), y)


def _other_kernels() -> None:
    _fit(sf.KernelSVC(), *_problem(100, 5))
    for is_sparse in (False, True):
        X, y = _problem(2000, 500, is_sparse, density=0.3)
        _fit(sf.KernelSVC(), X, y)
        _fit(sf.KernelSVC(kernel="poly"), X, y)
    _fit(sf.KernelSVC(), *_problem(2600, 1100, is_sparse=True, density=0.02))
    words = [f"{number:010b}" for number in range(600)]
    _fit(sf.KernelSVC(kernel=sf.kernels.WeightedDegree()), words, np.arange(600) % 2)
    for kernel in ("sigmoid", sf.kernels.Laplacian(metric="euclidean")):
        _fit(sf.KernelSVC(kernel=kernel), *_problem(600, 5))
        _fit(sf.KernelSVC(kernel=kernel), sparse.eye_array(600, format="csr"), np.arange(600) % 2)


def _linear_svms() -> None:
    """Compiled code reads dense and sparse rows alike, and sparse ones need more of it."""
    _fit(sf.LinearSVMClassifier(C=1e4), *_problem(100, 300, is_sparse=True))
    _fit(sf.LinearSVMClassifier(C=100.0, loss="hinge"), *_problem(600, 300, is_sparse=True))
    _fit(sf.LinearSVMClassifier(), *_problem(2000, 30))
    _fit(sf.LinearSVMClassifier(C=100.0), *_problem(8000, 150))


def _l1_penalties() -> None:
    _fit(sf.LogisticClassifier(l1_ratio=1.0), *_problem(600, 300, is_sparse=True))
    _fit(sf.LogisticClassifier(l1_ratio=1.0), *_problem(100, 5))
    _fit(sf.LinearSVMClassifier(penalty="l1"), *_problem(600, 300, is_sparse=True))
    _fit(sf.LinearSVMClassifier(penalty="l1"), *_problem(100, 5))


def _linear_learners() -> None:
    X, y = _problem(100, 5)
    _fit(sf.PocketClassifier(max_updates=5), X, y)
    _fit(sf.LogisticClassifier(solver="sgd", max_iter=1), X, y)
    _fit(sf.LogisticClassifier(), *_problem(100, 5, n_classes=3))
    _fit(sf.PocketClassifier(kernel="rbf", max_updates=5), X, y)
    _fit(sf.LogisticClassifier(kernel="rbf", solver="sgd", max_iter=1), X, y)


def _explanations() -> None:
    X, y = _problem(50, 3)
    model = sf.KernelSVC().fit(X, y)
    inspection.shapley_values(model, X)
    inspection.feature_importances(model)


def _run(job: Callable[[], None]) -> None:
    with warnings.catch_warnings():
        # Only the code is wanted, so most budgets are too short to converge.
        warnings.simplefilter("ignore")
        job()


def _main() -> None:
    try:
        probe = code_cache.write("probe", b"")
    except OSError as error:
        sys.exit(str(error))
    probe.unlink(missing_ok=True)
    # Neighbours run at once, so they should have little code in common.
    jobs = [_panels, _linear_svms, _linear_learners, _stored_values, _l1_penalties, _other_kernels]
    jobs += [_panels_in_float32, _explanations]
    done = Parallel(n_jobs=-1, return_as="generator_unordered")(delayed(_run)(job) for job in jobs)
    list(tqdm(done, "Compiling", len(jobs)))
    print(f"The compiled code is in {probe.parent}")


if __name__ == "__main__":
    _main()
