"""The fast paths for kernels that are a function of a dot product."""

import copy
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import issparse

from sklearn_foundations._core.threads import Workers
from sklearn_foundations._core.types import (
    EPSILON,
    FLOAT32_ROUNDOFF,
    Indices,
    Matrix,
    Reals,
    Samples,
    Table,
    Vector,
)
from sklearn_foundations._gram import gauss_transform, panels
from sklearn_foundations._gram.dense_dots import DenseDots
from sklearn_foundations._gram.few_rows import has_few_rows
from sklearn_foundations._gram.float32_products import Float32Products, float32_errors
from sklearn_foundations._gram.matrix import Traits
from sklearn_foundations._gram.tiled import SpanTask, TiledMatrix, Tiler, rows_at
from sklearn_foundations._inputs.derived import derived
from sklearn_foundations._linalg.inverted_index import InvertedIndex
from sklearn_foundations._native.compilation import compiled
from sklearn_foundations._native.lanes import LANES_BYTES
from sklearn_foundations._native.rows import as_rows

#: A wider strip of a dense panel outgrows the nearest cache, and BLAS is quicker.
MAX_PANEL_FEATURES = 100
PANEL_ENTRIES, MAX_PANEL_WIDTH = 2**17, 1024
#: A row source holds a whole working set as one panel, in which a sparse table is as good as dense.
MAX_ROW_SOURCE_FEATURES = 1000
#: A tile is one thread's task: long enough to be worth a call, short enough to share out evenly.
TERMS_PER_TILE, TERMS_PER_PROFILE = 2**21, 20
#: A sparse table gets an inverted index if it is this wide, and a typical feature is in so few rows.
WIDE, RARE_FEATURE_ROWS = 10_000, 20
#: Against so few rows, a product is limited by reading the columns, so a tile may be as wide as they are.
ROWS_IN_CACHE = 32
#: A panel multiplies a higher power out too slowly.
MAX_PANEL_DEGREE = 16
#: Beyond this γ‖x‖², a float32 dot product of wide rows leaves an entry too few digits.
GREATEST_FLOAT32_REACH = 1000
#: In entries: what a Gauss transform costs besides its rows and columns.
TRANSFORM_OVERHEAD = 2**18
#: A larger table is read where it lies, and rounded to float32 as it is read, which is a little slower.
MAX_COPIED_BYTES = 2**26


def is_large_and_dense(copy: Samples, table: Samples) -> bool:
    """Say whether `table` can stand in for this copy of its rows, and would save enough memory."""
    return not (issparse(copy) or issparse(table)) and copy.nbytes > MAX_COPIED_BYTES


class Profile(NamedTuple):
    """Two ways to apply one function to a flat array, in place."""

    in_numpy: Callable[[Vector], object]
    compiled: Callable[[Vector], object]


@dataclass(frozen=True)
class DotProductForm:
    """K[i, j] = profile(scale · X[i]·Y[j] + x_offsets[i] + y_offsets[j]), with X and Y stored alike."""

    X: Table
    Y: Table
    scale: float
    x_offsets: Reals
    y_offsets: Reals
    profile: Profile
    #: If the profile is a whole power, that; `GAUSSIAN` if it is 2ˣ; and otherwise 0.
    degree: int
    precision: float = EPSILON
    #: For panels of a dense X that is Y: the rows of that table, if they are not all of it, in order.
    order: Indices | None = None


def dot_product_matrix(form: DotProductForm, workers: Workers) -> TiledMatrix:
    """Return the matrix of a form, in the way that suits its table."""
    return (Panels if suits_panels(form) else Products)(form, workers)


def suits_panels(form: DotProductForm) -> bool:
    n_features = form.Y.shape[1]
    if issparse(form.Y):
        # Where rows share so few features, a panel would be huge, and nearly all zeros.
        is_narrow = n_features <= WIDE or form.Y.nnz >= RARE_FEATURE_ROWS * n_features
    else:
        is_narrow = n_features <= MAX_PANEL_FEATURES
    return is_narrow and not has_few_rows(form.X, form.Y) and 0 != form.degree <= MAX_PANEL_DEGREE


@dataclass
class KnownProducts:
    """Tiles of one table's dot products, for kernels that differ only in what they make of them."""

    table: Table = None
    #: By their rows and columns.
    tiles: dict[tuple[bytes, bytes], Matrix] = field(default_factory=dict)

    def clear(self) -> None:
        self.table, self.tiles = None, {}


