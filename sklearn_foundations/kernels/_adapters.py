"""From a name or a function to a kernel."""

from contextlib import suppress
from typing import Any

from numpy.typing import ArrayLike
from sklearn.base import clone
from sklearn.utils import Tags

from sklearn_foundations._core.types import Mask, Matrix, Samples
from sklearn_foundations._gram.called import (
    BlockFunction,
    call_for_block,
)
from sklearn_foundations._inputs.storage import stored_as
from sklearn_foundations.kernels._base import Kernel
from sklearn_foundations.kernels._distance import RBF, Laplacian
from sklearn_foundations.kernels._dot_product import Linear, Polynomial, Sigmoid

KernelLike = str | Kernel | BlockFunction

NAMED_KERNELS: dict[str, type[Kernel]] = {
    "linear": Linear,
    "poly": Polynomial,
    "rbf": RBF,
    "laplacian": Laplacian,
    "sigmoid": Sigmoid,
}


class FunctionKernel(Kernel):
    """A kernel given by a function of two collections of samples.

    Parameters
    ----------
    function : callable
        ``function(X, Y)`` returns the ``len(X)`` × ``len(Y)`` block. It gets rows of what the user passed,
        unconverted. To pickle a fitted model, define it at the top level of a module.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_foundations.kernels import FunctionKernel
    >>> FunctionKernel(lambda X, Y: (1 + X @ Y.T) ** 2).diag(np.array([[1, 0], [1, 1]]))
    array([4., 9.])
    """

    def __init__(self, function: BlockFunction) -> None:
        self.function = function

    def __call__(self, X: Samples, Y: Samples) -> Matrix:
        """Return ``function(X, Y)``."""
        if self.requires_numeric:
            X, Y = (stored_as(self._checked(samples), as_sparse=False) for samples in (X, Y))
        try:
            return self.function(X, Y)
        except (AttributeError, TypeError) as error:
            error.add_note("A kernel function gets two collections. Wrap one of two samples in Pointwise.")
            raise

    @property
    def requires_numeric(self) -> bool:  # type: ignore[override]
        # scikit-learn's Gaussian-process kernels say this, and then take only arrays.
        return getattr(self.function, "requires_vector_input", False)

    def resolve(self, X: Samples, sample_weight: ArrayLike | None = None) -> Kernel:
        """Return a copy that a later ``set_params`` on the function cannot reach."""
        resolved = super().resolve(X, sample_weight)
        if hasattr(self.function, "get_params"):
            resolved.function = clone(self.function)
        return resolved

    def _check_parameters(self) -> None:
        require_function(self)


class Symmetrised(Kernel):
    """(K(x, z) + K(z, x)) / 2, which stands in for an asymmetric kernel."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel

    def __call__(self, X: Samples, Y: Samples) -> Matrix:
        return 0.5 * (call_for_block(self.kernel, X, Y) + call_for_block(self.kernel, Y, X).T)

    @property
    def _takes_any_length(self) -> bool:
        return self.kernel._takes_any_length

    def _checked(self, X: Samples, lists_stay_lists: bool = False) -> Samples:
        return self.kernel._checked(X, lists_stay_lists)

    def _columns_used_in(self, table: Samples, by_user: bool = False) -> Mask | bool:
        return self.kernel._columns_used_in(table, by_user)


def require_function(kernel: Any) -> None:
    if not callable(kernel.function):
        raise ValueError(
            f"The function of {type(kernel).__name__} must be callable; got {kernel.function!r}."
        )


def as_kernel(kernel: KernelLike) -> Kernel:
    """Return the kernel that a name or a function stands for.

    Parameters
    ----------
    kernel : {"linear", "poly", "rbf", "laplacian", "sigmoid"}, Kernel or callable
        A name gives that kernel with its defaults, and a block function a :class:`FunctionKernel`.
        So does one of scikit-learn's Gaussian-process kernels, in its two-argument form, where a
        ``WhiteKernel`` is zero. A kernel is returned as it is.

    Examples
    --------
    >>> from sklearn_foundations.kernels import as_kernel
    >>> as_kernel("poly")
    Polynomial()
    """
    if isinstance(kernel, Kernel):
        return kernel
    if isinstance(kernel, type):
        raise ValueError(f"kernel must be an instance, not a class: write {kernel.__name__}().")
    if callable(kernel):
        return FunctionKernel(kernel)
    if isinstance(kernel, str) and kernel in NAMED_KERNELS:
        return NAMED_KERNELS[kernel]()
    names = ", ".join(map(repr, NAMED_KERNELS))
    raise ValueError(
        f"kernel must be one of {names}, a Kernel, or a function of two collections; got {kernel!r}."
    )


def is_precomputed(kernel: object) -> bool:
    return isinstance(kernel, str) and kernel == "precomputed"


def set_input_tags(tags: Tags, kernel: KernelLike) -> Tags:
    """Say what input an estimator takes under this kernel."""
    # Tags are read before `fit` checks the parameters, so a bad kernel must not raise here.
    with suppress(ValueError):
        chosen = as_kernel(kernel)
        tags.input_tags.sparse = chosen._takes_sparse
        tags.input_tags.string = not chosen.requires_numeric
        tags.input_tags.positive_only = chosen._requires_non_negative
    return tags
