"""What an SVM's kernel parameters mean."""

import warnings

import numpy as np

from sklearn_foundations._core.types import Indices, Matrix, Samples
from sklearn_foundations._gram.forms import FormOf, Values
from sklearn_foundations._inputs.tables import as_kernel_values
from sklearn_foundations.kernels import RBF, Kernel, Polynomial, as_kernel
from sklearn_foundations.kernels._adapters import KernelLike, is_precomputed
from sklearn_foundations.kernels._distance import is_per_feature
from sklearn_foundations.kernels._formula import Gamma

DEFAULTS = {"gamma": "scale", "degree": 3, "coef0": 0.0}


class Precomputed(Kernel):
    """A sample is a row of kernel values against the training samples, which are known by their positions."""

    _is_built_in = True

    def __call__(self, X: Matrix, Y: Indices) -> Matrix:
        return X[:, Y]

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        return "'precomputed'"

    def _checked(self, X: Samples, lists_stay_lists: bool = False) -> Matrix:
        return as_kernel_values(X, square=False)

    def _checked_for_fit(self, X: Samples) -> Matrix:
        """The pass that checks the matrix's symmetry will find any entry that is not finite."""
        return as_kernel_values(X, square=True, finite=False)

    def _against(self, centres: Indices) -> FormOf:
        return lambda X: Values(np.asarray(X), centres)


def chosen_kernel(
    kernel: KernelLike, *, gamma: Gamma, degree: int, coef0: float, stacklevel: int = 6
) -> Kernel:
    # As in SVC, a bad value is an error even beside a kernel that does not read it.
    RBF(gamma=gamma)._check_parameters()
    Polynomial(degree=degree, coef0=coef0)._check_parameters()
    given = {"gamma": gamma, "degree": degree, "coef0": coef0}
    chosen = Precomputed() if is_precomputed(kernel) else as_kernel(kernel)
    if isinstance(kernel, str):
        for name in given.keys() & vars(chosen).keys():
            setattr(chosen, name, given[name])
        chosen._check_parameters()
        return chosen
    ignored = [name for name, value in given.items() if is_per_feature(value) or value != DEFAULTS[name]]
    if ignored:
        warnings.warn(
            f"{' and '.join(ignored)} will be ignored, because only a kernel given by name reads gamma, "
            f"degree and coef0. Set it on the kernel itself; in a search, call it kernel__{ignored[0]}.",
            UserWarning,
            stacklevel=stacklevel,
        )
    return chosen
