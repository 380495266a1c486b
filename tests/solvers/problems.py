"""Every SVM's dual in the solver's one form, and its solution by cvxopt."""

import cvxopt
import numpy as np

from sklearn_foundations._solvers.dual.problem import DualProblem, Point


def dual(matrix, rows, p, lower, upper, groups=0, start=0.0):
    diagonal = np.array([matrix.block(row, row)[0, 0] for row in rows[:, None]])
    p, lower, upper, start = (np.broadcast_to(values, len(rows)) * 1.0 for values in (p, lower, upper, start))
    return DualProblem(matrix, rows, diagonal, p, lower, upper, np.zeros(len(rows), np.int8) + groups, start)


def svc(matrix, y, C):
    return dual(matrix, np.arange(len(y)), y, np.minimum(C * y, 0.0), np.maximum(C * y, 0.0))


def origin(y, C):
    return Point(0.0 * y, 1.0 * y, np.minimum(C * y, 0.0), np.maximum(C * y, 0.0), np.zeros(len(y), np.int8))


def svr(matrix, targets, C, epsilon=0.0, nu=None):
    """Each row has a variable above zero and one below."""
    n, sides = len(targets), np.repeat([1.0, -1.0], len(targets))
    box = np.minimum(C * sides, 0.0), np.maximum(C * sides, 0.0)
    sums = {} if nu is None else {"groups": sides < 0, "start": sides * C * nu / 2}
    return dual(matrix, np.tile(np.arange(n), 2), np.tile(targets, 2) - epsilon * sides, *box, **sums)


def one_class(matrix, n, nu):
    return dual(matrix, np.arange(n), 0.0, 0.0, 1.0, start=np.clip(nu * n - np.arange(n), 0.0, 1.0))


def nu_svc(matrix, y, nu):
    start = y * nu * len(y) / 2 / np.where(y > 0, np.sum(y > 0), np.sum(y < 0))
    return dual(matrix, np.arange(len(y)), 0.0, np.minimum(y, 0), np.maximum(y, 0), y < 0, start)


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
