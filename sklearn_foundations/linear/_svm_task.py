"""From a table and its targets to linear SVM problems, and from their solutions to a certificate."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.exceptions import ConvergenceWarning

from sklearn_foundations._core.progress import progress_bar
from sklearn_foundations._core.threads import borrow_blas_threads
from sklearn_foundations._core.types import Indices, Matrix, Table, Vector
from sklearn_foundations._inputs.merging import group_equal_rows
from sklearn_foundations._linalg.design_matrix import Features
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._plan.primal import classes_at_once, linear_plan
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.primal.intercept import with_middle_intercept
from sklearn_foundations._solvers.primal.l1 import solve_l1
from sklearn_foundations._solvers.primal.problem import Goal, LinearProblem, LinearSolution, Loss
from sklearn_foundations._solvers.primal.solve import solve_linear, starting_points
from sklearn_foundations.linear._base import signs_for
from sklearn_foundations.linear._reduced import ReducedTable, repeats
from sklearn_foundations.svm import Certificate

#: The solvers square sums of C‖x‖², and the squares must not overflow.
GREATEST_STIFFNESS = 1e100
#: A target is an outlier beyond this many times the median size.
OUTLYING = 10.0

#: From a problem, and perhaps an earlier fit's weights and β, to a solution.
Solver = Callable[[LinearProblem, Vector, Vector | None, Budget], LinearSolution]


@dataclass(frozen=True)
class Examples:
    """The rows that have a cost, which is C times the sample weight and the class's weight."""

    table: Table
    sample_weights: Vector
    costs: Vector
    #: Real targets; or labels, and the classes that are each told from the rest.
    targets: NDArray[Any]
    positives: Indices | None = None


@dataclass(frozen=True)
class LinearFit:
    weights: Matrix
    certificate: Certificate
    n_iter: int
    #: For each problem.
    betas: list[Vector]


