"""Every choice of method for the linear learners, from sizes and costs alone, as in `strategy`."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

from sklearn_foundations._core.types import Indices
from sklearn_foundations._plan.methods import Method

#: A Hessian has at most this many rows; and if every step needs one, at most the second.
MOST_HESSIAN_WEIGHTS, MOST_NEWTON_WEIGHTS = 2500, 1000
#: Newton's method seldom takes more steps, so this many of ``max_iter`` are kept for it.
NEWTON_STEPS = 50
#: A Hessian serves this many steps nearly as well as new ones would, unless it costs only this share of one.
STEPS_PER_HESSIAN, NEGLIGIBLE_HESSIAN = 3, 0.25
#: In BLAS's multiply-adds: a dense entry in a pass over the rows, a sparse entry or product, and a score.
DENSE_ENTRY_COST, SPARSE_ENTRY_COST, SCORE_COST = 10, 30, 100
#: Likewise: the Python of one step, and one weight in one of L-BFGS's stored steps.
STEP_OVERHEAD, MEMORY_COST = 3_000_000, 50


@dataclass(frozen=True)
class LogisticPlan:
    #: Steps for each Hessian: 1 in Newton's method, and infinity in L-BFGS.
    interval: float
    #: The steps that L-BFGS remembers.
    memory: int = 20
    #: From this step on, the interval is 1.
    newton_from: float = inf

    def is_hessian_due(self, n_steps: int) -> bool:
        return (n_steps + 1) % self.interval == 0 or n_steps >= self.newton_from

    def is_diagonal_due(self, n_steps: int) -> bool:
        """The Hessian's diagonal costs a step or two, and changes less and less."""
        return n_steps in (4, 12, 36, 108) and 2 * n_steps < min(self.interval, self.newton_from)


def logistic_plan(
    n_rows: float, width: int, n_scores: int, sparse_entries: float | None, max_iter: int, has_penalty: bool
) -> LogisticPlan:
    """Take steps of L-BFGS until they have cost as much as a Hessian. `sparse_entries` is a row's mean."""
    n_weights = width * n_scores
    row_pass: float
    if sparse_entries is None:
        row_pass, row_hessian = width * (DENSE_ENTRY_COST + 3 * n_scores), n_weights * (n_weights / 2 + 20)
    else:
        row_pass = SPARSE_ENTRY_COST * sparse_entries * n_scores
        row_hessian = row_pass * sparse_entries * n_scores / 3
    step_cost = n_rows * (row_pass + SCORE_COST * n_scores) + STEP_OVERHEAD
    memory = int(min(max(step_cost / (MEMORY_COST * n_weights), 5), 20))
    # Without a penalty, only Newton's steps show whether there is a minimum.
    needs_newton = not has_penalty or max_iter <= NEWTON_STEPS
    if n_weights > (MOST_NEWTON_WEIGHTS if needs_newton else MOST_HESSIAN_WEIGHTS):
        return LogisticPlan(inf, memory)
    hessian_steps = (n_rows * row_hessian + n_weights**2 * (n_weights / 3 + 200)) / step_cost
    if needs_newton or hessian_steps < NEGLIGIBLE_HESSIAN:
        return LogisticPlan(1)
    return LogisticPlan(STEPS_PER_HESSIAN + int(hessian_steps), memory, max_iter - NEWTON_STEPS)


#: Sparse least squares holds a dense factor with at most this many rows and columns.
MAX_SPARSE_FACTOR = 2000


def least_squares_method(n_rows: int, n_columns: int, is_sparse: bool) -> str:
    """Factorise by the "columns" or by the "rows", or else use "iteration"."""
    if not is_sparse or n_columns <= min(n_rows, MAX_SPARSE_FACTOR) or n_rows * n_columns <= 2**18:
        return "columns"
    return "rows" if n_rows <= MAX_SPARSE_FACTOR else "iteration"


#: Kernel least squares factorises the Gram matrix of at most this many distinct rows, in 1.1 GiB.
MAX_DUAL_ROWS = 12_000
#: Finding and fitting r features costs as much as factorising the Gram matrix of this many times r rows.
ROWS_PER_FEATURE = 10
#: The Gram matrix of fewer rows is factorised in less time than the Python of the features takes.
FEW_DUAL_ROWS = 700


