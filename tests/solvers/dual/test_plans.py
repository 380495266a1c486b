"""Every plan, forced on every task, finds the optimum of cvxopt."""

from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

import sklearn_foundations as sf
from sklearn_foundations._core.monitor import Monitor
from sklearn_foundations._plan.entries import Entries
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._plan.plan import Phase, Storage
from sklearn_foundations.kernels import RBF, Linear, Pointwise
from sklearn_foundations.svm._fit import fit_model
from tests.oracles import blobs, dot, gaussian
from tests.solvers.problems import by_cvxopt, forcing, gram, nu_svc, one_class, svc, svr

X, Y = blobs(0, n=90, d=3, shift=1.0)
X = X + 1.0
THREE_CLASSES = np.where(np.arange(90) % 3 == 0, 2, Y > 0)
TARGETS = np.sin(X[:, 0]) + 0.3 * Y
#: The estimator, its y, and its dual by the textbook.
TASKS = {
    "C-SVC": (sf.KernelSVC(C=3), Y, lambda K, y: svc(K, y, 3.0)),
    "C-SVC of three classes": (sf.KernelSVC(C=3), THREE_CLASSES, lambda K, y: svc(K, y, 3.0)),
    "nu-SVC": (sf.KernelNuSVC(nu=0.8), Y, lambda K, y: nu_svc(K, y, 0.8)),
    "epsilon-SVR": (sf.KernelSVR(C=3, epsilon=0.2), TARGETS, lambda K, y: svr(K, y, 3.0, epsilon=0.2)),
    "nu-SVR": (sf.KernelNuSVR(C=3, nu=0.4), TARGETS, lambda K, y: svr(K, y, 3.0, nu=0.4)),
    "one class": (sf.KernelOneClassSVM(nu=0.3), Y, lambda K, y: one_class(K, len(y), 0.3)),
}
#: The kernel, and what it is given.
KERNELS = {
    "rbf": (RBF(gamma=0.5), X),
    "sparse": (RBF(gamma=0.5), sparse.csr_array(np.hstack([X, np.zeros((90, 20))]))),
    "linear": (Linear(), X),
    "sum": (0.5 * RBF(gamma=0.5) + 0.5 * RBF(gamma=0.5), X),
    "function": (gaussian, X),
    "pointwise": (Pointwise(lambda x, z: np.exp(-0.5 * (x - z) @ (x - z))), X),
    "precomputed": ("precomputed", gaussian(X, X)),
}


def only(method, entries=None, storage=Storage.NONE, **fields):
    """Sets and chunks are so small that these few rows need many."""
    small = {"set_size": 8, "chunk_size": 40, "most_copied": 0, "cache_entries": 0, "batch_size": 3}
    return forcing(
        entries,
        storage,
        phases=(Phase(method, n_steps=10**6 if "SMO" in method else 2**62),),
        **small | fields,
    )


