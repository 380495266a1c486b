"""Kernels, and the check of Mercer's condition."""

from sklearn_foundations.kernels._adapters import FunctionKernel, as_kernel
from sklearn_foundations.kernels._base import Kernel
from sklearn_foundations.kernels._distance import RBF, Laplacian
from sklearn_foundations.kernels._dot_product import Linear, Polynomial, Sigmoid
from sklearn_foundations.kernels._mercer import check_mercer

__all__ = [
    "RBF",
    "FunctionKernel",
    "Kernel",
    "Laplacian",
    "Linear",
    "Polynomial",
    "Sigmoid",
    "as_kernel",
    "check_mercer",
]
