"""Starting from a fitted model. If much has changed, the start is merely a poor one."""

from typing import Any

import numpy as np

from sklearn_foundations._core.types import Indices, Mask
from sklearn_foundations._inputs.merging import keys_of
from sklearn_foundations._inputs.samples import count
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._native.merging import Hashes
from sklearn_foundations._solvers.dual.warm_start import WarmStart
from sklearn_foundations.kernels import Kernel
from sklearn_foundations.svm._kernel_choice import Precomputed


def from_pairs(model: Any, rows: TrainingRows, kernel: Kernel) -> WarmStart:
    """Give a classifier's multipliers to the rows that its support vectors now are."""
    is_found, merged = _rows_of_support(model, rows, kernel)
    alphas = [np.bincount(merged, np.abs(slot[is_found]), len(rows.labels)) for slot in model.dual_coef_]
    # A row is on the positive side in the slots from its own class on.
    return WarmStart(np.where(np.arange(len(alphas))[:, None] >= rows.labels, 1.0, -1.0) * alphas)


def from_function(model: Any, rows: TrainingRows, kernel: Kernel) -> WarmStart:
    """Likewise for a model that is one function."""
    is_found, merged = _rows_of_support(model, rows, kernel)
    return WarmStart(1.0 * np.bincount(merged, model.dual_coef_[0, is_found], len(rows.labels))[None])


def _rows_of_support(model: Any, rows: TrainingRows, kernel: Kernel) -> tuple[Mask, Indices]:
    """Mark the support vectors that remain, with weight and in their class, and return their merged rows."""
    labels = np.repeat(np.arange(len(model.n_support_)), model.n_support_)
    new_labels = rows.labels[rows.merged_row]
    places = _places_by_value(model, labels, rows, kernel)
    # A scaler that is fitted again changes every value, and some samples cannot be compared.
    if 2 * np.count_nonzero(places >= 0) < len(places):
        places = np.where(model.support_ < len(new_labels), model.support_, -1)
    is_found = (places >= 0) & (rows.shares[places] > 0.0) & (new_labels[places] == labels)
    return is_found, rows.merged_row[places[is_found]]


def _places_by_value(model: Any, labels: Indices, rows: TrainingRows, kernel: Kernel) -> Indices:
    """Return for each support vector one of the user's rows that equals it, or −1."""
    places = np.full(len(labels), -1)
    kept = model.support_vectors_
    old = keys_of(kept) if count(kept) and not isinstance(kernel, Precomputed) else None
    if old is None:
        return places
    is_table = kernel._is_built_in and kernel.requires_numeric
    # The model has blanks in the columns that its kernel does not read.
    new = keys_of(
        rows.samples if is_table else kernel._copy_to_keep(rows.samples, np.arange(len(rows.shares)))
    )
    if new is None:
        return places
    old = old + labels.astype(np.uint64)
    new = new + rows.labels[rows.merged_row].astype(np.uint64)
    # Equal rows of a regression may differ in their targets, so one that has kept its place is preferred.
    stays = (model.support_ < len(new)) & (new[np.minimum(model.support_, len(new) - 1)] == old)
    places[stays] = model.support_[stays]
    others = np.delete(np.arange(len(new)), places[stays])
    places[~stays] = np.append(others, -1)[_matches(old[~stays], new[others])]
    return places


def _matches(keys: Hashes, others: Hashes) -> Indices:
    """Pair the k-th of some equal keys with the k-th such among the others. Return its place, or −1."""
    order = np.argsort(others, kind="stable")
    own_order = np.argsort(keys, kind="stable")
    own = keys[own_order]
    found = np.searchsorted(others[order], own) + np.arange(len(own)) - np.searchsorted(own, own)
    is_matched = found < np.searchsorted(others[order], own, side="right")
    places = np.full(len(keys), -1)
    places[own_order[is_matched]] = order[found[is_matched]]
    return places