def is_dual_quicker(n_rows: int, sample_rank: Callable[[int], int]) -> bool:
    """Say whether the Gram matrix beats features. `sample_rank(k)` is the kernel's rank on every kth row."""
    return n_rows < FEW_DUAL_ROWS or ROWS_PER_FEATURE * sample_rank(ROWS_PER_FEATURE // 2) > n_rows


#: In BLAS's multiply-adds: the Python of a linear SVM's Newton step, and what it does with each row.
NEWTON_OVERHEAD, NEWTON_ROW_COST = 2_500_000, 300
#: Likewise, a visit of coordinate descent to a row, besides its entries.
VISIT_COST = 800
#: Likewise, sorting a sparse entry into an inverted index, and finding its list there.
INDEXING_COST = 2000
#: More sparse entries than this outgrow the processor's caches.
CACHED_ENTRIES = 2**22
#: Newton's steps for the squared loss and for the hinge, and conjugate gradients in each step.
SQUARED_STEPS, HINGE_STEPS, CG_STEPS = 7, 30, 30
#: Newton's method takes few steps from w = 0 while the stiffness is at most this many times the width.
STIFFNESS_PER_WIDTH = 10_000


@dataclass(frozen=True)
class LinearPlan:
    """Coordinate descent, and then Newton's method."""

    #: The most rounds of the first, and the factor by which each must cut the gap.
    rounds: int
    least_progress: float
    #: The second rounds the loss at least this widely at first.
    least_width: float


def linear_plan(n_rows: float, width: int, entries: float, stiffness: float, is_squared: bool) -> LinearPlan:
    """`entries` and `stiffness`, which is C‖x‖², are a row's means. The latter slows the sweeps."""
    n_steps, entry_cost = SQUARED_STEPS if is_squared else HINGE_STEPS, _entry_cost(width, entries)
    scatter_cost = n_rows * min(width**2, 20 * entries**2)
    n_curved = n_rows / 2 if is_squared else min(n_rows / 2, width)
    system_costs = _newton_costs(n_curved, width, entries)
    newton_cost = n_steps * (NEWTON_OVERHEAD + n_rows * (NEWTON_ROW_COST + entry_cost)) + min(
        scatter_cost + n_steps * width**3 / 3, n_steps * system_costs[1], n_steps * system_costs[2]
    )
    sweep_cost = n_rows * (VISIT_COST + 3 * entry_cost)
    # With more features than rows, the rows' Gram matrix is seldom near singular, whatever C is.
    n_sweeps = 5 + (10 * stiffness if n_rows > 2 * width else min(10 * stiffness, 10))
    # Sweeps jump about in memory. Conjugate gradients read it in order, and on tall tables need few steps.
    is_uncached = (
        is_squared and n_rows > 2 * width and entries < width - 1 and n_rows * entries > CACHED_ENTRIES
    )
    is_swept = not is_uncached and n_sweeps * sweep_cost < newton_cost
    rounds = int(newton_cost / (3 * sweep_cost + NEWTON_OVERHEAD)) + 2 if is_swept else 0
    return LinearPlan(rounds, 2.0 if is_squared else 1.2, stiffness / STIFFNESS_PER_WIDTH)


def classes_at_once(n_classes: int, n_rows: int, entries: int) -> int:
    """A small problem is mostly Python, and threads that take turns at that are slower than one."""
    return n_classes if entries + 20 * n_rows > 250_000 else 1


def newton_method(n_curved: int, width: int, entries: float) -> Method:
    """Choose how to take a linear SVM's Newton step, when so many rows, of so many entries, are curved."""
    costs = _newton_costs(n_curved, width, entries)
    return (Method.NEWTON_BY_COLUMNS, Method.NEWTON_BY_ROWS, Method.NEWTON_BY_ITERATION)[
        costs.index(min(costs))
    ]


def _newton_costs(n_curved: float, width: int, entries: float) -> tuple[float, float, float]:
    gram_cost = n_curved * width * (n_curved / 2 + 30)
    if entries < width - 1:
        gram_cost = (
            n_curved * entries * (INDEXING_COST + n_curved * SPARSE_ENTRY_COST * max(entries / width, 0.1))
        )
    # The Hessian changes by a share of the rows. Conjugate gradients are inexact, so Newton takes more steps.
    return (
        width**3 / 3 + n_curved * min(width**2, 20 * entries**2) / 10,
        n_curved**3 / 3 + gram_cost + NEWTON_OVERHEAD,
        2 * CG_STEPS * (2 * n_curved * _entry_cost(width, entries) + 200 * width + NEWTON_OVERHEAD / 2),
    )


def _entry_cost(width: int, entries: float) -> float:
    """Return the cost of a row's dot product."""
    return entries * (SPARSE_ENTRY_COST if entries < width - 1 else DENSE_ENTRY_COST)


#: A proximal Newton step makes at most this many sweeps.
MOST_LASSO_SWEEPS = 200


def lasso_sweeps(n_variables: int, n_rows: int, entries: int, n_scores: int, least: int) -> tuple[int, bool]:
    """Return the sweeps over the columns that cost as much as their Hessian, and whether that follows."""
    if n_variables > MOST_HESSIAN_WEIGHTS:
        return MOST_LASSO_SWEEPS, False
    # Several scores are coupled through dense rows.
    sparse_cost = 20 * entries**2 / n_rows if n_scores == 1 else inf
    hessian_cost = min(n_variables * n_rows * (n_variables / 2 + 20), sparse_cost) + n_variables**3
    entry_cost = SPARSE_ENTRY_COST if entries < n_variables * n_rows else DENSE_ENTRY_COST
    n_sweeps = int(hessian_cost / (2 * entry_cost * entries + NEWTON_OVERHEAD / 10))
    return (min(n_sweeps, MOST_LASSO_SWEEPS) if n_sweeps >= least else 0), True


def least_lasso_sweeps(n_steps: int, took_hessian: bool) -> int:
    """Return how many sweeps the next step is likely to need. With less time than that, it makes none."""
    # So many steps show poor conditioning, under which a sweep gains little and so seems to be done.
    return MOST_LASSO_SWEEPS if n_steps >= 20 else 12 if took_hessian else 3


def is_worth_narrowing(width: int, entries: Indices, columns: Indices) -> bool:
    """Say whether to copy some columns for their Hessian, or else take it from that of all the columns."""
    return width > max(3 * len(columns), 100) or bool(3 * entries[columns].sum() < 2 * entries.sum())
