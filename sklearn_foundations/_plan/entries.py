"""How the entries of a kernel matrix are computed, and what they then cost."""

import math
from dataclasses import dataclass
from enum import StrEnum

from scipy.sparse import issparse

from sklearn_foundations._core.types import EPSILON, Table
from sklearn_foundations._gram.forms import (
    Calls,
    Centres,
    Combination,
    Distances,
    DotProducts,
    Form,
    Part,
    Unit,
    Values,
)
from sklearn_foundations._gram.gauss_transform import Grid
from sklearn_foundations._gram.matrix import FEW_ROWS
from sklearn_foundations._inputs.storage import stored_as
from sklearn_foundations._native.panels import GAUSSIAN, MANHATTAN

#: Up to this many rows, NumPy computes the entries, so that a new process need not compile. That depends on
#: sizes only, because compiled code rounds differently, and a result must not depend on what is compiled.
MOST_FITTED_ROWS = 200
MOST_PREDICTED_ROWS = 400
#: A wider strip of a dense panel outgrows the nearest cache, and BLAS is quicker.
MAX_PANEL_FEATURES = 100
#: A panel multiplies a higher power out too slowly.
MAX_PANEL_DEGREE = 16
#: A sparse table gets an inverted index if it is this wide, and a typical feature is in so few rows.
WIDE = 10_000
RARE_FEATURE_ROWS = 20
#: Rows on demand hold a whole working set as one panel, in which a sparse table is as large as a dense one.
MAX_ROW_SOURCE_FEATURES = 1000
#: Beyond this γ‖z‖², a Gaussian's dot products lose too many digits; and beyond the second, in float32.
GREATEST_REACH = 1e4
GREATEST_FLOAT32_REACH = 1e3
MAX_TRANSFORM_FEATURES = 3
MAX_TRANSFORM_NODES = 2**20
#: In entries: what a Gauss transform costs besides its rows and columns.
TRANSFORM_OVERHEAD = 2**18
#: Workers need so many times our cores to gain by sharing products, between which they wait; or whole pairs.
PRODUCTS_CORE_RATIO = 4.0
PAIRS_CORE_RATIO = 1.5


class Entries(StrEnum):
    PANELS = "panels"
    GAUSS_TRANSFORM = "panels and Gauss transforms"
    PRODUCTS = "matrix products"
    PRODUCTS_IN_NUMPY = "matrix products in NumPy"
    COORDINATES = "sums over coordinates"
    COORDINATES_IN_NUMPY = "sums over coordinates in NumPy"
    CALLS = "calls of the kernel"
    MEMOISED = "memoised calls of the kernel"
    COMBINED = "combined kernels"
    PRECOMPUTED = "precomputed values"


@dataclass(frozen=True)
class Costs:
    """All that the choice of a solver needs to know of a Gram matrix."""

    #: The multiply-adds that an entry costs: 0 if it is read from memory, ∞ if it is slow or unknown.
    entry: float = math.inf
    #: What a row or a column costs in a Gauss transform, in entries.
    transform: float = math.inf
    #: Whether a block's rows cost little more one by one than together.
    has_rows: bool = False
    has_float32: bool = False
    is_thread_safe: bool = True
    #: Whether a user's code is best asked for the whole matrix: if calls cost much, or entries little.
    is_called_in_bulk: bool = False
    #: Those of X, if K = XXᵀ.
    n_features: int | None = None


def stored_alike(X: Table | None, centres: Centres) -> tuple[Table, Centres, bool]:
    """Return the first fields of a form: both tables as dense or as sparse, and whether X is the centres."""
    if X is None:
        return centres.packed.table, centres.packed, True
    # Making a few rows sparse would take longer than their dense products.
    stored = centres if X.shape[0] <= FEW_ROWS and not issparse(centres.table) else centres.packed
    return stored_as(X, issparse(stored.table)), stored, False


def choose_entries(form: Form, cache_bytes: int = 0) -> Entries:
    match form:
        case Values() | Part():
            return Entries.PRECOMPUTED
        case Combination():
            return Entries.COMBINED
        case Calls():
            return Entries.MEMOISED if form.on_pairs and 8 * form.n_pairs <= cache_bytes else Entries.CALLS
    is_few = form.X.shape[0] <= (MOST_FITTED_ROWS if form.is_gram else MOST_PREDICTED_ROWS)
    if isinstance(form, Distances) and not is_few and _suits_manhattan_panels(form):
        return Entries.PANELS
    if isinstance(form, Distances) and not _suits_dot_products(form):
        return Entries.COORDINATES_IN_NUMPY if is_few else Entries.COORDINATES
    if is_few:
        return Entries.PRODUCTS_IN_NUMPY
    products = form.dot_products
    if not _suits_panels(products):
        return Entries.PRODUCTS
    is_narrow = form.X.shape[1] <= MAX_TRANSFORM_FEATURES and not issparse(form.X)
    return Entries.GAUSS_TRANSFORM if is_narrow and products.degree == GAUSSIAN else Entries.PANELS


