"""Kernels, their algebra and geometry, and the checks of Mercer's condition and of a metric."""

from sklearn_foundations.kernels._adapters import FunctionKernel, as_kernel
from sklearn_foundations.kernels._algebra import Constant, Normalized, OnColumns, Power, Product, Sum
from sklearn_foundations.kernels._base import Kernel
from sklearn_foundations.kernels._distance import RBF, Laplacian
from sklearn_foundations.kernels._dot_product import Linear, Polynomial, Sigmoid
from sklearn_foundations.kernels._histogram import Chi2, Intersection, Tanimoto
from sklearn_foundations.kernels._mercer import check_mercer
from sklearn_foundations.kernels._metric import check_metric
from sklearn_foundations.kernels._pointwise import Pointwise
from sklearn_foundations.kernels._rkhs import KernelExpansion, kernel_distance
from sklearn_foundations.kernels._strings import Spectrum, WeightedDegree

__all__ = [
    "RBF",
    "Chi2",
    "Constant",
    "FunctionKernel",
    "Intersection",
    "Kernel",
    "KernelExpansion",
    "Laplacian",
    "Linear",
    "Normalized",
    "OnColumns",
    "Pointwise",
    "Polynomial",
    "Power",
    "Product",
    "Sigmoid",
    "Spectrum",
    "Sum",
    "Tanimoto",
    "WeightedDegree",
    "as_kernel",
    "check_mercer",
    "check_metric",
    "kernel_distance",
]
