"""Every choice of method for the linear learners. Costs are in units of BLAS's multiply-adds."""

from dataclasses import dataclass, replace
from math import inf

import numpy as np

from sklearn_foundations._core.types import Vector
from sklearn_foundations._linalg.design_matrix import DesignMatrix
from sklearn_foundations._native.lasso import LEAST_SWEEPS
from sklearn_foundations._native.rows import SPARSE_PRODUCT_COST
from sklearn_foundations._native.svm_l1 import SweepLimits
from sklearn_foundations._plan.methods import Method

#: The cost of an entry in a pass over the rows.
DENSE_ENTRY_COST = 10
SPARSE_ENTRY_COST = 30
#: A Hessian has at most this many rows; and if every step needs one, at most the second.
MOST_HESSIAN_WEIGHTS = 2500
MOST_NEWTON_WEIGHTS = 1000


def repeated_sizes(design: DesignMatrix, row_weights: Vector) -> tuple[float, float]:
    """Return the number of rows and a row's mean entries. Whole weights count as repeats, for one plan."""
    counts = row_weights if (row_weights == np.rint(row_weights)).all() else np.sign(row_weights)
    n_rows = float(counts.sum())
    entries = float(counts @ np.diff(design.table.indptr)) / n_rows if design.is_sparse else design.entries
    return n_rows, entries


#: Newton's method seldom takes more steps, so this many of ``max_iter`` are kept for it.
NEWTON_STEPS = 50
#: A Hessian serves this many steps nearly as well as new ones would.
STEPS_PER_HESSIAN = 3
#: The cost of a score's exponential, and of the Python of one logistic step.
SCORE_COST = 100
STEP_OVERHEAD = 3_000_000


@dataclass(frozen=True)
class LogisticPlan:
    #: Steps for each Hessian: 1 in Newton's method, and infinity in L-BFGS.
    interval: float
    #: From this step on, the interval is 1.
    newton_from: float = inf

    @property
    def needs_merging(self) -> bool:
        """In over 50 steps, L-BFGS magnifies rounding errors enough to tell weights from repeats."""
        return self.interval > 50

    def is_hessian_due(self, n_steps: int) -> bool:
        return (n_steps + 1) % self.interval == 0 or n_steps >= self.newton_from

    def is_diagonal_due(self, n_steps: int) -> bool:
        """The Hessian's diagonal costs a step or two, and changes less and less."""
        return n_steps in (4, 12, 36, 108) and 2 * n_steps < min(self.interval, self.newton_from)


def logistic_plan(
    design: DesignMatrix, row_weights: Vector, n_scores: int, max_iter: int, has_penalty: bool
) -> LogisticPlan:
    """Take steps of L-BFGS until they have cost as much as a Hessian."""
    n_rows, entries = repeated_sizes(design, row_weights)
    n_weights = design.width * n_scores
    if design.is_sparse:
        row_pass = SPARSE_ENTRY_COST * entries * n_scores
        row_hessian = row_pass * entries * n_scores / 3
    else:
        row_pass = design.width * (DENSE_ENTRY_COST + 3 * n_scores)
        row_hessian = n_weights * (n_weights / 2 + 20)
    # Without a penalty, only Newton's steps show whether there is a minimum.
    needs_newton = not has_penalty or max_iter <= NEWTON_STEPS
    if n_weights > (MOST_NEWTON_WEIGHTS if needs_newton else MOST_HESSIAN_WEIGHTS):
        return LogisticPlan(inf)
    step_cost = n_rows * (row_pass + SCORE_COST * n_scores) + STEP_OVERHEAD
    hessian_steps = (n_rows * row_hessian + n_weights**2 * (n_weights / 3 + 200)) / step_cost
    if needs_newton or hessian_steps < 0.25:
        return LogisticPlan(1)
    return LogisticPlan(STEPS_PER_HESSIAN + int(hessian_steps), max_iter - NEWTON_STEPS)


