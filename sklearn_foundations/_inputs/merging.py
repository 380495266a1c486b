"""Merging equal rows, and putting the rest in an order that depends only on their values.

This makes a weight of k give exactly the model of k repeats, at any tolerance, in any order of rows.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Mask, Matrix, Samples, Table, Vector
from sklearn_foundations._inputs.samples import is_two_dimensional
from sklearn_foundations._native.compilation import read_only
from sklearn_foundations._native.merging import Hashes, dense_hashes, sparse_differ, sparse_hashes
from sklearn_foundations._native.rows import sparse_rows

#: Larger integers may differ and yet be equal as float64.
GREATEST_EXACT_INTEGER = 2**53
ENTRIES_PER_PASS = 2**16
#: Compiled code hashes three times as fast, which on a smaller table would not repay compiling it.
LEAST_COMPILED_ENTRIES = 2**20
N_RANDOM = 2**16
RANDOM_BITS = np.random.PCG64(0).random_raw(N_RANDOM) | np.uint64(1)
PLAIN_TYPES = (str, int, float, np.integer, np.float32, np.bool_, type(None))


def group_equal_rows(samples: Samples, labels: Indices, weights: Vector) -> tuple[Indices, Mask]:
    """Return the rows that have weight, in order, and mark each that differs from the one before it.

    Only numbers and strings can be compared. Other samples keep their order, and all count as different.
    """
    kept = np.flatnonzero(weights)
    table = _comparable_table(samples)
    keys = _hashes(table) if table is not None else _text_ranks(samples)
    if keys is None:
        return kept, np.ones(len(kept), dtype=bool)
    # One sort by a key of label and value is several times quicker than a sort by each.
    label_bits = np.uint64(int(labels.max()).bit_length() + 1)
    keys = (labels.astype(np.uint64) << (np.uint64(64) - label_bits)) | (keys >> label_bits)
    if np.ptp(weights[kept]) == 0.0:
        order = kept[np.argsort(keys[kept])]
    else:
        # Sorting by weight too fixes the order in which a group's weights are summed.
        order = kept[np.lexsort((weights[kept], keys[kept]))]
    is_new = np.ones(len(order), dtype=bool)
    is_new[1:] = np.diff(keys[order]) != 0
    if table is not None and not is_new.all():
        alike = np.flatnonzero(~is_new)
        is_new[alike] = _differ(table, order[alike], order[alike - 1])
    return order, is_new


def distinct_rows(samples: Samples, weights: Vector) -> tuple[Indices, Vector]:
    """Return one row of each group of equal samples that has weight, and the group's weight."""
    order, is_new = group_equal_rows(samples, np.zeros(len(weights), dtype=np.intp), weights)
    return order[is_new], np.add.reduceat(weights[order], np.flatnonzero(is_new))


def _comparable_table(samples: Samples) -> Table | None:
    if not is_two_dimensional(samples):
        return None
    if sparse.issparse(samples):
        return samples if _float64_holds(samples.data) else None
    table = np.asarray(samples)
    # A data frame rounds its integer columns when it joins them with float columns.
    may_be_rounded = table is not samples
    return table if _float64_holds(table, may_be_rounded) else None


def _float64_holds(values: NDArray[Any], may_be_rounded: bool = False) -> bool:
    if values.dtype.kind not in "biuf" or values.dtype.itemsize > 8:
        return False
    if values.dtype.kind == "f" and not may_be_rounded:
        return True
    return not (np.abs(values.astype(np.float64)) >= GREATEST_EXACT_INTEGER).any()


