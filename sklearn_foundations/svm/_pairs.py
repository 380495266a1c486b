"""One-vs-one training: a dual problem for each pair of classes.

Pairs come in the order (0, 1), (0, 2), …, (1, 2), …, and the first class of a pair is the positive one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._solvers import qp
from sklearn_foundations._solvers.decomposition import solve_by_decomposition
from sklearn_foundations._solvers.problem import DualProblem, DualSolution, Method, Outcome, Settings
from sklearn_foundations._solvers.solve import solve_dual
from sklearn_foundations._types import Indices, Vector
from sklearn_foundations.svm._gram import Gram

METHODS: dict[str, Method] = {
    "auto": solve_by_decomposition,
    "decomposition": solve_by_decomposition,
    "qp": qp.solve_by_qp,
}


@dataclass(frozen=True)
class PairFit:
    """The solution for two classes. Its multipliers belong to the merged rows `members`."""

    first: int
    second: int
    members: Indices
    solution: DualSolution


def check_size(rows: TrainingRows, solver: str) -> None:
    largest_pair = np.sort(np.bincount(rows.labels))[-2:].sum()
    if solver == "qp" and largest_pair > qp.MAX_ROWS:
        raise ValueError(
            f"solver='qp' holds the whole kernel matrix, and takes at most {qp.MAX_ROWS:,} distinct rows "
            f"in a pair of classes; got {largest_pair:,}. solver='decomposition' finds the same optimum."
        )


def fit_pairs(
    gram: Gram, rows: TrainingRows, bounds: Vector, solver: str, settings: Settings
) -> Iterator[PairFit]:
    """Solve each pair. `bounds` holds C × weight for each merged row."""
    by_class = [np.flatnonzero((rows.labels == label) & (bounds > 0.0)) for label in range(len(rows.classes))]
    for first, second in combinations(range(len(by_class)), 2):
        positives, negatives = by_class[first], by_class[second]
        if len(positives) == 0 or len(negatives) == 0:
            yield PairFit(first, second, np.arange(0), _walkover(np.sign(len(positives) - len(negatives))))
            continue
        members = np.concatenate([positives, negatives])
        problem = _pair_problem(gram, members, len(positives), bounds[members])
        solution = solve_dual(problem, METHODS[solver], settings)
        if solution.outcome is Outcome.UNBOUNDED:
            names = rows.classes[[first, second]].tolist()
            raise ValueError(
                f"No hyperplane separates {names[0]!r} from {names[1]!r} under the kernel {gram.kernel!r}: "
                "to within rounding, the classes are not separable, so the hard margin (C=inf) has no "
                "solution. Use a finite C, a richer kernel, or scaled features."
            )
        yield PairFit(first, second, members, solution)


def _pair_problem(gram: Gram, members: Indices, n_positives: int, bounds: Vector) -> DualProblem:
    positive = np.arange(len(members)) < n_positives
    return DualProblem(
        matrix=gram.matrix,
        rows=gram.rows[members],
        diagonal=gram.diagonal[members],
        targets=np.where(positive, 1.0, -1.0),
        lower=np.where(positive, 0.0, -bounds),
        upper=np.where(positive, bounds, 0.0),
    )


def _walkover(winner: int) -> DualSolution:
    """A class without weight loses everywhere: w = 0 and b = ±1 is optimal, at no cost."""
    return DualSolution(np.zeros(0), float(winner), 0.0, 0.0, 0.0, 0.0, 0, Outcome.CONVERGED)
