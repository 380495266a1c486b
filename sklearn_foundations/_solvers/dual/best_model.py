"""The model to keep of a problem that is not solved.

The dual rises with each step, but the primal leaps about, and the last β can predict badly. The primal is
convex, so a mixture of several iterates is no worse than their mean value, and is usually far better.
"""

import numpy as np

from sklearn_foundations._core.types import Matrix, Vector
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._solvers.budget import Outcome
from sklearn_foundations._solvers.dual.optimality import certify
from sklearn_foundations._solvers.dual.problem import DualProblem, Solution
from sklearn_foundations._solvers.primal.solve import weighted_quantiles

#: The shares of a new point that are tried in a mixture with the best so far.
SHARES = (0.0, 0.06, 0.15, 0.3, 0.5, 0.75, 1.0)
MOST_MEANS = 4


class RunningMeans:
    """The means of a few successive runs of iterates. Runs are joined as their number grows."""

    def __init__(self) -> None:
        #: For each run: its length, and the sum of its iterates.
        self._runs: list[tuple[int, Vector]] = []

    def add(self, beta: Vector) -> None:
        runs = [*self._runs, (1, beta.copy())]
        if len(runs) > MOST_MEANS:
            # Dividing by the position keeps the later runs, which are nearer the optimum, the shorter.
            lengths = [(runs[k][0] + runs[k + 1][0]) / (MOST_MEANS - k) for k in range(MOST_MEANS)]
            k = int(np.argmin(lengths))
            runs[k : k + 2] = [(runs[k][0] + runs[k + 1][0], runs[k][1] + runs[k + 1][1])]
        self._runs = runs

    @property
    def means(self) -> list[Vector]:
        return [total / length for length, total in self._runs]


def best_intercepts(problem: DualProblem, residual: Vector) -> Vector:
    """Return for each group of one problem the intercept that gives these residuals the least primal."""
    intercepts = np.zeros(problem.n_groups)
    for group in range(problem.n_groups):
        members = problem.groups == group
        upper = problem.upper[members]
        # The primal's slope starts at Σ start − Σ upper, and rises by a variable's range at its residual.
        level = upper.sum() - problem.start[members].sum()
        intercepts[group] = weighted_quantiles(
            residual[members], upper - problem.lower[members], level
        ).mean()
    return intercepts


def best_mixture(problem: DualProblem, points: Matrix) -> Matrix:
    """Each point of one problem is a β above its residual. Return a mixture that is no worse than any."""
    if problem.is_hard_margin:
        # Until it is nearly solved, every primal is infinite.
        return points[-1]
    best = _with_intercepts(problem, points[0])
    for point in points[1:]:
        other = _with_intercepts(problem, point)
        mixtures = ((1.0 - share) * best + share * other for share in SHARES)
        best = min(mixtures, key=lambda mixture: _primal(problem, *mixture))
    return best[:2]


def stopped_at(problem: DualProblem, beta: Vector, residual: Vector) -> Solution:
    """Return the figures of a model that need not be the optimum, under the intercepts that suit it."""
    intercepts = None
    if not problem.is_hard_margin:
        intercepts = np.array(
            [best_intercepts(problem.part(span), residual[span]) for span in problem.spans]
        ).T
    found = certify(problem, beta, residual, np.zeros(len(problem.sizes)), intercepts)
    found.figures.outcome[:] = Outcome.STOPPED
    return found


def without_dual(problem: DualProblem, beta: Vector) -> Solution:
    """A β with the wrong sums is still a model. The dual is then bounded by ‖w‖ ≤ Σ |β| √K(x, x)."""
    found = stopped_at(problem, beta, problem.residual(beta))
    lengths = np.abs(problem.start) * np.sqrt(np.abs(problem.diagonal))
    gains, norms = np.add.reduceat([problem.start * problem.linear_term, lengths], problem.ends[:-1], axis=1)
    found.figures.dual[:] = gains - 0.5 * norms**2
    found.figures.violation[:] = np.inf
    found.methods.add(Method.SAMPLE)
    return found


def gap_at(problem: DualProblem, beta: Vector, residual: Vector) -> float:
    """Return the duality gap of one problem as a sum of terms, each zero if its variable meets KKT."""
    if problem.is_hard_margin:
        return np.inf
    errors = residual - best_intercepts(problem, residual)[problem.groups]
    return float(np.maximum(errors * (problem.upper - beta), errors * (problem.lower - beta)).sum())


def _with_intercepts(problem: DualProblem, point: Matrix) -> Matrix:
    return np.vstack([point, best_intercepts(problem, point[1])[problem.groups]])


def _primal(problem: DualProblem, beta: Vector, residual: Vector, intercepts: Vector) -> float:
    errors = residual - intercepts
    losses = np.maximum(errors * problem.upper, errors * problem.lower)
    return float(0.5 * beta @ (problem.linear_term - residual) + losses.sum() + intercepts @ problem.start)
