"""One solver serves every SVM's dual, by each of its methods."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR, NuSVR, OneClassSVM

from sklearn_foundations._native.kkt import scan
from sklearn_foundations._plan.dual import plan_fit
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._plan.plan import Phase, Storage
from sklearn_foundations._solvers.budget import Outcome
from sklearn_foundations._solvers.dual.solve import solve
from sklearn_foundations.kernels import RBF, FunctionKernel, Linear
from tests.oracles import blobs, dot, gaussian
from tests.solvers.problems import by_cvxopt, forcing, gram, nu_svc, one_class, svc, svr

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


def stated(form, kernel, n, d=3, planner=plan_fit):
    """Return a problem, its plan, its K by plain NumPy, and a tol in the units of its linear term."""
    X, y = blobs(0, n=n, d=d, shift=1.5 / d**0.5)
    X += 1.0
    sizes = {"variables_per_row": 1 + ("SVR" in form), "has_zero_sum": form[0] in "Ce"}
    matrix = gram(kernel, X, planner, **sizes)
    problem = FORMS[form](matrix, y, np.sin(X[:, 0]) + 0.3 * y)
    K = dot(X, X) if isinstance(kernel, Linear) else rbf_kernel(X, gamma=getattr(kernel, "gamma", 0.5))
    return (
        problem,
        matrix.plan,
        K[np.ix_(problem.rows, problem.rows)],
        1e-8 * (np.ptp(problem.linear_term) or 1.0),
    )


def assert_optimal(problem, K, solution, tol):
    """Check feasibility, the KKT conditions and the certificate by their definitions."""
    beta, residual = solution.beta, problem.linear_term - K @ solution.beta
    figures = solution.figures
    assert figures.outcome == Outcome.CONVERGED
    assert ((problem.lower <= beta) & (beta <= problem.upper)).all()
    for group, intercept in enumerate(
        figures.intercept + figures.half_distance * [-1, 1][: problem.n_groups]
    ):
        members = problem.groups == group
        assert abs((beta - problem.start)[members].sum()) <= 1e-11 * np.abs(beta).sum()
        assert residual[members & (beta < problem.upper)].max(initial=-np.inf) <= intercept + tol
        assert residual[members & (beta > problem.lower)].min(initial=np.inf) >= intercept - tol
    dual = problem.linear_term @ beta - 0.5 * beta @ K @ beta
    assert figures.dual == pytest.approx(dual, rel=1e-9, abs=0)
    assert -1e-9 * abs(dual) <= figures.primal - dual <= tol * (problem.upper - problem.lower).sum()


@pytest.mark.parametrize(
    ("kernel", "method"),
    [
        (RBF(gamma=0.5), Method.SMO),
        (RBF(gamma=0.5), Method.QP),
        (FunctionKernel(gaussian), Method.WORKING_SETS),
        (Linear(), Method.SMO),
        (Linear(), Method.INTERIOR_POINT),
    ],
    ids=lambda value: type(value).__name__ if callable(value) else str(value),
)
@pytest.mark.parametrize("form", FORMS)
def test_each_method_alone_finds_the_optimum_of_cvxopt(form, kernel, method):
    planner = forcing(storage=Storage.NONE, phases=(Phase(method),), most_copied=0)
    problem, plan, K, tol = stated(form, kernel, n=60, planner=planner)
    solution, (beta, objective) = solve(problem, plan, tol), by_cvxopt(problem, K)
    assert method in solution.methods
    assert_optimal(problem, K, solution, tol)
    assert solution.figures.primal == pytest.approx(objective, rel=1e-6, abs=0)
    assert_allclose(K @ solution.beta, K @ beta, atol=1e4 * tol)


def small_cache(form, sizes, settings):
    return plan_fit(form, sizes, replace(settings, cache_bytes=2**22))


@pytest.mark.parametrize(
    ("kernel", "n", "d", "method"),
    [
        (RBF(gamma=0.5), 2600, 3, Method.FLOAT32_WORKING_SETS),
        (FunctionKernel(gaussian), 800, 3, Method.COLUMN_CACHE),
        (RBF(gamma=0.005), 400, 200, Method.SMO),
        (Linear(), 1600, 3, Method.WORKING_SETS),
        (Linear(), 4000, 3, Method.NEWTON_BY_COLUMNS),
        (Linear(), 1900, 1001, Method.COORDINATE_DESCENT),
    ],
    ids=lambda value: type(value).__name__ if callable(value) else str(value),
)
@pytest.mark.parametrize("form", [form for form in FORMS if "tiny" not in form])
def test_the_plans_for_larger_problems_meet_the_kkt_conditions(form, kernel, n, d, method):
    # A function's matrix would be stored whole.
    unstored = {"planner": small_cache} if method is Method.COLUMN_CACHE else {}
    problem, plan, K, tol = stated(form, kernel, n // 2 if "SVR" in form and n > 1000 else n, d, **unstored)
    solution = solve(problem, plan, 1e4 * tol)
    # The linear SVM's methods keep only Σβ = 0.
    instead = {
        Method.COORDINATE_DESCENT: Method.WORKING_SETS,
        Method.NEWTON_BY_COLUMNS: Method.INTERIOR_POINT,
    }
    if form == "one-class" and method is Method.NEWTON_BY_COLUMNS:
        # The trial ends it.
        method = Method.WORKING_SETS
    assert (method if form[0] in "Ce" else instead.get(method, method)) in solution.methods
    assert_optimal(problem, K, solution, 1e4 * tol)


def test_the_intercepts_are_those_of_libsvm():
    X, y = blobs(0, n=80)
    matrix, targets, peer = (
        gram(RBF(gamma=0.5), X, variables_per_row=2),
        X[:, 0] + y,
        {"gamma": 0.5, "tol": 1e-9},
    )
    problems = (
        svr(matrix, targets, 1.0, epsilon=0.1),
        svr(matrix, targets, 1.0, nu=0.5),
        one_class(matrix, 80, 0.5),
    )
    for problem, kind in zip(problems, (SVR, NuSVR, OneClassSVM), strict=True):
        intercept = solve(problem, matrix.plan, 1e-9).figures.intercept[0]
        assert intercept == pytest.approx(kind(**peer).fit(X, targets).intercept_[0], abs=1e-5)


def test_a_problem_with_one_feasible_point_has_a_finite_intercept():
    X, _ = blobs(0)
    matrix = gram(RBF(gamma=0.5), X)
    figures = solve(one_class(matrix, 40, nu=1.0), matrix.plan, 1e-3).figures
    assert figures.outcome == Outcome.CONVERGED
    assert -figures.intercept[0] == pytest.approx(gaussian(X, X).sum(axis=1).max())


@pytest.mark.parametrize("n_groups", [1, 2])
def test_the_kkt_state_equals_its_definitions(n_groups):
    rng = np.random.default_rng(0)
    beta, residual, groups = rng.choice([0.0, 0.5, 1.0], 99), rng.normal(size=99), np.arange(99) % n_groups
    levels, active = np.zeros((3, 2)), rng.random(99) < 0.5
    worst, _ = scan(beta, residual, np.zeros(99), np.ones(99), groups.astype(np.int8), levels, active)
    is_pair = (beta < 1)[:, None] & (beta > 0) & (groups[:, None] == groups)
    violations = np.where(is_pair, residual[:, None] - residual, -1.0)
    assert worst == violations.max()
    assert levels[2, 0] == pytest.approx(residual[(beta == 0.5) & (groups == 0)].mean())
    assert np.array_equal(active, (violations >= 0).any(axis=0) | (violations >= 0).any(axis=1))


def test_no_time_goes_on_the_gap_of_an_optimum_at_w_zero():
    X, _ = blobs(0, n=200, d=3)
    X -= X.mean(axis=0)
    matrix = gram(Linear(), X, has_zero_sum=False)
    solution = solve(one_class(matrix, 200, 0.5), matrix.plan, 1e-3)
    assert np.linalg.norm(solution.beta @ X) < 0.1
    assert Method.TIGHTENING not in solution.methods
