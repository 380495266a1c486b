"""SMO on a block that is whole, read row by row, or in float32, against SVC and plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import sklearn_foundations as sf
from sklearn_foundations import KernelSVC
from sklearn_foundations._native.selection import LARGEST_SET, Rules, choose_set
from sklearn_foundations._native.small_problems import smo_on_each
from sklearn_foundations._native.smo import MAX_ROWS
from sklearn_foundations._native.variables import Stages, Variables
from sklearn_foundations._plan.dual import MOST_SMO_VARIABLES
from sklearn_foundations._plan.entries import Entries
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._plan.plan import Phase, Storage
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.dual import working_sets
from sklearn_foundations._solvers.dual.kkt import violation
from sklearn_foundations._solvers.dual.problem import Point
from sklearn_foundations._solvers.dual.solve import solve
from sklearn_foundations._solvers.dual.working_sets import WorkingSets, _working_set
from sklearn_foundations.kernels import RBF
from tests.oracles import blobs, dual_objective, kkt_violation, multipliers, peak_bytes
from tests.solvers.problems import forcing, gram, nu_svc, origin, svc

X, LABELS = blobs(0, n=250, d=4, shift=2.0)
X_SPARSE = sparse.csr_array(np.hstack([X, np.zeros((250, 20))]))
K = rbf_kernel(X, gamma=0.25)
EXPECTED = multipliers(SVC(kernel="precomputed", C=3.0, tol=1e-9).fit(K, LABELS), 250)
FLOAT32 = (Phase(Method.FLOAT32_WORKING_SETS),)
BY_ROWS = {
    "stored": gram(RBF(gamma=0.25), X, forcing(storage=Storage.WHOLE)),
    "dense": gram(RBF(gamma=0.25), X, forcing(phases=FLOAT32)),
    "sparse": gram(RBF(gamma=0.25), X_SPARSE, forcing(phases=FLOAT32)),
}
WHOLE = gram(RBF(gamma=0.25), X, forcing(Entries.PRODUCTS, Storage.NONE))


def run_smo(problem, point, tol, n_steps, memory):
    variables = Variables(problem.rows, problem.diagonal, *vars(point).values())
    stages = Stages(np.array([2 * tol]), np.array([tol]), np.array([1]), n_steps)
    smo_on_each(
        problem.matrix.row_source(problem.rows), variables, problem.linear_term, problem.ends, stages, memory
    )


@pytest.mark.parametrize("name", BY_ROWS)
def test_smo_computes_only_the_rows_of_variables_that_move(name):
    memory, point = np.full((250, 256), np.nan), origin(LABELS, 3.0)
    run_smo(svc(BY_ROWS[name], LABELS, 3.0), point, 1e-9, 5, memory)
    assert 0 < np.count_nonzero(~np.isnan(memory[:, 0])) <= 10
    assert_allclose(point.residual, LABELS - K @ point.beta, atol=1e-12)


@pytest.mark.parametrize("name", [*BY_ROWS, "whole"])
def test_smo_finds_the_multipliers_and_keeps_the_residual(name):
    matrix, point = BY_ROWS.get(name, WHOLE), origin(LABELS, 3.0)
    WorkingSets(matrix.plan, Budget(99)).solve(svc(matrix, LABELS, 3.0), point, 1e-9)
    assert_allclose(point.beta, EXPECTED, atol=1e-4)
    assert_allclose(point.residual, LABELS - K @ point.beta, atol=1e-12)


@pytest.mark.parametrize("offset", [0.0, 1e6])
@pytest.mark.parametrize("name", BY_ROWS)
def test_float32_smo_comes_near_and_stays_feasible(name, offset):
    matrix, point = BY_ROWS[name], origin(LABELS, 3.0)
    point.residual[:] += offset
    problem = replace(svc(matrix, LABELS, 3.0), matrix=(matrix.in_float32 or matrix).matrix)
    WorkingSets(matrix.plan, Budget(99), in_float32=True).solve(problem, point, 1e-4)
    assert kkt_violation(K, LABELS, point.beta, np.full(250, 3.0)) < 1.2e-4
    assert_allclose(point.residual - offset, LABELS - K @ point.beta, atol=1e-5)
    assert abs(point.beta.sum()) < 1e-12


def test_the_compiled_loop_takes_many_sets_before_it_returns(monkeypatch):
    calls, iterate = [], working_sets.iterate
    monkeypatch.setattr(working_sets, "iterate", lambda *given: calls.append(1) or iterate(*given))
    matrix, budget = gram(RBF(gamma=0.25), X, forcing(set_size=48, shrinking_share=0.0)), Budget(999)
    point = origin(LABELS, 3.0)
    WorkingSets(matrix.plan, budget).solve(svc(matrix, LABELS, 3.0), point, 1e-6)
    assert violation(point) <= 1e-6
    assert budget.used > 2 * len(calls)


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
    y = np.resize([1, -1], MAX_ROWS + 1)
    problem = svc(BY_ROWS["stored"], LABELS, 1.0).part(np.zeros(len(y), int))
    with pytest.raises(ValueError, match="more rows than"):
        run_smo(problem, origin(y, 1.0), 1e-3, 1, np.empty((len(y), 0)))
    assert max(MOST_SMO_VARIABLES, LARGEST_SET) <= MAX_ROWS


def chosen_set(point, last_set):
    working = _working_set(5000, last_set)
    variables = Variables(np.arange(5000), np.ones(5000), *vars(point).values())
    size, _, _ = choose_set(variables, working, Rules(1e-3, 1e-16, 99, 512, 0.0, 0.0))
    return working.members[:size]


@pytest.mark.parametrize("n_groups", [1, 2])
@pytest.mark.parametrize("seed", range(5))
def test_a_working_set_has_distinct_variables_and_the_worst_pair(seed, n_groups):
    rng = np.random.default_rng(seed)
    beta, groups = rng.choice([0.0, 0.5, 1.0], 5000, p=[0.8, 0.02, 0.18]), rng.integers(n_groups, size=5000)
    point = Point(
        beta, rng.normal(size=5000) + 9 * groups, np.zeros(5000), np.ones(5000), groups.astype(np.int8)
    )
    working = chosen_set(point, rng.permutation(5000)[:512])
    assert 512 - n_groups < len(set(working)) == len(working) <= 512
    assert violation(point.take(working)) == violation(point)


def test_among_many_free_variables_a_set_takes_all_that_violate_much():
    residual = np.random.default_rng(0).uniform(-0.1, 0.1, 5000)
    residual[:400] = np.resize([1.0, -1.0], 400)
    point = Point(np.full(5000, 0.5), residual, np.zeros(5000), np.ones(5000), np.zeros(5000, np.int8))
    assert set(range(400)) < set(chosen_set(point, np.arange(0)))


@pytest.mark.parametrize(
    "form", [lambda K, y: svc(K, y, 300.0), lambda K, y: nu_svc(K, y, 0.05)], ids=["C", "nu"]
)
def test_momentum_keeps_the_sums_and_residuals_and_saves_steps(form):
    rows, labels = blobs(1, n=500, d=4, shift=1.5)
    values, matrix = rbf_kernel(rows, gamma=0.25), gram(RBF(gamma=0.25), rows)
    problem = form(matrix, labels)

    def steps_needed(method):
        """Return the least limit on the steps of a stage under which a method converges."""
        for n_steps in np.geomspace(500, 10**5, 25).astype(int).tolist():
            plan = replace(matrix.plan, phases=(Phase(method, n_steps=n_steps),))
            found = solve(problem, plan, 1e-10 * problem.upper.max())
            assert ((problem.lower <= found.beta) & (found.beta <= problem.upper)).all()
            assert_allclose(
                *(np.bincount(problem.groups, one) for one in (found.beta, problem.start)), atol=1e-9
            )
            assert_allclose(found.residual, problem.linear_term - values @ found.beta, atol=1e-8)
            if found.figures.violation <= 1e-10 * problem.upper.max():
                return n_steps
        return np.inf

    # Only working sets have momentum.
    assert steps_needed(Method.WORKING_SETS) < 0.7 * steps_needed(Method.SMO)


@pytest.mark.parametrize("kind", ["SVC", "NuSVC"])
def test_parallel_tangents_run_where_a_set_cannot_hold_the_free_variables(kind):
    rng = np.random.default_rng(0)
    rows, labels = rng.normal(size=(4200, 14)), rng.integers(2, size=4200)
    model = getattr(sf, f"Kernel{kind}")(gamma=0.2, **({"C": 30} if kind == "SVC" else {})).fit(rows, labels)
    assert Method.PARALLEL_TANGENTS in model.certificate_._methods
    margins = (2 * labels - 1) * (
        rbf_kernel(rows, model.support_vectors_, 0.2) @ model.dual_coef_[0] + model.intercept_
    )
    sizes = np.abs(model.dual_coef_[0])
    assert np.abs(margins[model.support_[sizes < sizes.max()]] - 1).max() <= 1e-3
    assert np.delete(margins, model.support_).min() >= 1 - 1e-3
    assert abs(model.dual_coef_.sum()) < 1e-9
