"""Every choice of method for a kernel SVM, from sizes and costs: never from a clock or a count of threads.

So a fit repeats exactly. Cheap methods go first, for a budget that the next method's cost sets.
"""

from dataclasses import dataclass, replace
from enum import Enum, auto
from math import inf, isqrt

from sklearn_foundations._gram.few_rows import MOST_FITTED_ROWS
from sklearn_foundations._gram.matrix import Traits
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._plan.primal import DENSE_ENTRY_COST, NEWTON_OVERHEAD, NEWTON_ROW_COST
from sklearn_foundations._solvers.dual.problem import Settings

#: Up to this many variables, SMO on all of them ends an easy problem before a working set could be chosen.
MOST_SMO_VARIABLES = 1500
#: A smaller working set spends most of its time in Python.
LEAST_SET_SIZE, SET_SIZE = 320, 1024
#: A smaller chunk is no better than a working set.
LEAST_CHUNK_SIZE = 1024
#: With fewer variables, or fewer than so many times a Gauss transform's cost, chunks gain nothing by it.
LEAST_TRANSFORMED_VARIABLES, TRANSFORMS_WORTH_CHUNKS = 50_000, 50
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
#: Under a linear kernel, a stage's steps times the variables. The rest of a small fit takes about as long.
MOST_PLAIN_WORK = 150_000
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
    #: The most variables in a chunk, and in the first, which only shows where the others lie.
    chunk_size: int
    sample_size: int


def plan(
    n: int, has_zero_sum: bool, traits: Traits, settings: Settings, is_warm: bool, is_capped: bool
) -> Plan:
    """Plan for n variables. `is_capped` means that huge bounds are replaced by lower ones for now."""
    first: tuple[Phase, ...] = ()
    is_small, chunk_size = traits.has_row_source and n <= MOST_SMO_VARIABLES, isqrt(settings.cache_bytes // 4)
    if traits.n_features is not None and traits.n_features <= min(MOST_INTERIOR_POINT_FEATURES, n // 2):
        first = _on_few_features(n, traits.n_features, is_small, has_zero_sum, is_warm)
    elif is_small:
        first = (Phase(Method.SMO, smo_cost=SMO_STEP_COST * 2 * n * (n + 100)),)
    elif traits.n_features is not None:
        first = (Phase(Method.ON_FEATURES, LINEAR_STEPS),) if has_zero_sum else ()
    elif (
        n > max(LEAST_TRANSFORMED_VARIABLES, TRANSFORMS_WORTH_CHUNKS * traits.transform_cost)
        and not is_capped
    ):
        # A chunk's own entries then cost about as much as the transform after it.
        first, chunk_size = (Phase(Method.TRANSFORMED_CHUNKS),), isqrt(int(8 * n * traits.transform_cost))
    elif traits.has_float32 and not (is_warm or is_capped or settings.needs_every_residual):
        if is_worth_caching(traits):
            first = (Phase(Method.STORED_CHUNKS),) if chunk_size >= LEAST_CHUNK_SIZE else ()
        elif n >= LEAST_FLOAT32_VARIABLES:
            first = (Phase(Method.FLOAT32_DECOMPOSITION),)
    if traits.is_small:
        first = (Phase(Method.PLAIN_SMO, aim=first[0].aim), *first)
    # A cheaper entry repays its storing only if a long fit reads it many times.
    is_cached_late = traits.entry_cost > READING_COST and 4 * n * n <= settings.cache_bytes
    is_cached = is_worth_caching(traits) or (is_cached_late and not (traits.has_float32 or traits.n_features))
    return Plan(
        phases=(Phase(Method.QP),) if settings.uses_cvxopt else (*first, Phase(Method.DECOMPOSITION)),
        # A set's block costs its size squared, unless only the rows of variables that move are computed.
        set_size=SET_SIZE if traits.has_row_source else min(max(n // 16, LEAST_SET_SIZE), SET_SIZE),
        cache_entries=min(settings.cache_bytes // 8, n * n) if is_cached else 0,
        cache_after=0 if is_worth_caching(traits) else n // 1000 + 2,
        # A stored row is read whole, however few of its entries are wanted.
        shrinking_share=0.75 if settings.shrinking and traits.entry_cost > 0.0 else 0.0,
        chunk_size=min(chunk_size, n + 4),
        sample_size=min(chunk_size, max(n // 12, LEAST_SET_SIZE)),
    )


def chunk_plan(whole: Plan, traits: Traits) -> Plan:
    """Plan the working sets within a chunk, whose matrix has these traits."""
    shrinking_share = whole.shrinking_share if traits.entry_cost > 0.0 else 0.0
    return replace(whole, set_size=SET_SIZE, cache_entries=0, shrinking_share=shrinking_share)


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


def lone_plain_steps(n: int, is_needed: bool, traits: Traits) -> int:
    """Likewise for a problem by itself. Under a linear kernel, many steps show that many more will follow."""
    steps = plain_steps(n, is_needed)
    return steps if traits.n_features is None else min(steps, MOST_PLAIN_WORK // n)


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


def is_worth_sharing(traits: Traits, has_more_cores: bool) -> bool:
    """Say whether other processes can gain on this one's threads. Where products are quick, none can."""
    is_quick = traits.n_features is not None or traits.transform_cost < 10_000
    return not traits.is_thread_safe or (has_more_cores and not is_quick)


def hard_margin_samples(n: int) -> list[int]:
    """Return the rows of each class on which to try a hard margin first: a few show an overlap far sooner."""
    return [size for size in (100, 400) if 4 * size <= n]


def problems_at_once(n: int, traits: Traits, settings: Settings) -> int:
    """Small problems cannot keep the threads busy one by one. At worst, each holds its whole matrix twice."""
    return max(settings.cache_bytes // (16 * n * n), 1) if traits.is_thread_safe else 1


def runs_folds_at_once(n_rows: int, traits: Traits | None) -> bool:
    """A large fit keeps the threads busy by itself, and a cache for each fold would exceed ``cache_size``."""
    return n_rows <= 10_000 and (traits is None or (traits.is_thread_safe and not is_worth_caching(traits)))


def stores_values(n: int, traits: Traits, settings: Settings, most_rows_move: bool) -> bool:
    """Say whether a fit on n rows may keep kernel values, in a cache of columns or in a copy."""
    has_cache = plan(n, True, traits, settings, is_warm=False, is_capped=False).cache_entries > 0
    return has_cache or is_worth_copying(n, n, traits, settings, most_rows_move)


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
