"""What the fits of a search store, and which of them run at once."""

from dataclasses import replace

from sklearn_foundations._gram.forms import Distances, Form
from sklearn_foundations._plan.dual import (
    BAND_WIDTH,
    READING_COST,
    SMALL_SET_SIZE,
    is_worth_caching,
    plan_fit,
)
from sklearn_foundations._plan.entries import MOST_FITTED_ROWS, Costs, Entries, choose_entries, costs_of
from sklearn_foundations._plan.plan import Plan, Settings, Sizes, Storage

#: Folds are taken together, for their kernel values and for the threads, until their rows weigh this much.
FOLD_BYTES = 2**28
#: Each path that has begun holds a copy of its rows.
MOST_OPEN_PATHS = 10
#: A smaller fit is mostly Python, which threads cannot share. A larger one keeps them busy by itself.
ROWS_WORTH_THREADS = range(MOST_FITTED_ROWS + 1, 10_001)
#: The rounding error that a shared value may have, as a share of `tol`.
ROUNDING_SHARE = 1e-7
#: More jobs even out the workers' loads, but folds in different jobs share no kernel values.
JOBS_PER_WORKER = 2


def plan_all_rows(n_rows: int, settings: Settings, serves_all_folds: bool, form: Form) -> Plan:
    """Plan the matrix on training and test rows. For one fold alone, only costly entries are stored."""
    entries = choose_entries(form, settings.cache_bytes)
    # After scaling, a test row can lie so far out that dot products lose digits. `tol` may spare those.
    if entries is Entries.COORDINATES and isinstance(form, Distances) and form.metric == "sqeuclidean":
        is_precise = form.dot_products.precision <= ROUNDING_SHARE * settings.tol
        entries = Entries.PRODUCTS if is_precise else entries
    costs = costs_of(form, entries)
    is_costly = is_worth_caching(costs)
    storage = Storage.NONE
    if _is_worth_storing(costs, n_rows, settings.cache_bytes) and (serves_all_folds or is_costly):
        storage = Storage.SMALL if n_rows <= MOST_FITTED_ROWS else Storage.WHOLE
    elif is_costly and 2 * n_rows**2 <= settings.cache_bytes:
        # With room for under a quarter of the columns, a fit does better to cache those of its active rows.
        storage = Storage.COLUMNS
    return plan_fit(form, Sizes(n_rows, n_rows), settings, entries, storage)


def plan_learners_rows(n_rows: int, settings: Settings, form: Form) -> Plan:
    """Likewise for the linear learners, whose matrix must fit. Each of their fits reads it many times."""
    entries = choose_entries(form, settings.cache_bytes)
    storage = Storage.NONE if entries is Entries.MEMOISED else Storage.WHOLE
    return plan_fit(form, Sizes(n_rows, n_rows), settings, entries, storage)


def on_shared_values(plan: Plan) -> Plan:
    """Each path that runs holds its working set's block."""
    return replace(plan, set_size=min(plan.set_size, SMALL_SET_SIZE))


def holds_values(plan: Plan) -> bool:
    return plan.storage is not Storage.NONE or plan.entries is Entries.MEMOISED


def keeps_dot_products(plan: Plan, n_rows: int, n_kernels: int, cache_bytes: int) -> bool:
    has_room = 8 * n_rows**2 + _dot_product_bytes(n_rows) <= cache_bytes
    return plan.entries is Entries.PRODUCTS and holds_values(plan) and n_kernels > 1 and has_room


def matrices_at_once(n_rows: int, cache_bytes: int) -> int:
    """Return how many kernels on the same rows to store together, so that their paths can run at once."""
    return min(max((cache_bytes - _dot_product_bytes(n_rows)) // (8 * n_rows**2 + 1), 1), MOST_OPEN_PATHS)


def plan_path(form: Form, sizes: Sizes, settings: Settings) -> Plan:
    """Plan the matrix on one fold's training rows, for a path that shares none with other paths."""
    plan = plan_fit(form, sizes, settings)
    if plan.storage is Storage.NONE and _path_stores(plan.costs, sizes.n_rows, settings.cache_bytes):
        return plan_fit(form, sizes, settings, storage=Storage.WHOLE)
    return plan


def kernel_paths_at_once(costs: Costs, n_rows: int, cache_bytes: int) -> int:
    """Together they must keep within the cache. One fit's cache of columns may take all of it."""
    if n_rows not in ROWS_WORTH_THREADS or not costs.is_thread_safe:
        return 1
    if _path_stores(costs, n_rows, cache_bytes):
        return min(cache_bytes // (8 * n_rows**2), MOST_OPEN_PATHS)
    return 1 if is_worth_caching(costs) else MOST_OPEN_PATHS


def linear_paths_at_once(n_bytes: int) -> int:
    """A small problem is mostly Python, and threads that take turns at that are slower than one."""
    return MOST_OPEN_PATHS if n_bytes > 2**20 else 1


def folds_per_job(n_folds: int, n_paths: int, n_workers: int) -> int:
    return max(n_folds * n_paths // (JOBS_PER_WORKER * n_workers), 1)


def _dot_product_bytes(n_rows: int) -> int:
    """They fill a triangle, in bands that cross the diagonal."""
    return 4 * n_rows * (n_rows + BAND_WIDTH)


def _is_worth_storing(costs: Costs, n_rows: int, cache_bytes: int) -> bool:
    """A linear kernel's products need no entries, and an entry that costs nothing is stored already."""
    return costs.n_features is None and costs.entry > 0.0 and 8 * n_rows**2 <= cache_bytes


def _path_stores(costs: Costs, n_rows: int, cache_bytes: int) -> bool:
    """Storing cheap entries gains less than a second path at once does, so two must fit."""
    is_cheap = costs.has_rows and costs.entry <= READING_COST
    return _is_worth_storing(costs, n_rows, cache_bytes // 2 if is_cheap else cache_bytes)
