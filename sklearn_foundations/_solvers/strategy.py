"""Every choice of method, from sizes and costs alone: never from a clock or a count of threads.

So a fit repeats exactly. Cheap methods go first, for a budget that the next method's cost sets.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from math import inf

from sklearn_foundations._core.types import Indices
from sklearn_foundations._gram.few_rows import MOST_FITTED_ROWS
from sklearn_foundations._gram.matrix import Traits
from sklearn_foundations._solvers.problem import Method, Settings

#: Up to this many variables, SMO on all of them ends an easy problem before a working set could be chosen.
MOST_SMO_VARIABLES = 1500
#: A smaller working set spends most of its time in Python.
LEAST_SET_SIZE = 320
#: With fewer variables, rescoring in float64 costs more than float32 saves.
LEAST_FLOAT32_VARIABLES = 2500
#: In multiply-adds: storing an entry in fresh memory, reading it again, and a kernel's work on a dot product.
COST_WORTH_CACHING, READING_COST, PROFILE_COST = 100, 30, 50
#: Interior points cost n d² a step at any C, which beats working sets up to about this d.
MOST_INTERIOR_POINT_FEATURES = 1000
#: In multiply-adds: what such a step costs besides, once and for each row; and SMO's step, for each variable.
INTERIOR_POINT_OVERHEAD, INTERIOR_POINT_ROW_COST, SMO_STEP_COST = 3_000_000, 1000, 10
#: SMO gets this many multiply-adds for the first working set on the features, which only gauges the problem.
FIRST_SET_COST = 10_000_000
#: Where no more than this share of rows are support vectors, steps on the features are many more.
SUPPORT_SHARE = 1 / 12
#: The linear SVM's methods seldom need more steps.
LINEAR_STEPS = 300
#: On a working set, this many steps of SMO for each variable take about as long as interior points do.
SMO_STEPS_PER_VARIABLE = 200
#: Plain SMO ends ordinary small problems in fewer steps than this for each variable.
PLAIN_STEPS_PER_VARIABLE = 10
#: SMO runs in float32 while its error, expected and then seen, is under this share of the violation.
FLOAT32_ERROR_SHARE = 0.1


@dataclass(frozen=True)
class Phase:
    method: Method
    #: The most iterations.
    limit: int = 2**62
    #: It is skipped if more variables than this lie inside the margin.
    most_inside: float = inf
    #: The share of `tol` that SMO aims for.
    aim: float = 0.9
    #: It ends when the problem has more support vectors, or a stage of SMO takes more multiply-adds.
    most_support: float = inf
    smo_cost: float = inf


@dataclass(frozen=True)
class Plan:
    """The phases run in order, until the KKT conditions hold."""

    phases: tuple[Phase, ...]
    #: The size of a working set while few variables are free.
    set_size: int
    #: The size of the cache of columns, and the iterations before it is used.
    cache_entries: int
    cache_after: int
    #: Inactive variables are set aside once the active ones are no more than this share.
    shrinking_share: float


def plan(
    n: int, has_zero_sum: bool, traits: Traits, settings: Settings, is_warm: bool, is_capped: bool
) -> Plan:
    """Plan for n variables. `is_capped` means that huge bounds are replaced by lower ones for now."""
    first: tuple[Phase, ...] = ()
    is_small = traits.has_row_source and n <= MOST_SMO_VARIABLES
    if traits.n_features is not None and traits.n_features <= min(MOST_INTERIOR_POINT_FEATURES, n // 2):
        first = _on_few_features(n, traits.n_features, is_small, has_zero_sum, is_warm)
    elif is_small:
        first = (Phase(Method.SMO, smo_cost=SMO_STEP_COST * 2 * n * (n + 100)),)
    elif traits.n_features is not None:
        first = (Phase(Method.ON_FEATURES, LINEAR_STEPS),) if has_zero_sum else ()
    elif traits.has_float32 and n >= LEAST_FLOAT32_VARIABLES:
        is_allowed = not (is_warm or is_capped or settings.needs_every_residual)
        first = (Phase(Method.FLOAT32_DECOMPOSITION),) if is_allowed else ()
    if traits.is_small:
        first = (Phase(Method.PLAIN_SMO, aim=first[0].aim), *first)
    # A cheaper entry repays its storing only if a long fit reads it many times.
    is_cached_late = traits.entry_cost > READING_COST and 4 * n * n <= settings.cache_bytes
    is_cached = is_worth_caching(traits) or (is_cached_late and not (traits.has_float32 or traits.n_features))
    return Plan(
        phases=(Phase(Method.QP),) if settings.uses_cvxopt else (*first, Phase(Method.DECOMPOSITION)),
        # A set's block costs its size squared, unless only the rows of variables that move are computed.
        set_size=1024 if traits.has_row_source else min(max(n // 16, LEAST_SET_SIZE), 1024),
        cache_entries=min(settings.cache_bytes // 8, n * n) if is_cached else 0,
        cache_after=0 if is_worth_caching(traits) else n // 1000 + 2,
        # A stored row is read whole, however few of its entries are wanted.
        shrinking_share=0.75 if settings.shrinking and traits.entry_cost > 0.0 else 0.0,
    )


def _on_few_features(n: int, d: int, is_small: bool, has_zero_sum: bool, is_warm: bool) -> tuple[Phase, ...]:
    """Return a linear kernel's trials, the linear SVM's plan, and interior points, which end any problem."""
    step_cost = INTERIOR_POINT_OVERHEAD + n * (INTERIOR_POINT_ROW_COST + d * d)
    # SMO aims to be as exact as interior points.
    trials = [Phase(Method.SMO, aim=1e-4, smo_cost=8 * step_cost)]
    if not is_small:
        # Working sets cost a few columns for each support vector, and the first shows how many there will be.
        most_support = max(min(9 * step_cost / (n * (d + 20)), 1200), SUPPORT_SHARE * n)
        # A rough margin holds more rows than the optimum's. Even if the classes lie far apart, it rests on
        # about d / 2 of the set's thousand rows, and a like share of all the others falls inside it.
        most_inside = 1.5 * most_support + n * d / 2000
        trials = [] if is_warm else [Phase(Method.DECOMPOSITION, 1, smo_cost=FIRST_SET_COST)]
        # A stage of SMO may take as long as a few of the Newton steps that would follow.
        smo_cost = 4 * (NEWTON_OVERHEAD + n * (NEWTON_ROW_COST + DENSE_ENTRY_COST * d))
        trials.append(
            Phase(Method.DECOMPOSITION, 30, most_inside, most_support=most_support, smo_cost=smo_cost)
        )
    trials += [Phase(Method.ON_FEATURES, LINEAR_STEPS)] * has_zero_sum
    return (*trials, Phase(Method.INTERIOR_POINT))


def smo_steps(cost: float, n: int) -> int:
    """Return how many steps on n variables take about so many multiply-adds."""
    return int(cost / (SMO_STEP_COST * (n + 100)))


def plain_steps(n: int, is_needed: bool = True) -> int:
    """Return the steps of plain SMO in one stage. A problem that outlasts them repays quicker methods."""
    return PLAIN_STEPS_PER_VARIABLE * (n + 100) if is_needed else 2 * (n + 100)


def polishing_steps(n: int) -> int:
    """Below `tol`, a stage of SMO is worth only as long as one step of interior points."""
    return smo_steps(INTERIOR_POINT_OVERHEAD, n)


def set_steps(phase: Phase, size: int) -> int:
    """Return the most steps of SMO in one stage on a working set."""
    return smo_steps(phase.smo_cost, size) if phase.smo_cost < inf else SMO_STEPS_PER_VARIABLE * size


def is_worth_caching(traits: Traits) -> bool:
    # On the features, a product costs one pass over the rows, however many columns take part.
    return traits.entry_cost > COST_WORTH_CACHING and traits.n_features is None


def working_set_size(plan: Plan, n_free: int, n_active: int) -> int:
    """Free variables pull on one another, so a set that holds them all ends in far fewer iterations."""
    size = min(max(int(1.3 * n_free), plan.set_size), 2048)
    # One somewhat larger block is cheaper than many sets that each hold most of its variables.
    return n_active if n_active <= 1.5 * size else size


def solves_set_in_float32(traits: Traits, largest_entry: float, error_share: float) -> bool:
    """The entries must stay far from both ends of float32's range."""
    has_source = traits.has_row_source and (traits.has_float32 or traits.entry_cost == 0.0)
    return has_source and 1e-15 < largest_entry < 1e15 and error_share <= FLOAT32_ERROR_SHARE


