"""What the kernel SVMs share: prediction from support vectors."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sklearn_foundations._core.persistence import VersionedEstimator
from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Matrix, Samples, Table, Vector
from sklearn_foundations._gram.called import require_finite
from sklearn_foundations._gram.few_rows import has_few_rows
from sklearn_foundations._inputs.derived import derived, keep_derived
from sklearn_foundations._inputs.missing import renumbered
from sklearn_foundations._inputs.samples import count, take
from sklearn_foundations._inputs.tables import stored_as
from sklearn_foundations._linalg.inverted_index import InvertedIndex
from sklearn_foundations.kernels._adapters import KernelLike, is_precomputed, set_input_tags
from sklearn_foundations.kernels._equality import are_equal
from sklearn_foundations.kernels._rkhs import expand, samples_like
from sklearn_foundations.svm._kernel_choice import Precomputed
from sklearn_foundations.svm._kernel_task import KernelTask
from sklearn_foundations.svm._layout import DUAL_ATTRIBUTES, lock_unread
from sklearn_foundations.svm._one_vs_one import pair_sums, require_layout

#: Prediction takes rows in batches, so that its memory does not grow with their number.
BATCH_ROWS = 2**14
BATCH_DECISIONS = 2**18


class KernelSVM(VersionedEstimator):
    kernel: KernelLike
    n_jobs: int | None
    verbose: bool
    warm_start: bool
    _sample_attributes = ("support_vectors_",)
    #: Some samples and their decisions, which a search has from the kernel values that its fits share.
    _known: Sequence[tuple[Samples, Matrix]] = ()

    @property
    def coef_(self) -> Matrix:
        check_is_fitted(self)
        if self._coef is None:
            raise AttributeError("coef_ is only available when using a linear kernel.")
        coef = stored_as(self._coef, as_sparse=False)
        if coef is not self._coef:
            # An edit of this copy would be lost.
            coef.flags.writeable = False
        return coef

    def __setattr__(self, name: str, value: Any) -> None:
        if name in DUAL_ATTRIBUTES and vars(self).get("_coef") is not None:
            raise AttributeError(
                f"Under a linear kernel the model predicts from coef_, so a new {name} would change nothing. "
                "To edit it, fit with kernel=Polynomial(degree=1, gamma=1), which gives the same model."
            )
        super().__setattr__(name, value)

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        lock_unread(vars(self))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_precomputed(self.kernel)
        return set_input_tags(tags, self.kernel)

    def _task(self) -> KernelTask:
        """Check every parameter, and return what a fit has to do."""
        raise NotImplementedError

    def _require_fitted(self) -> None:
        # scikit-learn's check builds the tags, which takes a sixth as long as predicting a row.
        if "support_" not in vars(self):
            check_is_fitted(self)

    def _decide(self, X: Samples, summarise: Callable[[Matrix], NDArray[Any]]) -> NDArray[Any]:
        """Apply `summarise` to the pairs' decisions, batch by batch."""
        for samples, known in self._known:
            if are_equal(X, samples):
                return summarise(known.copy())
        kernel, centers = self.kernel_, self.support_vectors_
        if is_precomputed(kernel):
            kernel, centers = Precomputed(), self.support_
        require_layout(self, count(centers))

        def decisions(samples: Samples) -> Matrix:
            if self._coef is not None:
                sums = _products(samples, self._coef)
                require_finite(sums, kernel)
            elif count(centers) == 0:
                sums = np.zeros((count(samples), 1))
            elif len(self.intercept_) == 1:
                sums = expand(kernel, samples, centers, self.dual_coef_[0])[:, None]
            else:
                beta = np.ascontiguousarray(self.dual_coef_.T)
                sums = expand(kernel, samples, centers, beta, partial(pair_sums, self.n_support_))
            sums += self.intercept_
            return sums

        def summary(batch: slice) -> NDArray[Any]:
            with renumbered(range(batch.start, batch.stop)):
                return summarise(decisions(take(samples, batch)))

        samples = samples_like(self, X, kernel, centers)
        batches = spans(count(samples), max(1, min(BATCH_ROWS, BATCH_DECISIONS // len(self.intercept_))))
        if len(batches) == 1:
            return summarise(decisions(samples))
        return np.concatenate([summary(batch) for batch in batches])

    def _values(self, X: Samples) -> Vector:
        """Return the decisions of a model that is one function."""
        self._require_fitted()
        return self._decide(X, np.ravel)


@np.errstate(over="ignore", invalid="ignore")
def _products(table: Table, coef: Table) -> Matrix:
    if not (issparse(table) and issparse(coef)):
        return table @ coef.T
    keep_derived(coef)
    return derived(InvertedIndex, coef).dots(table, np.arange(table.shape[0]), has_few_rows(table, coef))
