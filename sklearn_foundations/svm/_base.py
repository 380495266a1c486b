"""What the kernel SVMs share: their fitted state, and prediction from it."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from sklearn_foundations._core.callbacks import CallbackSupport
from sklearn_foundations._core.persistence import VersionedEstimator
from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Matrix, Samples, Vector
from sklearn_foundations._inputs.kept import lock
from sklearn_foundations._inputs.missing import renumbered
from sklearn_foundations._inputs.samples import count, take
from sklearn_foundations._inputs.storage import stored_as
from sklearn_foundations.kernels._adapters import KernelLike, is_precomputed, set_input_tags
from sklearn_foundations.kernels._expansion import Expansion
from sklearn_foundations.kernels._rkhs import samples_like
from sklearn_foundations.svm._expansions import expansion_of, require_layout
from sklearn_foundations.svm._kernel_task import KernelTask

#: Prediction takes rows in batches, so that its memory does not grow with their number.
BATCH_ROWS = 2**14
BATCH_DECISIONS = 2**17


class KernelSVM(CallbackSupport, VersionedEstimator):
    kernel: KernelLike
    n_jobs: int | None
    verbose: bool
    warm_start: bool
    _sample_attributes = ("support_vectors_",)

    @property
    def coef_(self) -> Matrix:
        check_is_fitted(self)
        if self._coef is None:
            raise AttributeError("coef_ is only available when using a linear kernel.")
        coef = stored_as(self._coef, as_sparse=False)
        if coef is not self._coef:
            # An edit of this copy would be lost.
            lock(coef)
        return coef

    def __setattr__(self, name: str, value: Any) -> None:
        if name in ("support_vectors_", "dual_coef_") and getattr(self, "_coef", None) is not None:
            raise AttributeError(
                f"Under a linear kernel the model predicts from coef_, so a new {name} would change nothing. "
                "To edit it, fit with kernel=Polynomial(degree=1, gamma=1), which gives the same model."
            )
        if name.endswith("_"):
            self.__dict__.pop("_expansion", None)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_expansion"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "support_" in state:
            self._lock_what_is_derived_from()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = is_precomputed(self.kernel)
        return set_input_tags(tags, self.kernel)

    def _task(self) -> KernelTask:
        """Check every parameter, and return what a fit has to do."""
        raise NotImplementedError

    def _store(self, fitted: Mapping[str, Any]) -> None:
        """Replace the whole fitted state at once, so that a fit that fails changes nothing."""
        self.__dict__.pop("_sigmoids", None)
        self.__dict__.pop("_checkpoints", None)
        self.__dict__.update(fitted)
        self._lock_what_is_derived_from()
        self._expansion = expansion_of(self)

    def _lock_what_is_derived_from(self) -> None:
        """An edit in place must fail rather than be lost. A linear kernel's w comes from β too."""
        lock(self.support_vectors_)
        if self._coef is not None:
            lock(self.dual_coef_)

    @cached_property
    def _expansion(self) -> Expansion:
        return expansion_of(self)

    def _require_fitted(self) -> None:
        # scikit-learn's check builds the tags, which takes a sixth as long as predicting a row.
        if not hasattr(self, "support_"):
            check_is_fitted(self)

    def _decide(self, X: Samples, summarise: Callable[[Matrix], NDArray[Any]]) -> NDArray[Any]:
        """Apply `summarise` to the pairs' decisions, batch by batch."""
        require_layout(self)
        expansion = self._expansion
        samples = samples_like(self, X, expansion.kernel, expansion.centres)

        def summary(batch: Samples) -> NDArray[Any]:
            return summarise(expansion(batch).reshape(count(batch), -1))

        batches = spans(count(samples), max(1, min(BATCH_ROWS, BATCH_DECISIONS // len(self.intercept_))))
        if len(batches) == 1:
            return summary(samples)
        summaries = []
        for batch in batches:
            with renumbered(range(batch.start, batch.stop)):
                summaries.append(summary(take(samples, batch)))
        return np.concatenate(summaries)

    def _values(self, X: Samples) -> Vector:
        """Return the decisions of a model that is one function."""
        self._require_fitted()
        return self._decide(X, np.ravel)
