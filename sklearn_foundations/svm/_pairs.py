"""One-vs-one training: a dual problem for each pair of classes.

Pairs come in the order (0, 1), (0, 2), …, (1, 2), …, and the first class of a pair is the positive one.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from sklearn_foundations._inputs.merging import group_equal_rows
from sklearn_foundations._inputs.samples import count
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._solvers import qp
from sklearn_foundations._solvers.decomposition import solve_by_decomposition
from sklearn_foundations._solvers.problem import DualProblem, DualSolution, Method, Outcome, Settings
from sklearn_foundations._solvers.solve import solve_dual
from sklearn_foundations._solvers.warm_start import Guess
from sklearn_foundations._types import Indices, Samples, Vector
from sklearn_foundations.svm._gram import Gram

Pair = tuple[int, int]
#: Gives multipliers to start from, if it has any, for a pair and its merged rows.
Guesses = Callable[[Pair, Indices], Guess | None]

METHODS: dict[str, Method] = {
    "auto": solve_by_decomposition,
    "decomposition": solve_by_decomposition,
    "qp": qp.solve_by_qp,
}
#: Rows of each class on which a hard margin is tried first, and the budget for each try.
PROBE_SIZES = (100, 400)
PROBE_ITERATIONS = 200
#: At worst, a solver holds the whole kernel matrix twice: as columns and as a block.
BYTES_PER_PAIR_ENTRY = 16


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
    gram: Gram, rows: TrainingRows, bounds: Vector, solver: str, settings: Settings, guesses: Guesses
) -> list[PairFit]:
    """Solve each pair. `bounds` holds C × weight for each merged row."""
    by_class = [np.flatnonzero((rows.labels == label) & (bounds > 0.0)) for label in range(len(rows.classes))]
    pairs = list(combinations(range(len(by_class)), 2))
    workers = gram.matrix.workers
    fits: dict[Pair, PairFit] = {}
    inseparable: list[Pair] = []

    def on_iteration() -> None:
        workers.stop_if_abandoned()
        settings.on_iteration()

    def solve(pair: Pair) -> None:
        # An inseparable pair settles the fit. Earlier ones still run, so that the first is the one named.
        if inseparable and min(inseparable) < pair:
            return
        positives, negatives = by_class[pair[0]], by_class[pair[1]]
        if len(positives) == 0 or len(negatives) == 0:
            fits[pair] = PairFit(*pair, np.arange(0), _walkover(np.sign(len(positives) - len(negatives))))
            return
        members = np.concatenate([positives, negatives])
        problem = _pair_problem(gram, members, len(positives), bounds[members])
        # Without a Mercer kernel there are local optima, and the start would choose among them.
        guess = guesses(pair, members) if gram.is_mercer else None
        solution = _inseparable_part(gram, positives, negatives) if problem.hard_margin else None
        solution = solution or solve_dual(problem, METHODS[solver], watched, guess)
        fits[pair] = PairFit(*pair, members, solution)
        if solution.outcome is Outcome.UNBOUNDED:
            inseparable.append(pair)

    watched = replace(settings, on_iteration=on_iteration)
    workers.run(solve, pairs, at_once=_pairs_at_once(by_class, settings) if gram.is_thread_safe else 1)
    if inseparable:
        reason = f"they overlap under the kernel {gram.kernel!r}, or all but touch"
        raise _inseparable(rows, *min(inseparable), reason)
    return [fits[pair] for pair in pairs]


def _pairs_at_once(by_class: list[Indices], settings: Settings) -> int:
    """Small pairs cannot keep the threads busy one by one; together they must stay within the cache."""
    largest_pair = sum(sorted(map(len, by_class))[-2:])
    return max(settings.cache_bytes // (BYTES_PER_PAIR_ENTRY * largest_pair**2), 1)


def refuse_contradictions(samples: Samples, rows: TrainingRows, class_weight: Vector) -> None:
    """Raise if equal samples have different labels. A solver may take very long to come upon them."""
    weights = np.zeros(count(samples))
    weights[rows.originals] = class_weight[rows.labels] > 0.0
    order, is_new = group_equal_rows(samples, np.zeros(len(weights), dtype=np.intp), weights)
    if not is_new.all():
        equal = np.sort(order[is_new.argmin() - 1 :][:2])
        first, second = np.sort(rows.labels[rows.merged_row[equal]])
        if first != second:
            raise _inseparable(
                rows, first, second, f"rows {equal[0]} and {equal[1]} are equal but for their labels"
            )


def _inseparable_part(gram: Gram, positives: Indices, negatives: Indices) -> DualSolution | None:
    """If some rows cannot be separated, nor can all; and a few rows show it far sooner."""
    for size in PROBE_SIZES:
        if 4 * size > len(positives) + len(negatives):
            break
        some = [side[:: -(-len(side) // size)] for side in (positives, negatives)]
        members = np.concatenate(some)
        probe = _pair_problem(gram, members, len(some[0]), np.full(len(members), np.inf))
        solution = solve_dual(probe, solve_by_decomposition, Settings(tol=0.1, max_iter=PROBE_ITERATIONS))
        if solution.outcome is Outcome.UNBOUNDED:
            return solution
    return None


def _inseparable(rows: TrainingRows, first: int, second: int, reason: str) -> ValueError:
    names = rows.classes[[first, second]].tolist()
    return ValueError(
        f"No hyperplane separates {names[0]!r} from {names[1]!r}: {reason}. The classes are not separable, "
        "so the hard margin (C=inf) has no solution. Use a finite C, a richer kernel, or scaled features."
    )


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
    return DualSolution(np.zeros(0), np.zeros(0), float(winner), 0.0, 0.0, 0.0, 0.0, 0, Outcome.CONVERGED)
