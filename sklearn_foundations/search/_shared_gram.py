"""The kernel matrix on training and test rows together, which several paths read."""

from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_foundations._core.threads import Workers
from sklearn_foundations._core.types import Indices, Matrix, Samples
from sklearn_foundations._gram.forms import Distances, DotProducts, FormOf, Part
from sklearn_foundations._gram.matrix import KernelMatrix
from sklearn_foundations._gram.products import KeptProducts
from sklearn_foundations._inputs.samples import count, take
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._plan.plan import Storage
from sklearn_foundations._plan.search import (
    keeps_dot_products,
    matrices_at_once,
    on_shared_values,
    plan_all_rows,
)
from sklearn_foundations.kernels import Kernel
from sklearn_foundations.kernels._equality import are_equal
from sklearn_foundations.kernels._mercer import check_for_fit
from sklearn_foundations.search._folds import Fold, FoldFits
from sklearn_foundations.svm._gram import Gram, gram_of
from sklearn_foundations.svm._kernel_task import KernelTask


class AllRows:
    """The result of `joined`, on which one family of paths computes its matrices."""

    def __init__(
        self, task: KernelTask, rows: tuple[Samples | None, Any], n_kernels: int, workers: Workers
    ) -> None:
        self.samples, self._y = rows
        self._task = task
        self._n_kernels = n_kernels
        self._workers = workers
        #: The table whose dot products are kept, and their tiles.
        self._multiplied: Samples = None
        self._tiles: dict[tuple[bytes, bytes], Matrix] = {}

    @property
    def matrices_at_once(self) -> int:
        if self.samples is None or not self._task.wants_threads:
            return 1
        return matrices_at_once(count(self.samples), self._task.settings.cache_bytes)

    def gram(self, kernel: Kernel, serves_all_folds: bool) -> Gram:
        """Return the matrix of a resolved kernel, stored as its plan says."""
        samples, merged_row = self._merged
        settings = self._task.settings
        planner = partial(plan_all_rows, count(samples), settings, serves_all_folds)
        gram = gram_of(kernel, samples, planner, self._task.n_mercer_rows, self._workers)
        is_kept = keeps_dot_products(gram.plan, count(samples), self._n_kernels, settings.cache_bytes)
        if is_kept and isinstance(gram.form, Distances | DotProducts):
            form = gram.form.dot_products
            # Only some gammas centre the rows.
            if not are_equal(form.X, self._multiplied):
                self._tiles.clear()
            self._multiplied = form.X
            gram = replace(gram, matrix=KeptProducts(form, self._workers, self._tiles))
        else:
            self._tiles.clear()
        is_cache = gram.plan.storage is Storage.COLUMNS
        gram = gram.stored(np.empty(settings.cache_bytes // 8) if is_cache else None)
        return gram.at(merged_row)

    @cached_property
    def _merged(self) -> tuple[Samples, Indices]:
        """The distinct rows, ordered as in a fit, so that each fold meets its own as they lie in memory."""
        rows = self._task.training_rows(self.samples, self._y, is_shared=True)
        return take(rows.samples, rows.originals), rows.merged_row


def joined(fits: FoldFits, kernel: Kernel) -> tuple[Samples | None, Any]:
    """Return training and test rows, and their targets. In the user's order, they show if folds agree."""
    if not fits.fold.stages:
        return fits.data.X, fits.data.y
    rows = np.append(fits.fold.train, fits.fold.test)
    order = np.argsort(rows, kind="stable")
    both = _stacked(fits.fold.stages[-1].tables, kernel.requires_numeric)
    return None if both is None else take(both, order), fits.data.targets(rows[order])


def _stacked(tables: dict[str, Samples], is_numeric: bool) -> Samples | None:
    """Return None if the tables are of a kind that cannot be joined."""
    sides: list[Samples] = [tables["fit"], tables.get("test")]
    if all(isinstance(side, list) for side in sides):
        return tables["fit"] + tables["test"]
    if not all(hasattr(side, "shape") and side.shape[1:] == tables["fit"].shape[1:] for side in sides):
        return None
    if any(map(sparse.issparse, sides)):
        return sparse.vstack(sides, format="csr")
    return np.concatenate(sides) if is_numeric or isinstance(tables["fit"], np.ndarray) else None


def places_of(fold: Fold) -> dict[str, Indices]:
    """Return where each side's rows stand in the result of `joined`."""
    if not fold.stages:
        return {"fit": fold.train, "train": fold.train, "test": fold.test}
    ranks = np.argsort(np.argsort(np.append(fold.train, fold.test), kind="stable"))
    places = {"fit": ranks[: len(fold.train)], "test": ranks[len(fold.train) :]}
    tables = fold.stages[-1].tables
    # A step's ``transform`` may differ from its ``fit_transform``.
    if "train" in tables and are_equal(tables["fit"], tables["train"]):
        places["train"] = places["fit"]
    return places


def training_part(
    shared: Gram, places: Indices, task: KernelTask, kernel: Kernel, rows: TrainingRows
) -> Gram:
    """From the matrix on all rows, return that on some training rows, which stand at these `places`."""
    gram = shared.at(places[rows.originals])
    if not shared.is_mercer:
        # The check may have failed on test rows, which must not count.
        report = check_for_fit(kernel, take(rows.samples, rows.originals), task.n_mercer_rows)
        gram = replace(gram, mercer_report=report)
    gram = gram.replanned(task.sizes(rows), task.settings)
    return replace(gram, plan=on_shared_values(gram.plan))


class OnRowNumbers(Kernel):
    """A kernel whose samples are the numbers of a matrix's rows, so that a prediction computes no value."""

    def __init__(self, matrix: KernelMatrix) -> None:
        self.matrix = matrix

    def __call__(self, X: Indices, Y: Indices) -> Matrix:
        return self.matrix.block(X, Y)

    def _against(self, centres: Indices) -> FormOf:
        return lambda X: Part(self.matrix, centres if X is None else X, centres)


class GramStore:
    """Keeps the last matrix, for the next path and for the refit."""

    def __init__(self) -> None:
        self.gram: Gram | None = None
        self._key: tuple[Any, ...] = ()

    def keep(self, gram: Gram | None, key: tuple[Any, ...]) -> None:
        self.gram = gram
        self._key = key

    def held(self, key: tuple[Any, ...]) -> bool:
        """Say whether this is the key of what is kept. Otherwise free the cache."""
        if not are_equal(self._key, key):
            self.release()
        return bool(self._key)

    def release(self) -> None:
        self.gram = None
        self._key = ()


def key_of(task: KernelTask, kernel: Kernel, samples: Samples) -> tuple[Any, ...]:
    return type(task), task.n_mercer_rows, task.settings.cache_bytes, kernel, samples