#: Sparse least squares holds a dense factor with at most this many rows and columns.
MAX_SPARSE_FACTOR = 2000


def least_squares_method(design: DesignMatrix) -> Method:
    n_rows, n_columns = design.table.shape
    if not design.is_sparse or n_columns <= min(n_rows, MAX_SPARSE_FACTOR) or n_rows * n_columns <= 2**18:
        return Method.LEAST_SQUARES_BY_COLUMNS
    return Method.LEAST_SQUARES_BY_ROWS if n_rows <= MAX_SPARSE_FACTOR else Method.LEAST_SQUARES_BY_ITERATION


#: The cost of the Python of a linear SVM's Newton step, and of what it does with each row.
NEWTON_OVERHEAD = 2_500_000
NEWTON_ROW_COST = 300
#: The cost of a visit of coordinate descent to a row, besides its entries.
VISIT_COST = 800
#: More sparse entries than this outgrow the processor's caches.
CACHED_ENTRIES = 2**22
#: A round of coordinate descent visits at most as many rows as so many whole sweeps.
SWEEPS_PER_ROUND = 10
#: The cost of the Python of a round of coordinate descent, and of the whole method in a few rounds.
ROUND_OVERHEAD = 1_500_000
DESCENT_OVERHEAD = 5_000_000
#: A trial of coordinate descent costs about so many sweeps, and may take this share of Newton's time.
TRIAL_SWEEPS = 2
TRIAL_SHARE = 0.2
#: Conjugate gradients on the free rows cost about so many rounds, and this much Python.
FREE_ROWS_COST = 8
FREE_ROWS_OVERHEAD = 100_000_000
#: Compiled steps have no Python, but their products lack threads and the symmetric routines of BLAS.
COMPILED_SLOWDOWN = 1.25
#: The cost of sorting a sparse entry into an inverted index, and of finding its list there.
INDEXING_COST = 2000
#: Newton's method takes few steps from w = 0 while C‖x‖² is at most this many times the smoothing.
STIFFNESS_PER_SMOOTHING = 10_000
MOST_ROWS_PER_WIDE_COLUMN = 4
ROUNDS_BEFORE_WORKING_SETS = 20
NEWTON_METHODS = (Method.NEWTON_BY_COLUMNS, Method.NEWTON_BY_ROWS, Method.NEWTON_BY_ITERATION)


@dataclass(frozen=True)
class LinearPlan:
    """For the linear SVM with the L2 penalty: coordinate descent, and then Newton's method."""

    #: The most rounds of the first, and the factor by which each must cut the gap.
    rounds: int
    least_progress: float
    #: The second smooths the loss at least this much at first, and takes each step by one of these, if any.
    least_smoothing: float
    newton_methods: tuple[Method, ...] = NEWTON_METHODS
    #: Whether compiled code takes whole steps instead, by the columns and on one thread.
    is_compiled: bool = False
    #: Unless this is infinite, the first is on trial, and ends if it finds more support vectors.
    most_support: float = inf
    #: If the first would stall, or need more rounds than this, conjugate gradients on the free rows help.
    most_slow_rounds: float = inf

    @property
    def is_trial(self) -> bool:
        return self.most_support < inf

    def are_sweeps_slow(self, last_gap: float, gap: float, allowed_gap: float) -> bool:
        if self.most_slow_rounds == inf:
            return False
        kept_share = gap / last_gap
        return kept_share * self.least_progress > 1.0 or gap * kept_share**self.most_slow_rounds > allowed_gap

    def newton_method(self, design: DesignMatrix, n_curved: int) -> Method:
        """Return the cheapest, when the loss is curved on so many rows."""
        costs = _newton_costs(n_curved, design.width, design.entries)
        return min(self.newton_methods, key=lambda method: costs[NEWTON_METHODS.index(method)])