def _hashes(table: Table) -> Hashes:
    """Hash each row as a sum over its columns, to which zeros add nothing: dense and sparse then agree."""
    n_rows, n_features = table.shape
    if sparse.issparse(table):
        return sparse_hashes(*sparse_rows(table.astype(np.float64, copy=False)), RANDOM_BITS)
    multipliers = _multipliers(np.arange(n_features))
    if (
        table.size >= LEAST_COMPILED_ENTRIES
        and table.flags.c_contiguous
        and table.dtype in (np.float64, np.float32)
    ):
        return dense_hashes(read_only(table), multipliers)
    passes = spans(n_rows, max(1, ENTRIES_PER_PASS // max(n_features, 1)))
    return np.concatenate([_bits(table[span]) @ multipliers for span in passes])


def _multipliers(columns: Indices) -> Hashes:
    """Return a random odd number for each column, at a cost that does not grow with the width."""
    rounds, places = np.divmod(columns, N_RANDOM)
    return RANDOM_BITS[places] * np.where(rounds > 0, RANDOM_BITS[-rounds % N_RANDOM], np.uint64(1))


def _differ(table: Table, rows: Indices, others: Indices) -> Mask:
    """Compare pairs of rows by their bits, as which NaN equals NaN."""
    if not sparse.issparse(table):
        return (_bits(table[rows]) != _bits(table[others])).any(axis=1)
    data, indices, starts = sparse_rows(table.astype(np.float64, copy=False))
    return sparse_differ(data.view(np.uint64), indices, starts, rows, others)


def _bits(values: NDArray[Any]) -> Hashes:
    # Adding zero turns −0 into +0. Round numbers differ only in their high bits, which a product would lose.
    bits = np.add(values, 0.0, dtype=np.float64).view(np.uint64)
    return bits ^ (bits >> np.uint64(32))


def keys_of(samples: Samples) -> Hashes | None:
    """Return a number for each sample, which in this process is the same for an equal one anywhere."""
    table = _comparable_table(samples)
    if table is not None:
        return _hashes(table)
    texts = _texts(samples)
    return None if texts is None else np.array([hash(text) for text in texts], np.int64).view(np.uint64)


def _text_ranks(samples: Samples) -> Hashes | None:
    texts = _texts(samples)
    if texts is None:
        return None
    rank_of = {text: rank for rank, text in enumerate(sorted(set(texts)))}
    # In the high bits, where the sort key has room for them.
    return np.array([rank_of[text] << 32 for text in texts], dtype=np.uint64)


def _texts(samples: Samples) -> list[str] | None:
    """Write out single strings or numbers, or rows that mix them."""
    if is_two_dimensional(samples) and not sparse.issparse(samples):
        # Column by column, a frame's integers are not rounded to join its floats.
        is_frame = hasattr(samples, "columns") and len(set(samples.columns)) == samples.shape[1]
        columns = (
            [samples[name].to_list() for name in samples.columns]
            if is_frame
            else np.asarray(samples, dtype=object).T.tolist()
        )
    elif isinstance(samples, list) or samples.ndim == 1:
        columns = [samples if isinstance(samples, list) else samples.tolist()]
    else:
        return None
    if not (columns and all(isinstance(value, PLAIN_TYPES) for column in columns for value in column)):
        return None
    return [
        repr([value.item() if isinstance(value, np.generic) else value for value in row])
        for row in zip(*columns, strict=True)
    ]


@dataclass(frozen=True)
class RowGroups:
    """The rows with weight, in groups of equal samples. A group is fitted as one row, to its mean target."""

    #: For each group: one of its rows, and its weight.
    originals: Indices
    weights: Vector
    #: The rows in their groups' order, and for each its group. None if each row is its own.
    order: Indices
    owners: Indices | None
    row_weights: Vector

    @classmethod
    def of(cls, samples: Samples, row_weights: Vector, are_merged: bool) -> Self:
        if not are_merged:
            kept = np.flatnonzero(row_weights)
            return cls(kept, row_weights[kept], kept, None, row_weights)
        order, is_new = group_equal_rows(samples, np.zeros(len(row_weights), dtype=np.intp), row_weights)
        owners = np.cumsum(is_new) - 1
        return cls(
            order[is_new],
            np.bincount(owners, row_weights[order]).astype(np.float64),
            order,
            owners,
            row_weights,
        )

    @property
    def _shares(self) -> Vector:
        return self.row_weights[self.order] / self.weights[self.owners]

    def means(self, columns: Matrix) -> Matrix:
        if self.owners is None:
            return columns[self.order]
        return np.column_stack(
            [np.bincount(self.owners, self._shares * one) for one in columns[self.order].T]
        )

    def repeats(self, columns: Matrix) -> Matrix:
        """Return for each group its number of copies, and the length of its targets about their mean."""
        owners = np.arange(len(self.order)) if self.owners is None else self.owners
        weights = self.row_weights[self.order]
        # Measured from one of the group's own targets, equal targets give exactly zero.
        moved = np.zeros(columns.shape)
        moved[self.order] = columns[self.order] - columns[self.originals][owners]
        unit = np.abs(moved).max() or 1.0
        squares = (((moved[self.order] - self.means(moved)[owners]) / unit) ** 2).sum(axis=1)
        copies = np.bincount(owners, np.maximum(np.floor(weights), 1.0))
        return np.column_stack([copies, unit * np.sqrt(np.bincount(owners, weights * squares))])

    def shared_out(self, values: Vector) -> Vector:
        """Divide each group's value among its rows, by their weights."""
        shared = np.zeros(len(self.row_weights))
        shared[self.order] = values if self.owners is None else self._shares * values[self.owners]
        return shared