M, E = Method, Entries
#: The kernel, the planner, and the methods that must show in the record.
PLANS = {
    "plain SMO": ("rbf", only(M.PLAIN_SMO, storage=Storage.SMALL), [M.PLAIN_SMO]),
    "SMO on panels": ("rbf", only(M.SMO, E.PANELS), [M.SMO, E.PANELS]),
    "SMO on sparse panels": ("sparse", only(M.SMO, E.PANELS), [M.SMO, E.PANELS]),
    "SMO on stored products": ("rbf", only(M.SMO, E.PRODUCTS, Storage.WHOLE), [M.SMO]),
    "SMO on a problem's copy": ("function", only(M.SMO, most_copied=999), [M.SMO, M.COPY]),
    "SMO on a matrix without rows": ("rbf", only(M.SMO, E.COORDINATES_IN_NUMPY), [M.SMO]),
    "sets in the compiled loop": ("rbf", only(M.WORKING_SETS, E.PANELS), [M.ROWS_ON_DEMAND]),
    "sets with shared products": (
        "rbf",
        only(M.WORKING_SETS, E.PANELS, most_compiled_entries=0.0),
        [M.ROWS_ON_DEMAND],
    ),
    "sets without shrinking": (
        "sparse",
        only(M.WORKING_SETS, E.PANELS, shrinking_share=0.0),
        [M.ROWS_ON_DEMAND],
    ),
    "sets on precomputed values": ("precomputed", only(M.WORKING_SETS), [M.ROWS_ON_DEMAND, E.PRECOMPUTED]),
    "sets on products": ("rbf", only(M.WORKING_SETS, E.PRODUCTS), [M.WHOLE_BLOCK, E.PRODUCTS]),
    "sets on an inverted index": ("sparse", only(M.WORKING_SETS, E.PRODUCTS), [M.WHOLE_BLOCK, E.PRODUCTS]),
    "sets on differences": ("rbf", only(M.WORKING_SETS, E.COORDINATES), [M.WHOLE_BLOCK, E.COORDINATES]),
    "sets on a combination": ("sum", only(M.WORKING_SETS), [M.WHOLE_BLOCK, E.COMBINED]),
    "sets on memoised calls": ("pointwise", only(M.WORKING_SETS), [M.WHOLE_BLOCK, E.MEMOISED]),
    "sets with a small cache": (
        "function",
        only(M.WORKING_SETS, cache_entries=1500),
        [M.COLUMN_CACHE, E.CALLS],
    ),
    "sets in float32": ("rbf", only(M.FLOAT32_WORKING_SETS, E.PANELS), [M.FLOAT32_WORKING_SETS]),
    "stored chunks": ("rbf", only(M.STORED_CHUNKS, E.PRODUCTS), [M.STORED_CHUNKS]),
    "transformed chunks": ("rbf", only(M.TRANSFORMED_CHUNKS, E.GAUSS_TRANSFORM), [M.TRANSFORMED_CHUNKS]),
    "cvxopt": ("rbf", only(M.QP), [M.QP]),
    "linear SMO": ("linear", only(M.SMO, E.PANELS), [M.SMO]),
    "interior points": ("linear", only(M.INTERIOR_POINT), [M.INTERIOR_POINT]),
    "the linear SVM's plan": ("linear", only(M.ON_FEATURES), [M.ON_FEATURES]),
}


@cache
def optimum(task, is_linear):
    """Return the dual objective, summed over the pairs of classes."""
    _, y, state = TASKS[task]
    K, pairs = (dot if is_linear else gaussian)(X, X), [(np.arange(90), y)]
    if y is THREE_CLASSES:
        members = [(np.flatnonzero(np.isin(y, pair)), pair[0]) for pair in combinations(range(3), 2)]
        pairs = [(rows, np.where(y[rows] == first, 1.0, -1.0)) for rows, first in members]
    problems = [(rows, state(gram(Linear(), X[rows]), signs)) for rows, signs in pairs]
    return sum(by_cvxopt(one, K[np.ix_(rows[one.rows], rows[one.rows])])[1] for rows, one in problems)


@pytest.mark.parametrize(
    ("plan", "task"),
    # The linear SVM's methods keep only the sum Σβ = 0.
    [(plan, task) for plan in PLANS for task in TASKS if "SVM's" not in plan or task[0] in "Ce"],
)
def test_every_plan_finds_the_optimum_of_every_task(plan, task):
    (name, planner, ran), (template, y, _) = PLANS[plan], TASKS[task]
    kernel, table = KERNELS[name]
    model = type(template)(**template.get_params() | {"kernel": kernel, "tol": 1e-6, "max_iter": 10**5})
    forced = replace(model._task(), planner=planner)
    fit_model(model, forced, table, forced.training_rows(table, y), Monitor())
    certificate = model.certificate_
    assert set(ran) <= set(certificate._methods)
    assert certificate.converged
    assert_allclose([certificate.dual, certificate.primal], optimum(task, name == "linear"), rtol=2e-5)
