"""SMO on a block that is whole, read row by row, or in float32, against SVC and plain NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

from sklearn_foundations import KernelSVC
from sklearn_foundations._core.memory import Scratch
from sklearn_foundations._core.threads import ALONE
from sklearn_foundations._gram.matrix import Traits
from sklearn_foundations._gram.stored import StoredGram, StoredMatrix
from sklearn_foundations._solvers.dual import strategy
from sklearn_foundations._solvers.dual.block import Block
from sklearn_foundations._solvers.dual.kkt import KKTState, violation
from sklearn_foundations._solvers.dual.problem import Point, Settings
from sklearn_foundations._solvers.dual.selection import select_working_set
from sklearn_foundations._solvers.dual.smo import MAX_ROWS
from sklearn_foundations.kernels import RBF
from tests.oracles import blobs, dual_objective, kkt_violation, multipliers, peak_bytes
from tests.solvers.problems import nu_svc, origin, svc

X, LABELS = blobs(0, n=250, d=4, shift=2.0)
X_SPARSE = sparse.csr_array(np.hstack([X, np.zeros((250, 20))]))
ROWS = np.random.default_rng(0).permutation(250)[:101]
WHOLE_K = rbf_kernel(X, gamma=0.25)
K, y = WHOLE_K[np.ix_(ROWS, ROWS)], LABELS[ROWS]
EXPECTED = multipliers(SVC(kernel="precomputed", C=3.0, tol=1e-9).fit(K, y), 101)
BY_ROWS = {
    "stored": StoredGram(WHOLE_K, ALONE),
    "dense": RBF(gamma=0.25)._matrix(X, X, ALONE),
    "sparse": RBF(gamma=0.25)._matrix(X_SPARSE, X_SPARSE, ALONE),
}


@pytest.mark.parametrize("name", [*BY_ROWS, "whole"])
def test_smo_finds_the_multipliers_and_keeps_the_residual(name):
    memory, point = Scratch(), origin(y, 3.0)
    room = memory.array(101, 128, np.float64)
    room[:] = np.nan
    block = Block(BY_ROWS.get(name, StoredMatrix(WHOLE_K, ALONE)), ROWS, np.ones(101), memory)
    assert not block.smo(point, 1e-9, 5)
    if name in BY_ROWS:
        assert np.count_nonzero(~np.isnan(room)) <= 10 * 128
    assert block.smo(point, 1e-9, 100_000)
    assert_allclose(point.beta, EXPECTED, atol=1e-5)
    assert_allclose(point.residual, y - K @ point.beta, atol=1e-12)
    assert_allclose(block.times(point.beta), K @ point.beta, atol=1e-12)
    assert_allclose(block.whole(), K, atol=1e-14)
    assert_allclose(block.times(point.beta), K @ point.beta, atol=1e-12)


@pytest.mark.parametrize("offset", [0.0, 1e6])
@pytest.mark.parametrize("name", BY_ROWS)
def test_float32_smo_comes_near_and_stays_feasible(name, offset):
    point = origin(y, 3.0)
    point.residual[:] += offset
    block = Block(BY_ROWS[name], ROWS, np.ones(101), Scratch(), in_float32=True)
    assert block.smo(point, 1e-2, 100_000)
    assert block.smo(point, 1e-4, 100_000)
    assert kkt_violation(K, y, point.beta, np.full(101, 3.0)) < 1.2e-4
    assert_allclose(point.residual - offset, y - K @ point.beta, atol=1e-5)
    assert abs(point.beta.sum()) < 1e-12


@pytest.mark.parametrize(
    ("unit", "shift", "tol"),
    [(1.0, 0.0, 1e-10), (1e-60, 0.0, 1e-3), (1e60, 0.0, 1e-3), (1.0, 1e8, 1e-3)],
    ids=["fine tol", "underflow", "overflow", "no digit left"],
)
def test_a_fit_is_exact_where_float32_cannot_serve(unit, shift, tol):
    # A constant added to a kernel changes only the intercept.
    samples, labels = blobs(1, n=1600, d=4, shift=1.5)
    gram = rbf_kernel(samples, gamma=0.25)
    model = KernelSVC(kernel="precomputed", C=1.0 / unit, tol=tol).fit(unit * (gram + shift), labels)
    beta = unit * multipliers(model, 1600)
    expected = multipliers(SVC(kernel="precomputed", tol=1e-6).fit(gram, labels), 1600)
    assert model.certificate_.converged
    assert kkt_violation(gram, labels, beta, np.full(1600, unit * model.C)) <= 1.01 * tol
    assert dual_objective(gram, beta) == pytest.approx(dual_objective(gram, expected), rel=1e-6)


def test_wide_sparse_rows_are_never_laid_out_whole():
    table = sparse.random(1500, 10_000, density=0.005, format="csr", random_state=np.random.default_rng(0))
    labels = np.arange(1500) % 2
    KernelSVC().fit(table[:600], labels[:600])
    peak = peak_bytes(lambda: KernelSVC().fit(table, labels))
    assert peak < 0.5 * 1500 * 10_000 * 8


def test_a_block_that_smo_cannot_number_is_refused_and_never_asked_for():
    n = MAX_ROWS + 1
    block = Block(BY_ROWS["stored"], np.zeros(n, int), np.ones(n), Scratch())
    with pytest.raises(ValueError, match="more rows than"):
        block.smo(origin(np.resize([1, -1], n), 1.0), 1e-3, 1)
    plan = strategy.plan(10**6, 1, Traits("any"), Settings(1e-3), is_warm=False, is_capped=False)
    largest_set = max(strategy.working_set_size(plan, 10**6, n_active) for n_active in range(10**4))
    assert max(strategy.MOST_SMO_VARIABLES, largest_set) <= MAX_ROWS


@pytest.mark.parametrize("n_groups", [1, 2])
@pytest.mark.parametrize("seed", range(5))
def test_a_working_set_has_distinct_variables_and_the_worst_pair(seed, n_groups):
    rng = np.random.default_rng(seed)
    beta, groups = rng.choice([0.0, 0.5, 1.0], 5000, p=[0.8, 0.02, 0.18]), rng.integers(n_groups, size=5000)
    point = Point(
        beta, rng.normal(size=5000) + 9 * groups, np.zeros(5000), np.ones(5000), groups.astype(np.int8)
    )
    working = select_working_set(point, KKTState.of(point), rng.permutation(5000)[:512], 512)
    assert 512 - n_groups < len(set(working)) == len(working) <= 512
    assert violation(point.take(working)) == violation(point)


def test_among_many_free_variables_a_set_takes_all_that_violate_much():
    residual = np.random.default_rng(0).uniform(-0.1, 0.1, 5000)
    residual[:400] = np.resize([1.0, -1.0], 400)
    point = Point(np.full(5000, 0.5), residual, np.zeros(5000), np.ones(5000), np.zeros(5000, np.int8))
    assert set(range(400)) < set(select_working_set(point, KKTState.of(point), np.arange(0), 512))


@pytest.mark.parametrize(
    "form", [lambda K, y: svc(K, y, 300.0), lambda K, y: nu_svc(K, y, 0.05)], ids=["C", "nu"]
)
def test_momentum_keeps_the_sums_and_residuals_never_loses_and_saves_steps(form):
    rows, labels = blobs(1, n=500, d=4, shift=1.5)
    values = rbf_kernel(rows, gamma=0.25)
    problem = form(StoredGram(values, ALONE), labels)
    start = problem.point(problem.start, problem.residual(problem.start))
    tol = 1e-10 * problem.upper.max()

    def steps_needed(n_at_once):
        point, block = (
            start.take(np.arange(500)),
            Block(problem.matrix, problem.rows, np.ones(500), Scratch()),
        )
        for n_calls in range(1, 10**4):  # noqa: B007
            before = point.take(np.arange(500))
            if block.smo(point, tol, n_at_once):
                break
            assert point.gain_over(before) > -1e-9
        assert ((point.lower <= point.beta) & (point.beta <= point.upper)).all()
        assert_allclose(*(np.bincount(problem.groups, one.beta) for one in (point, start)), atol=1e-9)
        assert_allclose(point.residual, problem.linear_term - values @ point.beta, atol=1e-8)
        return n_calls * n_at_once

    # A call of one step for each variable ends before momentum begins.
    assert steps_needed(5000) < 0.7 * steps_needed(500)