def is_quicker_whole(traits: Traits, moving_share: float = 1.0) -> bool:
    """Say whether one product of tables gives a block sooner than so many of its rows come one by one."""
    return moving_share * traits.entry_cost > READING_COST and traits.n_features is None


def batch_size(n: int) -> int:
    """Return how many problems of up to n variables to solve in one call: enough to spread its cost."""
    return max(2**13 // n, 1)


def batch_steps(n_problems: int, n: int, traits: Traits, settings: Settings) -> int:
    """Return SMO's steps for each problem of a batch, which last as long as interior points; or 0."""
    if n_problems == 1 or n > MOST_SMO_VARIABLES or settings.uses_cvxopt or not traits.has_row_source:
        return 0
    return plain_steps(n) if traits.is_small else max(smo_steps(30 * INTERIOR_POINT_OVERHEAD, n), 20 * n)


def is_worth_copying(
    n_rows: int, n: int, traits: Traits, settings: Settings, most_rows_move: bool = False
) -> bool:
    """Say whether to compute a triangle of K first, on the rows that problems of up to n variables share.

    It must cost each no more than a few working sets' columns; or where entries are slow, one set's block.
    """
    is_on_demand = traits.has_row_source and not (most_rows_move and is_quicker_whole(traits))
    if is_on_demand or traits.entry_cost == 0.0 or settings.uses_cvxopt:
        return False
    cost = traits.entry_cost + PROFILE_COST
    most = 6 * LEAST_SET_SIZE * cost / (cost + COST_WORTH_CACHING) if cost < inf else 1.5 * LEAST_SET_SIZE
    return n <= most and fits_cache(n_rows, settings.cache_bytes)


def fits_cache(n_rows: int, cache_bytes: int) -> bool:
    return 8 * n_rows**2 <= cache_bytes


def hard_margin_samples(n: int) -> list[int]:
    """Return the rows of each class on which to try a hard margin first: a few show an overlap far sooner."""
    return [size for size in (100, 400) if 4 * size <= n]


def problems_at_once(n: int, traits: Traits, settings: Settings) -> int:
    """Small problems cannot keep the threads busy one by one. At worst, each holds its whole matrix twice."""
    return max(settings.cache_bytes // (16 * n * n), 1) if traits.is_thread_safe else 1


def runs_folds_at_once(n_rows: int, traits: Traits | None) -> bool:
    """A large fit keeps the threads busy by itself, and a cache for each fold would exceed ``cache_size``."""
    return n_rows <= 10_000 and (traits is None or (traits.is_thread_safe and not is_worth_caching(traits)))


def runs_linear_folds_at_once(n_bytes: int) -> bool:
    """A small problem is mostly Python, and threads that take turns at that are slower than one."""
    return n_bytes > 2**20


class Storage(Enum):
    """How the fits of a search share a kernel's values."""

    NONE = auto()
    COLUMNS = auto()
    FLOAT64 = auto()
    INT32 = auto()


def storage(
    n_rows: int, is_common: bool, traits: Traits, cache_bytes: int, is_int32_accurate: bool
) -> Storage:
    """`is_common` says that the matrix serves every fold, and not just one path."""
    is_int32_accurate = is_int32_accurate and n_rows > MOST_FITTED_ROWS
    n_bytes = (4 if is_int32_accurate else 8) * (n_rows**2 + 1)
    # A cheap entry is computed about as often as it would be written, and one path leaves threads idle.
    is_cheap = traits.has_row_source and traits.entry_cost <= READING_COST
    if traits.n_features is not None or (is_cheap and not is_common and 2 * n_bytes > cache_bytes):
        return Storage.NONE
    if n_bytes <= cache_bytes:
        return Storage.INT32 if is_int32_accurate else Storage.FLOAT64
    # With room for under a quarter of the columns, a fit does better to cache those of its active rows.
    return Storage.COLUMNS if is_worth_caching(traits) and cache_bytes >= 2 * n_rows**2 else Storage.NONE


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


def linear_plan(
    n_rows: float, width: int, entries: float, stiffness: float, is_squared: bool, has_rows: bool = True
) -> LinearPlan:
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
    is_swept = has_rows and not is_uncached and n_sweeps * sweep_cost < newton_cost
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
