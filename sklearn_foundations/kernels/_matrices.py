"""Building the kernel matrix of a form, in the way that a plan says."""

from collections.abc import Callable
from functools import partial

from sklearn_foundations._core.threads import Workers
from sklearn_foundations._gram.called import CalledMatrix, MemoisedGram
from sklearn_foundations._gram.combined import CombinedMatrix
from sklearn_foundations._gram.coordinates import CoordinateSums
from sklearn_foundations._gram.few_rows import CoordinateSumsInNumPy, ProductsInNumPy
from sklearn_foundations._gram.forms import Calls, Combination, Distances, Form, Part, Values
from sklearn_foundations._gram.gauss_transform import GaussTransform
from sklearn_foundations._gram.linear import LinearMatrix
from sklearn_foundations._gram.matrix import KernelMatrix
from sklearn_foundations._gram.panels import Panels
from sklearn_foundations._gram.products import Products
from sklearn_foundations._gram.stored import SomeColumns
from sklearn_foundations._gram.submatrix import Submatrix
from sklearn_foundations._inputs.samples import count
from sklearn_foundations._plan.entries import Entries, choose_entries, is_transform_quicker

OF_DISTANCES = {Entries.COORDINATES: CoordinateSums, Entries.COORDINATES_IN_NUMPY: CoordinateSumsInNumPy}
OF_DOT_PRODUCTS: dict[Entries, Callable[..., KernelMatrix]] = {
    Entries.PANELS: Panels,
    Entries.GAUSS_TRANSFORM: partial(GaussTransform, is_quicker=is_transform_quicker),
    Entries.PRODUCTS: Products,
    Entries.PRODUCTS_IN_NUMPY: ProductsInNumPy,
}


def matrix_of(form: Form, workers: Workers, entries: Entries | None = None) -> KernelMatrix:
    entries = entries or choose_entries(form)
    match form:
        case Values():
            return SomeColumns(form, workers)
        case Part():
            return Submatrix(form)
        case Combination():
            return CombinedMatrix(form, [matrix_of(part, workers) for part in form.parts], workers)
        case Calls(on_pairs=on_pairs) if on_pairs and entries is Entries.MEMOISED:
            return MemoisedGram(on_pairs, count(form.X))
        case Calls():
            return CalledMatrix(form, workers)
        case Distances() if entries in OF_DISTANCES:
            return OF_DISTANCES[entries](form, workers)
    products = form.dot_products
    matrix = OF_DOT_PRODUCTS[entries](products, workers)
    return LinearMatrix(products, matrix) if products.is_linear else matrix