def linear_plan(
    n_rows: float, width: int, entries: float, stiffness: float, is_squared: bool, may_be_separable: bool
) -> LinearPlan:
    """Start with coordinate descent if it should be cheaper. It is slowed by `stiffness`, the mean C‖x‖²."""
    n_steps = 7 if is_squared else 30
    step_cost, is_compiled = _newton_step_cost(n_rows, width, entries, n_steps, is_squared)
    newton_cost = n_steps * step_cost
    sweep_cost = n_rows * (VISIT_COST + 3 * _dot_cost(width, entries))
    is_tall = n_rows > 2 * width
    is_sparse = _is_sparse(width, entries)
    # With more features than rows, the rows' Gram matrix is seldom near singular, whatever C is.
    n_sweeps = 5 + (10 * stiffness if is_tall else min(10 * stiffness, 10))
    round_cost = SWEEPS_PER_ROUND * sweep_cost + ROUND_OVERHEAD
    plan = LinearPlan(
        rounds=int(newton_cost / (3 * sweep_cost + ROUND_OVERHEAD)) + 2,
        least_progress=2.0 if is_squared else 1.2,
        least_smoothing=stiffness / STIFFNESS_PER_SMOOTHING,
        is_compiled=is_compiled,
        most_slow_rounds=FREE_ROWS_COST + FREE_ROWS_OVERHEAD / round_cost if is_sparse else inf,
    )
    # Sweeps visit the rows at random. Conjugate gradients read them in order, and need few steps if tall.
    if is_squared and is_tall and is_sparse and n_rows * entries > CACHED_ENTRIES:
        return replace(plan, rounds=0)
    if n_sweeps * sweep_cost + DESCENT_OVERHEAD < newton_cost:
        return plan
    # Where few rows are support vectors, sweeps soon skip the others, and cost far less than was assumed.
    if (
        may_be_separable
        and not is_squared
        and TRIAL_SWEEPS * sweep_cost + DESCENT_OVERHEAD < TRIAL_SHARE * newton_cost
    ):
        return replace(plan, most_support=min(2 * width, n_rows / 2))
    return replace(plan, rounds=0)


def _newton_step_cost(
    n_rows: float, width: int, entries: float, n_steps: int, is_squared: bool
) -> tuple[float, bool]:
    """Return the cost of a mean step, and whether compiled code takes it."""
    _, by_rows, by_iteration = _newton_costs(min(n_rows / 2, inf if is_squared else width), width, entries)
    by_columns = n_rows * _scatter_cost(width, entries) / n_steps + width**3 / 3
    passes = n_rows * (NEWTON_ROW_COST + _dot_cost(width, entries))
    in_python = NEWTON_OVERHEAD + passes + min(by_columns, by_rows, by_iteration)
    compiled = COMPILED_SLOWDOWN * (passes + by_columns)
    return min(in_python, compiled), compiled < in_python


def linear_kernel_plan(n_rows: int, width: int, entries: float, stiffness: float) -> LinearPlan:
    """On wide rows most support vectors are free, and working sets finish far sooner than Newton's method."""
    plan = linear_plan(n_rows, width, entries, stiffness, is_squared=False, may_be_separable=False)
    if width > MOST_NEWTON_WEIGHTS and n_rows <= MOST_ROWS_PER_WIDE_COLUMN * width:
        return replace(plan, rounds=plan.rounds or ROUNDS_BEFORE_WORKING_SETS, newton_methods=())
    return plan


def heavy_columns(design: DesignMatrix) -> int:
    """Return how many a preconditioner holds exactly. Their factor then costs as much to read as the rows."""
    return min(int(design.table.size**0.5), MOST_HESSIAN_WEIGHTS, design.width - 2)


def may_have_many_empty_columns(design: DesignMatrix) -> bool:
    """Otherwise, looking for them would take a linear SVM longer than keeping them does."""
    return design.table.size <= 4 * design.width


def classes_at_once(design: DesignMatrix, n_classes: int) -> int:
    """A small problem is mostly Python, and threads that take turns at that are slower than one."""
    return n_classes if design.table.size + 20 * design.n_rows > 250_000 else 1