class Products(TiledMatrix):
    """Leaves dense dot products to BLAS and sparse ones to an inverted index, then applies the profile."""

    _tiles: dict[tuple[bytes, bytes], Matrix] | None = None

    def __init__(self, form: DotProductForm, workers: Workers) -> None:
        super().__init__(workers)
        self._form, name = form, "an inverted index" if issparse(form.X) else "matrix products"
        self._in_numpy = has_few_rows(form.X, form.Y)
        is_gaussian_gram = form.degree == panels.GAUSSIAN and form.X is form.Y and not issparse(form.X)
        has_float32 = is_gaussian_gram and form.precision <= GREATEST_FLOAT32_REACH * EPSILON
        self.traits = Traits(
            name, max(form.X.size // form.X.shape[0], 1), form.precision, has_float32=has_float32
        )
        if issparse(form.X):
            self.tile_width = 2**20
        elif form.X.shape[0] <= ROWS_IN_CACHE:
            self.tile_width = max(self.tile_width, 2**22 // form.X.shape[1])
        else:
            self.max_tile_height, self.widening = max(256, self.tile_entries // form.X.shape[1]), 1
            if form.X.shape[1] > MAX_PANEL_FEATURES:
                # BLAS lays out both sides of each tile anew, which a larger tile repays better.
                self.tile_width, self.tile_entries, self.max_tile_height = 1024, 2**19, 512
                self.has_costly_tiles = True

    @cached_property
    def _dots(self) -> DenseDots:
        return DenseDots(self._form.X, self._form.Y, kept=True)

    def block(self, rows: Indices, columns: Indices, out: Matrix | None = None) -> Matrix:
        if self._in_numpy and out is None and 0 < len(rows) * len(columns) <= TiledMatrix.tile_entries:
            return self._tiler(columns)(rows)
        return super().block(rows, columns, out)

    def in_float32(self) -> tuple[Float32Products, Vector]:
        return self._float32, self._float32.errors

    @cached_property
    def _float32(self) -> Float32Products:
        return Float32Products(self._form.X, self._form.scale, self.workers)

    def can_read(self, known: KnownProducts) -> bool:
        """A Gaussian centres its table, or does not, as its gamma requires."""
        return known.table is self._form.X

    def keeping(self, known: KnownProducts) -> "Products":
        """Return this matrix of one table, which reads the known dot products and adds the others."""
        if not self.can_read(known):
            known.table, known.tiles = self._form.X, {}
        kept = copy.copy(self)
        kept._tiles = known.tiles
        return kept

    def _tiler(self, columns: Indices) -> Tiler:
        form, y_offsets = self._form, self._form.y_offsets[columns]
        in_numpy = self._in_numpy
        if issparse(form.Y):
            dots_of: Tiler = partial(
                derived(InvertedIndex, rows_at(form.Y, columns)).dots, form.X, in_scipy=in_numpy
            )
        elif in_numpy:
            dots_of = partial(_dense_dots, form.X, rows_at(form.Y, columns))
        else:
            dots_of = self._dots.tiler(columns)

        @np.errstate(over="ignore", invalid="ignore")
        def tile_of(rows: Indices) -> Matrix:
            if self._tiles is None:
                dots = tile = dots_of(rows)
            else:
                if (key := (rows.tobytes(), columns.tobytes())) not in self._tiles:
                    self._tiles[key] = dots_of(rows)
                tile = np.empty_like(dots := self._tiles[key])
            shift = _scale_and_shift_in_numpy if in_numpy else _scale_and_shift
            shift(dots, form.scale, form.x_offsets[rows], y_offsets, tile)
            (form.profile.in_numpy if in_numpy else form.profile.compiled)(tile.ravel())
            return tile

        return tile_of


def _dense_dots(X: Matrix, Y: Matrix, rows: Indices) -> Matrix:
    return rows_at(X, rows) @ Y.T


def _scale_and_shift_in_numpy(
    dots: Matrix, scale: float, x_offsets: Vector, y_offsets: Vector, tile: Matrix
) -> None:
    np.multiply(dots, scale, out=tile)
    tile += x_offsets[:, None]
    tile += y_offsets


@compiled
def _scale_and_shift(dots: Matrix, scale: float, x_offsets: Vector, y_offsets: Vector, tile: Matrix) -> None:
    for i in range(len(tile)):
        for j in range(tile.shape[1]):
            tile[i, j] = scale * dots[i, j] + x_offsets[i] + y_offsets[j]


class Panels(TiledMatrix):
    """Computes the dot products of narrow or sparse rows, and their profile, in registers."""

    # A sparse panel has a row for each feature that it meets, so its memory grows as its width squared.
    widening = 1

    def __init__(self, form: DotProductForm, workers: Workers) -> None:
        super().__init__(workers)
        self._form, self._rows = form, as_rows(form.X)
        if form.order is not None:
            self._rows = *self._rows[:2], form.order * form.X.shape[1]
        self._columns = self._rows if form.Y is form.X else as_rows(form.Y)
        n_features, n_terms = form.X.shape[1], max(form.X.size // form.X.shape[0], 1)
        self.tile_width = min(max(self.tile_width, PANEL_ENTRIES // n_features), MAX_PANEL_WIDTH)
        self.tile_entries = max(TERMS_PER_TILE // (n_terms + TERMS_PER_PROFILE), 2**15)
        has_source = n_features <= MAX_ROW_SOURCE_FEATURES and n_terms <= MAX_PANEL_FEATURES
        abilities: Any = {"has_row_source": has_source, "has_float32": form.degree == panels.GAUSSIAN}
        is_narrow = n_features <= gauss_transform.MAX_FEATURES and not issparse(form.Y)
        if is_narrow and form.degree == panels.GAUSSIAN and form.x_offsets.dtype == np.float64:
            self._transform = gauss_transform.GaussTransform(form.Y, 0.5 * math.log(2.0) * form.scale)
            abilities["transform_cost"] = self._transform.cost
        self.traits = Traits("panels", n_terms, form.precision, **abilities)

    def matvec(self, rows: Indices, columns: Indices, coefficients: Matrix) -> Matrix:
        cost, form = 1.5 * self.traits.transform_cost * (len(rows) + len(columns)), self._form
        if coefficients.ndim > 1 or not cost + TRANSFORM_OVERHEAD < len(rows) * len(columns):
            return super().matvec(rows, columns, coefficients)
        rows, columns = (rows, columns) if form.order is None else (form.order[rows], form.order[columns])
        return self._transform.matvec(
            rows_at(form.X, rows), rows_at(form.Y, columns), coefficients, self.workers
        )

    def in_place_of(self, copy: Samples, table: Samples, order: Indices) -> "Panels":
        if self._form.X is not copy or not is_large_and_dense(copy, table):
            return self
        return Panels(replace(self._form, X=table, Y=table, order=order), self.workers)

    def in_float32(self) -> tuple["Panels", Vector]:
        return self._float32

    @cached_property
    def _float32(self) -> tuple["Panels", Vector]:
        form, offsets = self._form, self._form.x_offsets.astype(np.float32)
        table, scale = form.X, form.scale
        if issparse(table) or 8 * table.size <= MAX_COPIED_BYTES or not 1e-20 < scale < 1e20:
            table, scale = (scale**0.5 * table).astype(np.float32), 1.0
        most_terms = np.diff(table.indptr).max() if issparse(table) else table.shape[1]
        errors = float32_errors(form.x_offsets, most_terms)
        precision = FLOAT32_ROUNDOFF * (1.0 + float(np.abs(form.x_offsets).mean()))
        rounded = replace(form, X=table, Y=table, scale=scale, x_offsets=offsets, y_offsets=offsets)
        return Panels(replace(rounded, precision=precision), self.workers), errors

    def row_source(self, rows: Indices, in_float32: bool) -> panels.PanelRows:
        matrix = self._float32[0] if in_float32 and self._form.x_offsets.dtype == np.float64 else self
        form = matrix._form
        return panels.PanelRows(*matrix._operands(rows), rows, form.degree, form.y_offsets, form.scale)

    def _operands(self, columns: Indices) -> tuple[panels.Operand, Matrix]:
        """Return the first arguments of the compiled functions: all of X, and a panel of these columns."""
        form = self._form
        slot_of = np.empty(form.Y.shape[1], dtype=np.int32) if issparse(form.Y) else None
        panel = panels.panel_of(*self._columns, form.y_offsets, slot_of, form.Y.shape[1], columns, form.scale)
        return (*self._rows, form.x_offsets, slot_of), panel

    def _tiler(self, columns: Indices) -> Tiler:
        operands = self._operands(columns)

        def tile_of(rows: Indices) -> Matrix:
            tile = np.empty((len(rows), len(columns)))
            panels.write_tile(*operands, rows, self._form.degree, tile, 0, len(columns))
            return tile

        return tile_of

    def _block_filler(self, rows: Indices, columns: Indices, block: Matrix, at: slice) -> SpanTask:
        operands, degree = self._operands(columns), self._form.degree
        return lambda span: panels.write_tile(*operands, rows[span], degree, block[span], at.start, at.stop)

    def _product_adder(self, rows: Indices, columns: Indices, coefficients: Matrix, sums: Matrix) -> SpanTask:
        if coefficients.ndim > 1:
            return super()._product_adder(rows, columns, coefficients, sums)
        operands = self._operands(columns)
        padded = np.zeros(len(columns) + LANES_BYTES, self._form.x_offsets.dtype)
        padded[: len(columns)] = coefficients
        return lambda span: panels.add_product(*operands, rows[span], self._form.degree, padded, sums[span])
