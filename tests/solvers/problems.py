"""Every SVM's dual in the solver's one form, and its solution by cvxopt."""

from dataclasses import replace

import cvxopt
import numpy as np

from sklearn_foundations._core.threads import ALONE
from sklearn_foundations._plan.dual import plan_fit
from sklearn_foundations._plan.plan import Settings, Sizes
from sklearn_foundations._solvers.dual.problem import Point
from sklearn_foundations.svm._gram import gram_of


def forcing(entries=None, storage=None, **fields):
    """Return a planner whose plans have these fields, and are otherwise the usual ones."""
    return lambda form, sizes, settings: replace(plan_fit(form, sizes, settings, entries, storage), **fields)


def gram(kernel, X, planner=plan_fit, **sizes):
    n = X.shape[0]
    plan_of = lambda form: planner(form, Sizes(n, n, **sizes), Settings(1e-3))  # noqa: E731
    return gram_of(kernel, X.copy(), plan_of, 300, ALONE, may_shift=False).stored()


def dual(gram, rows, p, lower, upper, groups=0, start=0.0):
    p, lower, upper, start = (np.broadcast_to(values, len(rows)) * 1.0 for values in (p, lower, upper, start))
    groups = np.zeros(len(rows), np.int8) + groups
    return gram.problem(
        rows, p, lower, upper, groups=groups, start=start, shares_rows=len(rows) > len(gram.rows)
    )


def svc(gram, y, C):
    return dual(gram, np.arange(len(y)), y, np.minimum(C * y, 0.0), np.maximum(C * y, 0.0))


def origin(y, C):
    return Point(0.0 * y, 1.0 * y, np.minimum(C * y, 0.0), np.maximum(C * y, 0.0), np.zeros(len(y), np.int8))


def svr(gram, targets, C, epsilon=0.0, nu=None):
    """Each row has a variable above zero and one below."""
    n, sides = len(targets), np.repeat([1.0, -1.0], len(targets))
    box = np.minimum(C * sides, 0.0), np.maximum(C * sides, 0.0)
    sums = {} if nu is None else {"groups": sides < 0, "start": sides * C * nu / 2}
    return dual(gram, np.tile(np.arange(n), 2), np.tile(targets, 2) - epsilon * sides, *box, **sums)


def one_class(gram, n, nu):
    return dual(gram, np.arange(n), 0.0, 0.0, 1.0, start=np.clip(nu * n - np.arange(n), 0.0, 1.0))


def nu_svc(gram, y, nu):
    start = y * nu * len(y) / 2 / np.where(y > 0, np.sum(y > 0), np.sum(y < 0))
    return dual(gram, np.arange(len(y)), 0.0, np.minimum(y, 0), np.maximum(y, 0), y < 0, start)


def by_cvxopt(problem, K):
    """Return the optimal β and objective. It is solved for β / width, with an objective near 1."""
    n, width = len(K), (problem.upper - problem.lower).max()
    A = np.array([problem.groups == group for group in np.unique(problem.groups)], dtype=float)
    p = problem.linear_term - problem.linear_term.mean()
    unit = np.abs(p).max() or width
    box = np.vstack([np.eye(n), -np.eye(n)]), np.append(problem.upper, -problem.lower) / width
    arguments = map(cvxopt.matrix, (K * width / unit, -p / unit, *box, A, A @ problem.start / width))
    options = {"show_progress": False, "abstol": 1e-10, "reltol": 1e-10, "feastol": 1e-10}
    beta = width * np.ravel(cvxopt.solvers.qp(*arguments, options=options)["x"])
    return beta, problem.linear_term @ beta - 0.5 * beta @ K @ beta
