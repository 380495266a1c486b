"""The textbook solver: hand the whole dual to a general quadratic-programming package.

cvxopt minimises ½ xᵀPx + qᵀx subject to Gx ≤ h and Ax = b. It needs n² memory and n³ time.
"""

import numpy as np

from sklearn_foundations._core.blas import BLAS
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.dual.interior_point.crossover import crossover
from sklearn_foundations._solvers.dual.interior_point.newton import DenseHessian, memberships
from sklearn_foundations._solvers.dual.problem import DualProblem, Point

MAX_ROWS = 10_000
MAX_STEPS = 100
MAX_CROSSOVER_ROUNDS = 500
#: An absolute tolerance would pass a wrong answer whose objective happens to be tiny.
OPTIONS = {"show_progress": False, "abstol": 0.0, "reltol": 1e-11, "feastol": 1e-7}


def solve_by_qp(problem: DualProblem, start: Point, tol: float, budget: Budget) -> Point:
    """Solve with cvxopt, and move its interior point to the exact solution beside it.

    cvxopt's status misleads both ways, so it is not read: the certificate checks the result.
    """
    # Imported here because cvxopt is under the GPL: a program that never asks for it never loads it.
    try:
        from cvxopt import matrix, solvers, spmatrix
    except ImportError as error:
        raise ImportError(
            "solver='qp' needs cvxopt. Install it, or use the default solver, which finds the same optimum."
        ) from error

    size = len(problem.rows)
    A = memberships(problem.groups)
    gram = problem.matrix.block(problem.rows, problem.rows)
    # x = β / unit brings the unknowns, or else the matrix, to a size near 1.
    unit = 1.0 / max(1.0 / (start.upper - start.lower).max(), problem.diagonal.mean())
    try:
        result = solvers.qp(
            P=matrix(unit * gram),
            q=matrix(-problem.linear_term),
            G=spmatrix([1.0] * size + [-1.0] * size, range(2 * size), [*range(size)] * 2),
            h=matrix(np.concatenate([start.upper, -start.lower]) / unit),
            A=matrix(A),
            b=matrix(A @ problem.start / unit),
            options=OPTIONS | {"maxiters": min(MAX_STEPS, budget.left)},
        )
    except (ArithmeticError, ValueError) as error:
        raise ValueError(
            "cvxopt broke down on this kernel matrix, which is indefinite or badly scaled. "
            "Scale the features, lower C, or use solver='decomposition'."
        ) from error
    for _ in range(max(result["iterations"], 1)):
        budget.spend()
    interior = unit * np.array(result["x"]).ravel()
    # The rounding of a factorisation would depend on BLAS's number of threads.
    with BLAS.shared():
        return crossover(DenseHessian(gram), start, interior, tol, MAX_CROSSOVER_ROUNDS if budget.left else 0)
