"""The linear learners with a kernel: candidates of one kernel read one matrix, on training and test rows."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache, partial
from typing import Any

import numpy as np
from sklearn.base import clone

from sklearn_foundations._core.threads import ALONE, borrow_blas_threads
from sklearn_foundations._core.types import Indices, Samples
from sklearn_foundations._inputs.columns import remember_columns
from sklearn_foundations._inputs.merging import RowGroups
from sklearn_foundations._inputs.samples import count, take
from sklearn_foundations._inputs.storage import packed
from sklearn_foundations._plan.plan import Settings
from sklearn_foundations._plan.search import holds_values, plan_learners_rows
from sklearn_foundations.kernels import Kernel
from sklearn_foundations.kernels._mercer import MAX_ROWS
from sklearn_foundations.search._folds import FoldFits
from sklearn_foundations.search._metadata import Params
from sklearn_foundations.search._record import Recorder
from sklearn_foundations.search._shared_gram import GramStore, OnRowNumbers, joined, places_of
from sklearn_foundations.svm._gram import Gram, gram_of, is_linear


class _Lender:
    """Gives a learner's `fit` its part of the store's matrix, and computes that if need be."""

    def __init__(
        self,
        store: GramStore,
        samples_for: Callable[[Kernel], Samples | None],
        places: Indices,
        is_refit: bool,
    ) -> None:
        self._store = store
        self._samples_for = samples_for
        self._places = places
        self._is_refit = is_refit
        #: The whole matrix, if the last fit got some of it.
        self.lent: Gram | None = None

    def fit(self, learner: Any, *given: Any, **metadata: Any) -> None:
        self.lent = None
        learner._gram_source = self._gram
        try:
            learner.fit(*given, **metadata)
        finally:
            del learner._gram_source

    def _gram(self, kernel: Kernel, rows: Indices, cache_bytes: int) -> Gram | None:
        samples = self._samples_for(kernel)
        key = cache_bytes, kernel, samples
        if not (self._store.held(key) or samples is None or self._is_refit):
            self._store.keep(_on_all_rows(kernel, samples, cache_bytes), key)
        self.lent = self._store.gram
        return self.lent and self.lent.at(self._places[rows])


def _on_all_rows(kernel: Kernel, given: Samples, cache_bytes: int) -> Gram | None:
    """Return None if it is not stored, or has a fault. That may lie in a test row, which must not count."""
    with suppress(Exception):
        samples = kernel._checked(given)
        groups = RowGroups.of(samples, np.ones(count(samples)), are_merged=True)
        if is_linear(kernel) or 8 * len(groups.originals) ** 2 > cache_bytes:
            return None
        distinct = take(samples, groups.originals)
        distinct = packed(distinct) if kernel._is_built_in and kernel.requires_numeric else distinct
        planner = partial(plan_learners_rows, count(distinct), Settings(0.0, cache_bytes=cache_bytes))
        with borrow_blas_threads(kernel._runs_in_threads) as workers:
            gram = gram_of(kernel, distinct, planner, MAX_ROWS, workers).stored().on(ALONE)
        if gram.is_mercer and holds_values(gram.plan):
            return gram.at(np.asarray(groups.owners)[np.argsort(groups.order)])
    return None


def fit_kernel_learners(recorder: Recorder, fits: FoldFits, store: GramStore) -> Iterator[None]:
    places = places_of(fits.fold)
    table_of = cache(fits.table)
    lender = _Lender(store, lambda kernel: joined(fits, kernel)[0], places["fit"], is_refit=False)
    # Such a scorer never looks at the samples. So they can be row numbers, whose values are in the matrix.
    may_number = fits.data.scoring.only_predicts and places.keys() >= set(fits.data.sides)

    def fit(point: Params) -> Any:
        learner = clone(fits.learner).set_params(**clone(point, safe=False))
        lender.fit(learner, table_of("fit"), fits.targets, **fits.metadata)
        if lender.lent and may_number:
            learner.kernel_ = OnRowNumbers(lender.lent.matrix)
            learner.support_vectors_ = lender.lent.rows[places["fit"][learner.support_]]
            remember_columns(learner, {})
        return learner

    def side_of(side: str) -> Samples:
        return lender.lent.rows[places[side]] if lender.lent and may_number else table_of(side)

    yield from recorder.fit_along(fits, fit, side_of)


def refit_kernel_learner(model: Any, X: Samples, y: Any, metadata: Params, store: GramStore) -> None:
    """Fit a model to all rows, with the values that the store has."""
    _Lender(store, lambda kernel: X, np.arange(count(X)), is_refit=True).fit(model, X, y, **metadata)