@dataclass(frozen=True)
class LinearTask:
    name: str
    is_squared: bool
    is_l1: bool
    epsilon: float
    #: The feature that carries the intercept: 0 for none, and None for an intercept free of the penalty.
    x0: float | None
    tol: float
    max_iter: int
    verbose: bool

    def fit(self, examples: Examples, start: Matrix, last_betas: list[Vector]) -> LinearFit:
        """Solve one problem for each row of `start`. There may be a β from the fit that gave it."""
        x0 = 1.0 if self.x0 is None else self.x0
        with borrow_blas_threads() as workers, progress_bar(self.verbose, self.name) as advance:
            reduced = ReducedTable(examples.table, examples.costs, self.x0 is None, workers)
            starts, features = reduced.from_user(start), Features(reduced.table, workers, x0)
            starts[:, -1] *= 1.0 / x0 if x0 else 0.0
            costs, solve = self._solver(examples, features, reduced.mean_squared_length)

            def on_iteration() -> None:
                workers.stop_if_abandoned()
                advance()

            budgets = [Budget(self.max_iter, on_iteration) for _ in starts]
            found: dict[int, LinearSolution] = {}

            def solve_one(k: int) -> None:
                problem = self._problem(examples, k, features, costs)
                last_beta = last_betas[k] if k < len(last_betas) else None
                found[k] = solve(problem, starts[k], last_beta, budgets[k])

            at_once = classes_at_once(len(starts), len(costs), features.table.size)
            workers.run(solve_one, range(len(starts)), at_once)
            solutions = [found[k] for k in range(len(starts))]
            certificate = self._certificate(solutions, budgets)
            advance(note="; ".join(certificate._methods))
        weights = np.array([solution.weights for solution in solutions])
        weights[:, -1] *= x0
        n_iter, betas = max(budget.used for budget in budgets), [solution.beta for solution in solutions]
        return LinearFit(reduced.to_user(weights), certificate, n_iter, betas)

    def _solver(
        self, examples: Examples, features: Features, mean_squared_length: float
    ) -> tuple[Vector, Solver]:
        """Return the rows' costs, and the function that solves a problem on them."""
        n_rows, entries = repeats(features.table, examples.sample_weights)
        stiffness = float(examples.costs.sum()) / n_rows * (mean_squared_length + (self.x0 or 0.0) ** 2)
        if not stiffness < GREATEST_STIFFNESS:
            raise ValueError(f"C‖x‖² is about {stiffness:.2g}, which would overflow. Scale X, or lower C.")
        is_robust = examples.positives is None and not self.is_squared
        goal = Goal(self.tol, greatest_primal=_loss_without_outliers(examples) if is_robust else np.inf)
        if self.is_l1:
            return examples.costs, lambda problem, weights, _, budget: solve_l1(
                problem, weights, goal, budget
            )
        plan = linear_plan(n_rows, features.width, entries, stiffness, self.is_squared)
        # Newton's method takes the same steps for weights as for repeats, in any order, without merging.
        order, costs = _merged(examples) if plan.rounds else (np.arange(0), examples.costs)

        def solve(
            problem: LinearProblem, weights: Vector, beta: Vector | None, budget: Budget
        ) -> LinearSolution:
            found = solve_linear(problem, plan, order, *starting_points(problem, weights, beta), goal, budget)
            return with_middle_intercept(problem, found)

        return costs, solve

    def _problem(self, examples: Examples, k: int, features: Features, costs: Vector) -> LinearProblem:
        if examples.positives is None:
            targets, lower, upper = examples.targets, -costs, costs
        else:
            targets = signs_for(examples.targets, examples.positives[k])
            upper = costs * (targets > 0.0)
            lower = upper - costs
        return LinearProblem(
            features, targets, Loss(lower, upper, self.epsilon, self.is_squared), self.x0 is None
        )

    def _certificate(self, solutions: list[LinearSolution], budgets: list[Budget]) -> Certificate:
        gaps = np.array([solution.relative_gap for solution in solutions])
        primal, dual = sum(one.primal for one in solutions), sum(one.dual for one in solutions)
        if not (converged := bool((gaps <= self.tol).all())):
            if budgets[gaps.argmax()].left:
                cause = "rounding errors allow no better at this C. Raise tol"
            else:
                cause = f"its budget of {budgets[0].limit} iterations ran out. Raise max_iter"
            warnings.warn(
                f"{self.name} did not converge: the duality gap is {gaps.max():.3g} of the objective, above "
                f"tol={self.tol:g}, and {cause}, scale the features (for example with StandardScaler), or "
                "lower C.",
                ConvergenceWarning,
                stacklevel=4,
            )
        methods = tuple(method.value for method in Method if any(method in one.methods for one in budgets))
        violation = max(solution.violation for solution in solutions)
        return Certificate(primal, dual, max(primal - dual, 0.0), violation, converged, methods)


def weighted_median(values: Vector, weights: Vector) -> float:
    order = np.argsort(values)
    totals = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(totals, (0.5 - 1e-12) * totals[-1])]])


def _loss_without_outliers(examples: Examples) -> float:
    """An outlying target adds a huge constant to the objective, beside which any model would meet tol."""
    sizes = np.abs(examples.targets)
    if not sizes.any():
        return np.inf
    typical = weighted_median(sizes[sizes > 0.0], examples.costs[sizes > 0.0])
    return float(examples.costs @ np.minimum(sizes, OUTLYING * typical))


def _merged(examples: Examples) -> tuple[Indices, Vector]:
    """Return one row of each group of equal ones, in an order set by their values, and give it their cost."""
    labels = examples.targets
    if examples.positives is None:
        labels = np.unique(examples.targets, return_inverse=True)[1]
    order, is_new = group_equal_rows(examples.table, labels, examples.costs)
    costs = np.zeros_like(examples.costs)
    costs[order[is_new]] = np.add.reduceat(examples.costs[order], np.flatnonzero(is_new))
    return order[is_new], costs