def _newton_costs(n_curved: float, width: int, entries: float) -> tuple[float, float, float]:
    """Return the cost of a step by each of `NEWTON_METHODS`."""
    gram_cost = n_curved * width * (n_curved / 2 + 30)
    if _is_sparse(width, entries):
        pairing_cost = n_curved * SPARSE_ENTRY_COST * max(entries / width, 0.1)
        gram_cost = n_curved * entries * (INDEXING_COST + pairing_cost)
    # A tenth of the rows change the Hessian. Conjugate gradients take some 30 steps, and being inexact, they
    # double Newton's.
    return (
        width**3 / 3 + n_curved * _scatter_cost(width, entries) / 10,
        n_curved**3 / 3 + gram_cost + NEWTON_OVERHEAD,
        60 * (2 * n_curved * _dot_cost(width, entries) + 200 * width + NEWTON_OVERHEAD / 2),
    )


def _is_sparse(width: int, entries: float) -> bool:
    return entries < width - 1


def _dot_cost(width: int, entries: float) -> float:
    return entries * (SPARSE_ENTRY_COST if _is_sparse(width, entries) else DENSE_ENTRY_COST)


def _scatter_cost(width: int, entries: float) -> float:
    return min(width**2, SPARSE_PRODUCT_COST * entries**2)


@dataclass(frozen=True)
class LassoPlan:
    """For a step under the L1 penalty: sweep the columns until that has cost as much as their Hessian."""

    most_sweeps: int = 200
    most_hessian_weights: int = MOST_HESSIAN_WEIGHTS
    #: Whether compiled code takes whole steps, on one thread. Only the linear SVM has such code.
    is_compiled: bool = False

    def limits(self, design: DesignMatrix) -> SweepLimits:
        """Compiled code weighs the costs of each step itself, as `sweeps` does."""
        entry_cost = SPARSE_ENTRY_COST if design.is_sparse else DENSE_ENTRY_COST
        return SweepLimits(float(entry_cost), self.most_sweeps, self.most_hessian_weights)

    def sweeps(self, n_steps: int, n_weights: int, entries: int, n_rows: int, n_scores: int) -> int:
        """Return the most for a step on so many weights, whose columns have so many entries in all."""
        if n_weights > self.most_hessian_weights:
            return self.most_sweeps
        # Several scores are coupled through dense rows.
        sparse_cost = SPARSE_PRODUCT_COST * entries**2 / n_rows if n_scores == 1 else inf
        hessian_cost = min(n_weights * n_rows * (n_weights / 2 + 20), sparse_cost) + n_weights**3
        entry_cost = SPARSE_ENTRY_COST if entries < n_weights * n_rows else DENSE_ENTRY_COST
        n_sweeps = int(hessian_cost / (2 * entry_cost * entries + NEWTON_OVERHEAD / 10))
        # Twenty steps show poor conditioning, under which a sweep gains little and so seems to be done.
        n_needed = self.most_sweeps if n_steps >= 20 else LEAST_SWEEPS
        return min(n_sweeps, self.most_sweeps) if n_sweeps >= n_needed else 0


#: Compiled code takes whole steps under the L1 penalty, unless a pass over the table or the greatest Hessian
#: would cost more than these, and so gain more from threads than it loses to Python.
MOST_COMPILED_PASS = 40_000_000
MOST_COMPILED_HESSIAN = 200_000_000


def l1_plan(design: DesignMatrix) -> LassoPlan:
    n_weights = min(design.width, design.n_rows)
    pass_cost = design.n_rows * (NEWTON_ROW_COST + _dot_cost(design.width, design.entries))
    hessian_cost = design.n_rows * _scatter_cost(n_weights, design.entries) + n_weights**3 / 3
    return LassoPlan(is_compiled=pass_cost <= MOST_COMPILED_PASS and hessian_cost <= MOST_COMPILED_HESSIAN)
