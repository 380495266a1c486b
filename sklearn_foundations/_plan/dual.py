"""The plan of a kernel SVM's fit. Cheap methods go first, for a budget that the next method's cost sets."""

import math
from dataclasses import replace

import numpy as np
from scipy.sparse import issparse

from sklearn_foundations._core.types import Table
from sklearn_foundations._gram.forms import ENTRIES_PER_CALL, Distances, DotProducts, Form
from sklearn_foundations._plan.entries import MOST_FITTED_ROWS, Costs, Entries, choose_entries, costs_of
from sklearn_foundations._plan.methods import Method
from sklearn_foundations._plan.plan import UNLIMITED, Phase, Plan, Settings, Sizes, Storage

#: Up to this many variables, SMO on all of them ends an easy problem before a working set could be chosen.
MOST_SMO_VARIABLES = 1500
#: On a few variables, more steps cost less than the second round that a small gap often needs.
FEW_VARIABLES = 32
#: So many variables, in several problems, spread the cost of a call.
BATCH_VARIABLES = 2**13
SET_SIZE = 1024
#: This is as quick on stored values, and takes less memory. It also takes fewer of a user's values.
SMALL_SET_SIZE = 512
#: A smaller working set spends most of its time in Python.
LEAST_SET_SIZE = 320
#: A smaller chunk is no better than a working set.
LEAST_CHUNK_SIZE = 1024
#: With fewer variables, or fewer than so many times a Gauss transform's cost, chunks gain nothing by it.
LEAST_TRANSFORMED_VARIABLES = 50_000
TRANSFORMS_WORTH_CHUNKS = 50
#: With fewer variables, rescoring in float64 costs more than float32 saves.
LEAST_FLOAT32_VARIABLES = 2500
#: Interior points cost n d² a step at any C, which beats working sets up to about this d.
MOST_INTERIOR_POINT_FEATURES = 1000
#: Under a linear kernel, so many working sets, of so many steps, end a problem whose classes lie far apart.
TRIAL_SETS = 12
TRIAL_STEPS = 1000
#: The linear SVM's methods seldom need more steps.
LINEAR_STEPS = 300
#: A smaller copy of the rows is worth its memory, since it is read in order.
LEAST_BYTES_IN_PLACE = 2**25
#: A triangle is computed in bands of so many columns; or if a user's code is called, of the second.
BAND_WIDTH = 256
CALLED_BAND_WIDTH = 384
#: Where each entry is a call, there are at least so many bands.
LEAST_BANDS = 16

# The costs below are in multiply-adds.
#: Storing an entry in fresh memory; reading it again; and a kernel's work on a dot product.
STORING_COST = 100
READING_COST = 30
PROFILE_COST = 50
#: A step of interior points, besides n d²: once, and for each row.
INTERIOR_POINT_OVERHEAD = 3_000_000
INTERIOR_POINT_ROW_COST = 1000
#: A step of SMO, for each variable.
SMO_STEP_COST = 10
#: Sharing a product among threads repays the return to Python from about this size on.
THREAD_COST = 2**26


