"""Problems of 500 to 20,000 rows, drawn on both sides of each threshold of the plan, and their check."""

import warnings

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import pairwise_kernels

from sklearn_foundations import KernelSVC
from sklearn_foundations._plan import dual, entries
from tests.oracles import each_pair, violation_of_scores

#: Rows in a pair: where a copy ends, for slow and for wide entries; where SMO on all ends; where float32
#: begins; and where the whole matrix, and then half of it, outgrows the default cache.
ROW_THRESHOLDS = (480, 1250, 1700, dual.MOST_SMO_VARIABLES, dual.LEAST_FLOAT32_VARIABLES, 5120, 7240)
DENSE_THRESHOLDS = (dual.READING_COST, dual.STORING_COST, dual.MOST_INTERIOR_POINT_FEATURES)
SPARSE_THRESHOLDS = (entries.MAX_ROW_SOURCE_FEATURES, entries.WIDE)
#: Rows squared, times the cost of an entry. This keeps the check to seconds.
MOST_WORK = 1.5e10


def random_problem(seed):
    rng = np.random.default_rng(seed)

    def one_of(*choices):
        return choices[rng.integers(len(choices))]

    def near(thresholds):
        return int(one_of(*thresholds) * one_of(0.9, 1.0, 1.001, 1.1) + 0.999)

    n_classes, is_sparse = one_of(2, 2, 2, 3, 8), rng.random() < 0.25
    n_in_pair = one_of(near(ROW_THRESHOLDS), near(ROW_THRESHOLDS), int(120 * (20_000 / 120) ** rng.random()))
    n = int(np.clip(n_in_pair * n_classes // 2, 500, 20_000))
    d = (
        near(SPARSE_THRESHOLDS)
        if is_sparse
        else one_of(2, 10, near(DENSE_THRESHOLDS), near(DENSE_THRESHOLDS))
    )
    y = np.arange(n) % n_classes
    if is_sparse:
        X = sparse.random_array((n, d), density=20 / d, format="csr", random_state=rng)
        X = (X + sparse.csr_array((rng.random(n) * one_of(1, 3), (np.arange(n), y)), (n, d))).tocsr()
    else:
        d = min(d, max(int(MOST_WORK / n**2), 2))
        X = rng.normal(size=(n_classes, d))[y] * one_of(1, 3, 8) / np.sqrt(2 * d) + rng.normal(size=(n, d))
        X = one_of(X, X, X + 100, X * 10.0 ** rng.integers(-1, 2, d))
    settings = {
        "kernel": one_of("rbf", "rbf", "linear", "linear", "poly", "laplacian" if n * d < 1e6 else "rbf"),
        "C": one_of(0.01, 1.0, 1.0, 30.0, 1e3 if n < 3000 else 3.0),
        "gamma": 1.0 / (X**2).sum(axis=1).mean() if is_sparse else 1.0 / (d * X.var()),
        "tol": one_of(1e-3, 1e-3, 1e-5),
        "cache_size": one_of(200, 200, 10),
        "shrinking": one_of(True, True, False),
        "warm_start": one_of(True, False, False, False),
    }
    return X, y, one_of(np.ones(n), rng.integers(1, 4, n)), settings


def scores(X, beta, kernel, gamma, **others):
    """Return Kβ by scikit-learn's kernels, on centred rows where that changes nothing but rounding."""
    if kernel != "poly" and not sparse.issparse(X):
        X = X - X.mean(axis=0)
    if kernel == "laplacian" and sparse.issparse(X):
        X = X.toarray()
    support, named = (
        np.flatnonzero(beta),
        {"metric": kernel, "gamma": gamma, "coef0": 0, "filter_params": True},
    )
    parts = np.array_split(support, -(-len(support) // 500))
    return sum(pairwise_kernels(X, X[part], **named) @ beta[part] for part in parts)


def verdict(seed):
    """Return how the fit ended, and the methods that it took."""
    X, y, weights, settings = random_problem(seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("error")
        warnings.simplefilter("always", ConvergenceWarning)
        model = KernelSVC(**settings)
        if model.warm_start:
            model.set_params(C=settings["C"] / 3).fit(X, y, weights).set_params(C=settings["C"])
        methods = model.fit(X, y, weights).certificate_._methods
    if not model.certificate_.converged:
        return "warned" if caught else "silent", methods
    for rows, signs, beta in each_pair(model, y):
        alpha, bounds = beta * signs, settings["C"] * weights[rows]
        if alpha.min() < 0 or (alpha > bounds * (1 + 1e-12)).any() or abs(beta.sum()) > 1e-9 * alpha.sum():
            return "infeasible", methods
        # The certificate may be off by its own rounding error, which it keeps within tol.
        if violation_of_scores(scores(X[rows], beta, **settings), signs, beta, bounds) > 2 * settings["tol"]:
            return "false claim", methods
    return "optimal", methods
