"""One solver serves every SVM's dual, by each of its methods."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR, NuSVR, OneClassSVM

from sklearn_foundations._core.threads import ALONE
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._solvers.budget import Outcome
from sklearn_foundations._solvers.dual import strategy
from sklearn_foundations._solvers.dual.kkt import KKTState
from sklearn_foundations._solvers.dual.problem import Point, Settings
from sklearn_foundations._solvers.dual.solve import solve
from sklearn_foundations.kernels import RBF, FunctionKernel, Linear
from tests.oracles import blobs, dot, gaussian
from tests.solvers.problems import by_cvxopt, nu_svc, one_class, svc, svr

FORMS = {
    "C-SVC": lambda matrix, y, t: svc(matrix, y, 3.0),
    "epsilon-SVR": lambda matrix, y, t: svr(matrix, t, 3.0, epsilon=0.2),
    "epsilon-SVR of prices": lambda matrix, y, t: svr(matrix, 5e5 + 1e5 * t, 3e5, epsilon=2e4),
    "epsilon-SVR of tiny targets": lambda matrix, y, t: svr(matrix, 1e-12 * t, 3e-12, epsilon=2e-13),
    "nu-SVR": lambda matrix, y, t: svr(matrix, t, 3.0, nu=0.4),
    "nu-SVR of prices": lambda matrix, y, t: svr(matrix, 5e5 + 1e5 * t, 3e5, nu=0.4),
    "one-class": lambda matrix, y, t: one_class(matrix, len(y), 0.3),
    "nu-SVC": lambda matrix, y, t: nu_svc(matrix, y, 0.7),
}


def stated(form, kernel, n, d=3):
    """Return a problem, its K by plain NumPy, and a tol in the units of its linear term."""
    X, y = blobs(0, n=n, d=d, shift=1.5 / d**0.5)
    X += 1.0
    problem = FORMS[form](kernel._matrix(X, X, ALONE), y, np.sin(X[:, 0]) + 0.3 * y)
    K = dot(X, X) if isinstance(kernel, Linear) else rbf_kernel(X, gamma=getattr(kernel, "gamma", 0.5))
    return problem, K[np.ix_(problem.rows, problem.rows)], 1e-8 * (np.ptp(problem.linear_term) or 1.0)


def assert_optimal(problem, K, solution, tol):
    """Check feasibility, the KKT conditions and the certificate by their definitions."""
    beta, residual = solution.beta, problem.linear_term - K @ solution.beta
    assert solution.outcome is Outcome.CONVERGED
    assert ((problem.lower <= beta) & (beta <= problem.upper)).all()
    for group, intercept in enumerate(solution.intercepts):
        members = problem.groups == group
        assert abs((beta - problem.start)[members].sum()) <= 1e-11 * np.abs(beta).sum()
        assert residual[members & (beta < problem.upper)].max(initial=-np.inf) <= intercept + tol
        assert residual[members & (beta > problem.lower)].min(initial=np.inf) >= intercept - tol
    dual = problem.linear_term @ beta - 0.5 * beta @ K @ beta
    assert solution.dual == pytest.approx(dual, rel=1e-9, abs=0)
    assert -1e-9 * abs(dual) <= solution.primal - dual <= tol * (problem.upper - problem.lower).sum()


@pytest.mark.parametrize(
    ("kernel", "method"),
    [
        (RBF(gamma=0.5), Method.SMO),
        (RBF(gamma=0.5), Method.QP),
        (FunctionKernel(gaussian), Method.DECOMPOSITION),
        (Linear(), Method.SMO),
        (Linear(), Method.INTERIOR_POINT),
    ],
    ids=lambda value: type(value).__name__ if callable(value) else str(value),
)
@pytest.mark.parametrize("form", FORMS)
def test_each_method_alone_finds_the_optimum_of_cvxopt(form, kernel, method, monkeypatch):
    plan = strategy.plan
    monkeypatch.setattr(strategy, "is_worth_copying", lambda *given: False)
    monkeypatch.setattr(
        strategy,
        "plan",
        lambda *given, **named: replace(
            plan(*given, **named),
            phases=(strategy.Phase(method, smo_cost=1e11 if method is Method.SMO else np.inf),),
        ),
    )
    problem, K, tol = stated(form, kernel, n=60)
    solution, (beta, objective) = solve(problem, Settings(tol)), by_cvxopt(problem, K)
    assert solution.methods[0] is method
    assert_optimal(problem, K, solution, tol)
    assert solution.primal == pytest.approx(objective, rel=1e-6, abs=0)
    assert_allclose(K @ solution.beta, K @ beta, atol=1e4 * tol)


@pytest.mark.parametrize(
    ("kernel", "n", "d", "method"),
    [
        (RBF(gamma=0.5), 2600, 3, Method.FLOAT32_DECOMPOSITION),
        (FunctionKernel(gaussian), 800, 3, Method.COLUMN_CACHE),
        (RBF(gamma=0.005), 400, 200, Method.COPY),
        (Linear(), 1600, 3, Method.DECOMPOSITION),
        (Linear(), 4000, 3, Method.NEWTON_BY_COLUMNS),
        (Linear(), 1900, 1001, Method.COORDINATE_DESCENT),
    ],
    ids=lambda value: type(value).__name__ if callable(value) else str(value),
)
@pytest.mark.parametrize("form", [form for form in FORMS if "tiny" not in form])
def test_the_plans_for_larger_problems_meet_the_kkt_conditions(form, kernel, n, d, method):
    problem, K, tol = stated(form, kernel, n // 2 if "SVR" in form else n, d)
    solution = solve(problem, Settings(1e4 * tol))
    # The linear SVM's methods keep only Σβ = 0.
    instead = {
        Method.COORDINATE_DESCENT: Method.DECOMPOSITION,
        Method.NEWTON_BY_COLUMNS: Method.INTERIOR_POINT,
    }
    assert (method if problem.has_zero_sum else instead.get(method, method)) in solution.methods
    assert_optimal(problem, K, solution, 1e4 * tol)


def test_the_intercepts_are_those_of_libsvm():
    X, y = blobs(0, n=80)
    matrix, targets, peer = RBF(gamma=0.5)._matrix(X, X, ALONE), X[:, 0] + y, {"gamma": 0.5, "tol": 1e-9}
    problems = (
        svr(matrix, targets, 1.0, epsilon=0.1),
        svr(matrix, targets, 1.0, nu=0.5),
        one_class(matrix, 80, 0.5),
    )
    for problem, kind in zip(problems, (SVR, NuSVR, OneClassSVM), strict=True):
        intercept = solve(problem, Settings(1e-9)).intercepts.mean()
        assert intercept == pytest.approx(kind(**peer).fit(X, targets).intercept_[0], abs=1e-5)


def test_a_problem_with_one_feasible_point_has_a_finite_intercept():
    X, _ = blobs(0)
    solution = solve(one_class(RBF(gamma=0.5)._matrix(X, X, ALONE), 40, nu=1.0), Settings(1e-3))
    assert solution.outcome is Outcome.CONVERGED
    assert -solution.intercepts[0] == pytest.approx(gaussian(X, X).sum(axis=1).max())


@pytest.mark.parametrize("n_groups", [1, 2])
def test_the_kkt_state_equals_its_definitions(n_groups):
    rng = np.random.default_rng(0)
    beta, residual, groups = rng.choice([0.0, 0.5, 1.0], 99), rng.normal(size=99), np.arange(99) % n_groups
    state = KKTState.of(Point(beta, residual, np.zeros(99), np.ones(99), groups.astype(np.int8)))
    is_pair = (beta < 1)[:, None] & (beta > 0) & (groups[:, None] == groups)
    violations = np.where(is_pair, residual[:, None] - residual, -1.0)
    assert state.violation == violations.max()
    assert state.intercepts[0] == pytest.approx(residual[(beta == 0.5) & (groups == 0)].mean())
    assert np.array_equal(state.active, (violations >= 0).any(axis=0) | (violations >= 0).any(axis=1))


@pytest.mark.parametrize(("n", "method"), [(500, Method.COPY), (1200, Method.WHOLE_BLOCK)])
def test_where_most_rows_move_their_kernel_values_are_computed_together(n, method):
    problem, K, tol = stated("epsilon-SVR", RBF(gamma=0.01), n, 60)
    solution = solve(replace(problem, shares_rows=True), Settings(tol))
    assert method in solution.methods
    assert_optimal(problem, K, solution, tol)


def test_no_time_goes_on_the_gap_of_an_optimum_at_w_zero():
    X, _ = blobs(0, n=200, d=3)
    X -= X.mean(axis=0)
    solution = solve(one_class(Linear()._matrix(X, X, ALONE), 200, 0.5), Settings(1e-3))
    assert np.linalg.norm(solution.beta @ X) < 0.1
    assert Method.TIGHTENING not in solution.methods
