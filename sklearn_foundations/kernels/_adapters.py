"""From a name or a function to a kernel."""

from sklearn_foundations._types import Matrix, Samples
from sklearn_foundations.kernels._base import Kernel
from sklearn_foundations.kernels._distance import RBF, Laplacian
from sklearn_foundations.kernels._dot_product import Linear, Polynomial, Sigmoid
from sklearn_foundations.kernels._matrices.called import BlockFunction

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
        return self.function(X, Y)


def as_kernel(kernel: KernelLike) -> Kernel:
    """Return the kernel that a name or a function stands for.

    Parameters
    ----------
    kernel : {"linear", "poly", "rbf", "laplacian", "sigmoid"}, Kernel or callable
        A name gives that kernel with its defaults, and a block function a :class:`FunctionKernel`.
        A kernel is returned as it is.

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