def plan_fit(
    form: Form,
    sizes: Sizes,
    settings: Settings,
    entries: Entries | None = None,
    storage: Storage | None = None,
) -> Plan:
    """Return the plan. If the entries or the storage are given, the rest is chosen to suit them."""
    entries = entries or choose_entries(form, settings.cache_bytes)
    computed = costs_of(form, entries)
    most_copied = _most_copied_rows(computed, settings)
    storage = storage or _storage(entries, sizes, most_copied, settings)
    costs = _once_stored(computed, storage)
    most_copied = sizes.variables_per_row * most_copied if storage is Storage.NONE else 0
    n = sizes.largest * sizes.variables_per_row
    chunk_size = math.isqrt(settings.cache_bytes // 4)
    if costs.transform < math.inf:
        # A chunk's own entries then cost about as much as the transform after it.
        chunk_size = math.isqrt(int(8 * n * costs.transform))
    n_small = MOST_SMO_VARIABLES if costs.has_rows else min(most_copied, MOST_SMO_VARIABLES)
    phases = _small_phases(n_small, storage, costs, sizes, settings) + _large_phases(
        n_small, costs, sizes, settings
    )
    is_batched = n <= n_small and costs.has_rows and not settings.uses_cvxopt
    # Compiled code computes a row's entries once for each of its variables, where Python does so once.
    compiled_entry = sizes.variables_per_row * (costs.entry + READING_COST)
    return Plan(
        entries=entries,
        storage=storage,
        costs=costs,
        phases=(Phase(Method.QP),)
        if settings.uses_cvxopt
        else tuple(one for one in phases if one.sizes.start <= n),
        most_copied=most_copied,
        band_width=_band_width(computed, sizes.largest if storage is Storage.NONE else sizes.n_rows),
        set_size=_set_size(computed, costs.has_rows, n),
        cache_entries=settings.cache_bytes // 8 if is_worth_caching(costs) else 0,
        # A stored row is read whole, however few of its entries are wanted.
        shrinking_share=0.75 if settings.shrinking and costs.entry > 0.0 else 0.0,
        most_compiled_entries=THREAD_COST / compiled_entry if costs.n_features is None else 0.0,
        chunk_size=chunk_size,
        batch_size=max(BATCH_VARIABLES // n, 1) if is_batched else 1,
        # At worst, a problem holds its whole matrix twice.
        batches_at_once=max(settings.cache_bytes // (16 * n * n), 1) if costs.is_thread_safe else 1,
    )


def on_stored_values(plan: Plan) -> Plan:
    """Return the plan for a problem, or a chunk of one, once its own part of the matrix is stored."""
    costs = _once_stored(plan.costs, Storage.WHOLE)
    return replace(
        plan,
        costs=costs,
        phases=tuple(one for one in plan.phases if one.method is not Method.STORED_CHUNKS),
        most_copied=0,
        set_size=SET_SIZE,
        cache_entries=0,
        shrinking_share=0.0,
        most_compiled_entries=THREAD_COST / READING_COST,
    )


def is_read_in_place(form: Form, plan: Plan, table: Table) -> bool:
    """Say whether to free the copy of the merged rows. Panels can read the user's `table` in any order."""
    if not (plan.entries is Entries.PANELS and isinstance(form, DotProducts | Distances)):
        return False
    is_centred = form.dot_products.is_linear or form.dot_products.X is not form.X
    is_alike = isinstance(form.X, np.ndarray) and table.dtype == np.float64 and not issparse(table)
    return is_alike and not is_centred and form.X.nbytes >= LEAST_BYTES_IN_PLACE


def first_chunk_size(plan: Plan, n_variables: int) -> int:
    return min(plan.chunk_size, max(n_variables // 12, LEAST_SET_SIZE))


def is_worth_caching(costs: Costs) -> bool:
    # On the features, a product costs one pass over the rows, however many columns take part.
    return costs.entry > STORING_COST and costs.n_features is None


def has_costly_products(plan: Plan, n_variables: int) -> bool:
    """Say whether a fit with a limit of time must set some aside for a product with K."""
    return plan.costs.entry > 0.0 and plan.costs.n_features is None and n_variables > MOST_SMO_VARIABLES


def hard_margin_samples(n_rows: int) -> list[int]:
    """Return the rows of each class on which to try a hard margin first: a few show an overlap far sooner."""
    return [size for size in (100, 400) if 4 * size <= n_rows]


def _most_copied_rows(costs: Costs, settings: Settings) -> int:
    """A triangle must cost no more than a few working sets' columns; or of slow entries, one set's block."""
    if costs.has_rows or costs.entry == 0.0 or settings.uses_cvxopt:
        return 0
    most_that_fit = math.isqrt(settings.cache_bytes // 8)
    if costs.is_called_in_bulk:
        return most_that_fit
    cost = costs.entry + PROFILE_COST
    n_sets = 6.0 * cost / (cost + STORING_COST) if cost < math.inf else 1.5
    return min(int(n_sets * LEAST_SET_SIZE), most_that_fit)


def _set_size(costs: Costs, has_rows: bool, n_variables: int) -> int:
    """A set's block costs its size squared, unless only the rows of variables that move are computed."""
    most = SMALL_SET_SIZE if costs.entry == 0.0 or costs.is_called_in_bulk else SET_SIZE
    return most if has_rows else min(max(n_variables // 16, LEAST_SET_SIZE), most)


def _band_width(costs: Costs, n_rows: int) -> int:
    """Each band repeats half a square, and takes a call or more."""
    if costs.is_thread_safe:
        return BAND_WIDTH
    n_bands = -(-n_rows // CALLED_BAND_WIDTH) if costs.is_called_in_bulk else LEAST_BANDS
    return min(-(-n_rows // n_bands), CALLED_BAND_WIDTH)


def is_one_call(n_rows: int, n_checked: int, has_processes: bool) -> bool:
    """Say whether a whole matrix costs no more than the Mercer check's block, and a triangle in bands."""
    return n_rows <= (n_checked if has_processes else min(2 * n_checked, math.isqrt(ENTRIES_PER_CALL)))


def _storage(entries: Entries, sizes: Sizes, most_copied: int, settings: Settings) -> Storage:
    is_copied = sizes.largest <= most_copied and 8 * sizes.n_rows**2 <= settings.cache_bytes
    if sizes.n_rows <= MOST_FITTED_ROWS and (is_copied or entries is Entries.PRECOMPUTED):
        return Storage.SMALL
    return Storage.WHOLE if is_copied else Storage.NONE


def _once_stored(costs: Costs, storage: Storage) -> Costs:
    if storage is Storage.NONE:
        return costs
    if storage is Storage.COLUMNS:
        return Costs(entry=0.0, is_thread_safe=False)
    return Costs(entry=0.0, has_rows=True, n_features=costs.n_features)


def _small_phases(
    n_small: int, storage: Storage, costs: Costs, sizes: Sizes, settings: Settings
) -> list[Phase]:
    """Return SMO on all variables, for as long as some steps of interior points would take."""
    n = min(sizes.largest * sizes.variables_per_row, n_small)
    step_cost = SMO_STEP_COST * (n + 100)
    n_steps = max(30 * INTERIOR_POINT_OVERHEAD // step_cost, 20 * n)
    n_plain_steps = 10 * (n + 100)
    aim = 0.01 if sizes.n_problems > 1 and n <= FEW_VARIABLES else 0.9
    if costs.n_features is not None and sizes.n_problems == 1 and _suits_interior_points(costs, n):
        # Interior points would end the problem, so SMO gets only as long as a few of their steps take.
        n_steps = (
            8 * (INTERIOR_POINT_OVERHEAD + n * (INTERIOR_POINT_ROW_COST + costs.n_features**2)) // step_cost
        )
        n_plain_steps = min(n_plain_steps, 150_000 // max(n, 1))
        # On very few rows, it costs little to be as exact as they would be.
        aim = 1e-4 if storage is Storage.SMALL else 1e-2
    elif costs.n_features is not None and storage is Storage.SMALL:
        aim = 0.01
    # Stages slow down a tiny problem, of which a batch has many. But they are what max_iter counts.
    is_staged = sizes.n_problems == 1 or settings.max_iter is not None
    phases = [Phase(Method.SMO, range(n_small + 1), UNLIMITED, n_steps, aim, is_staged)]
    if storage is Storage.SMALL:
        phases.insert(0, replace(phases[0], method=Method.PLAIN_SMO, n_steps=n_plain_steps))
    return phases


def _large_phases(n_small: int, costs: Costs, sizes: Sizes, settings: Settings) -> list[Phase]:
    large = range(n_small + 1, UNLIMITED)
    phases = []
    if costs.n_features is not None:
        is_narrow = costs.n_features <= MOST_INTERIOR_POINT_FEATURES
        tall = range(2 * costs.n_features if is_narrow else UNLIMITED, UNLIMITED)
        large_and_tall = range(max(tall.start, large.start), UNLIMITED)
        phases.append(Phase(Method.WORKING_SETS, large_and_tall, TRIAL_SETS, TRIAL_STEPS))
        if sizes.has_zero_sum:
            phases.append(
                Phase(Method.ON_FEATURES, range(min(tall.start, large.start), UNLIMITED), LINEAR_STEPS)
            )
        phases.append(Phase(Method.INTERIOR_POINT, tall))
    if costs.transform < math.inf:
        least = max(LEAST_TRANSFORMED_VARIABLES, int(TRANSFORMS_WORTH_CHUNKS * costs.transform))
        phases.append(Phase(Method.TRANSFORMED_CHUNKS, range(least + 1, UNLIMITED)))
    else:
        least = UNLIMITED
    if costs.has_float32 and not settings.needs_every_residual:
        if not is_worth_caching(costs):
            phases.append(Phase(Method.FLOAT32_WORKING_SETS, range(LEAST_FLOAT32_VARIABLES, least + 1)))
        elif settings.cache_bytes >= 4 * LEAST_CHUNK_SIZE**2:
            phases.append(Phase(Method.STORED_CHUNKS, large))
    return [*phases, Phase(Method.WORKING_SETS)]


def _suits_interior_points(costs: Costs, n_variables: int) -> bool:
    return costs.n_features is not None and costs.n_features <= min(
        MOST_INTERIOR_POINT_FEATURES, n_variables // 2
    )
