"""What an SVM's kernel parameters mean, and the input that follows from them."""

import warnings

from sklearn_foundations._types import Samples
from sklearn_foundations.kernels import Kernel, Polynomial, as_kernel
from sklearn_foundations.kernels._adapters import KernelLike, is_precomputed
from sklearn_foundations.kernels._matrices.stored import as_kernel_values

DEFAULTS = {"gamma": "scale", "degree": 3, "coef0": 0.0}


def chosen_kernel(kernel: KernelLike, *, gamma: float | str, degree: int, coef0: float) -> Kernel | str:
    """Return a kernel object, or "precomputed"."""
    # As in SVC, a bad value is an error even beside a kernel that does not read it.
    Polynomial(gamma=gamma, degree=degree, coef0=coef0)._check_parameters()
    if is_precomputed(kernel):
        return "precomputed"
    given = {"gamma": gamma, "degree": degree, "coef0": coef0}
    chosen = as_kernel(kernel)
    if isinstance(kernel, str):
        for name in given.keys() & vars(chosen).keys():
            setattr(chosen, name, given[name])
    elif ignored := [name for name, value in given.items() if value != DEFAULTS[name]]:
        warnings.warn(
            f"{' and '.join(ignored)} will be ignored, because only a kernel given by name reads gamma, "
            f"degree and coef0. Set it on the kernel itself; in a search, call it kernel__{ignored[0]}.",
            UserWarning,
            stacklevel=4,
        )
    return chosen


def is_users(kernel: Kernel | str) -> bool:
    """A user's kernel keeps BLAS's threads for itself, and is called from one thread."""
    return isinstance(kernel, Kernel) and not kernel._is_built_in


def checked_input(
    kernel: Kernel | str, X: Samples, training: bool = False, lists_stay_lists: bool = False
) -> Samples:
    if isinstance(kernel, str):
        return as_kernel_values(X, square=training)
    return kernel._checked(X, lists_stay_lists)