def _suits_manhattan_panels(form: Distances) -> bool:
    if form.metric != "cityblock" or form.gamma is None or issparse(form.centres.for_differences):
        return False
    return form.X.shape[1] <= MAX_ROW_SOURCE_FEATURES and (form.is_gram or not issparse(form.X))


def _suits_dot_products(form: Distances) -> bool:
    if form.metric != "sqeuclidean" or form.gamma is None:
        return False
    # For a few rows, centring would take longer than their differences.
    if form.X.shape[0] <= FEW_ROWS and form.needs_centring:
        return False
    return form.dot_products.precision <= GREATEST_REACH * EPSILON


def _suits_panels(form: DotProducts) -> bool:
    table = form.centres.table
    if issparse(table):
        # Where rows share so few features, a panel would be huge, and nearly all zeros.
        is_narrow = table.shape[1] <= WIDE or table.nnz >= RARE_FEATURE_ROWS * table.shape[1]
    else:
        is_narrow = table.shape[1] <= MAX_PANEL_FEATURES
    return is_narrow and (form.degree == GAUSSIAN or 1 <= form.degree <= MAX_PANEL_DEGREE)


def costs_of(form: Form, entries: Entries) -> Costs:
    if entries is Entries.PRECOMPUTED:
        return Costs(entry=0.0, has_rows=True)
    if entries is Entries.MEMOISED:
        return Costs(entry=0.0, is_thread_safe=False)
    if not isinstance(form, DotProducts | Distances):
        units = _units_of(form)
        return Costs(
            is_thread_safe=units <= {Unit.COMPILED_PAIR},
            is_called_in_bulk=bool(units) and Unit.PAIR not in units,
        )
    if entries in (Entries.COORDINATES, Entries.COORDINATES_IN_NUMPY):
        return Costs()
    products = form.dot_products
    n_rows, n_features = form.X.shape
    n_terms = max(products.X.size // n_rows, 1)
    is_panels = entries in (Entries.PANELS, Entries.GAUSS_TRANSFORM)
    if products.degree == MANHATTAN:
        reach = -float(products.x_offsets.min())
        suits_float32 = reach <= GREATEST_FLOAT32_REACH and 1e-20 < -products.y_offsets[0] < 1e20
    elif is_panels:
        # Panels round the user's own numbers, which must lie well within float32's range.
        suits_float32 = 1e-20 < products.scale < 1e20
    else:
        suits_float32 = not issparse(form.X) and products.precision <= GREATEST_FLOAT32_REACH * EPSILON
    return Costs(
        entry=n_terms,
        transform=_transform_cost(Grid(products)) if entries is Entries.GAUSS_TRANSFORM else math.inf,
        has_rows=is_panels and n_features <= MAX_ROW_SOURCE_FEATURES and n_terms <= MAX_PANEL_FEATURES,
        has_float32=products.degree in (GAUSSIAN, MANHATTAN) and suits_float32,
        n_features=n_features if products.is_linear else None,
    )


def _units_of(form: Form) -> set[Unit]:
    if isinstance(form, Combination):
        return set().union(*map(_units_of, form.parts))
    return {form.unit} if isinstance(form, Calls) else set()


def _transform_cost(grid: Grid) -> float:
    n_nodes = math.prod(grid.shape)
    if n_nodes > MAX_TRANSFORM_NODES:
        return math.inf
    return n_nodes / 20 + 2 * (sum(grid.shape) + n_nodes / grid.shape[0])


def is_transform_quicker(grid: Grid, n_rows: int, n_columns: int) -> bool:
    return 1.5 * _transform_cost(grid) * (n_rows + n_columns) + TRANSFORM_OVERHEAD < n_rows * n_columns


def is_worth_sharing(costs: Costs, core_ratio: float, least_ratio: float | None = None) -> bool:
    """Say whether workers with this many times our cores can gain. Where products are quick, none can."""
    is_quick = costs.n_features is not None or costs.transform < 10_000
    return not costs.is_thread_safe or (core_ratio >= (least_ratio or PRODUCTS_CORE_RATIO) and not is_quick)


def are_pairs_worth_sharing(costs: Costs, core_ratio: float) -> bool:
    return costs.is_thread_safe and is_worth_sharing(costs, core_ratio, PAIRS_CORE_RATIO)
