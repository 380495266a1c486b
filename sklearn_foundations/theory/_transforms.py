"""What is known of scikit-learn's transformers: what they learn from the data, and their degree.

Classes are matched exactly, since a subclass may do anything. Of the rest, nothing is assumed.
"""

from collections.abc import Iterable
from typing import Any

from sklearn.compose import ColumnTransformer
from sklearn.decomposition import PCA, IncrementalPCA, TruncatedSVD
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_extraction import DictVectorizer, FeatureHasher
from sklearn.feature_extraction.text import (
    CountVectorizer,
    HashingVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)
from sklearn.feature_selection import SelectorMixin, VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.kernel_approximation import Nystroem, RBFSampler
from sklearn.pipeline import FeatureUnion
from sklearn.preprocessing import (
    Binarizer,
    FunctionTransformer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)

from sklearn_foundations.kernels import Constant, Linear, Polynomial, Power, Product, Sum, as_kernel
from sklearn_foundations.kernels._adapters import is_precomputed
from sklearn_foundations.kernels._features import KernelFeatures
from sklearn_foundations.theory._wrapped import flattened

#: These learn nothing from the values that they are fitted on.
FIXED = {Binarizer, FeatureHasher, FunctionTransformer, HashingVectorizer, Normalizer, PolynomialFeatures}
#: These learn a map x → Ax + c, without the labels.
AFFINE = {IncrementalPCA, MaxAbsScaler, MinMaxScaler, PCA, RobustScaler, StandardScaler, TruncatedSVD}
#: These learn something else, also without the labels.
UNSUPERVISED = {
    CountVectorizer,
    DictVectorizer,
    KernelFeatures,
    Nystroem,
    OneHotEncoder,
    OrdinalEncoder,
    PowerTransformer,
    QuantileTransformer,
    RBFSampler,
    SimpleImputer,
    TfidfTransformer,
    TfidfVectorizer,
    VarianceThreshold,
}


def is_fixed(step: Any) -> bool:
    return type(step) in FIXED


def ignores_labels(step: Any) -> bool:
    if (branches := _branches(step)) is not None:
        return all(ignores_labels(inner) for branch in branches for inner in branch)
    return type(step) in FIXED | AFFINE | UNSUPERVISED


def degree_of_steps(steps: Iterable[Any]) -> int | None:
    """Return a degree Q such that, whatever the steps learn, their outputs are polynomials of degree ≤ Q."""
    product = 1
    for step in steps:
        if (degree := _degree_of_step(step)) is None:
            return None
        product *= degree
    return product


def degree_of_kernel(given: Any) -> int | None:
    """Return a degree Q such that K(·, z) is a polynomial of degree ≤ Q, whatever z and γ are."""
    if isinstance(given, KernelFeatures):
        return degree_of_kernel(given.kernel)
    kernel: Any = None if is_precomputed(given) else as_kernel(given)
    if type(kernel) in (Sum, Product):
        first, second = degree_of_kernel(kernel.k1), degree_of_kernel(kernel.k2)
        if first is None or second is None:
            return None
        return max(first, second) if type(kernel) is Sum else first + second
    if type(kernel) is Power:
        base = degree_of_kernel(kernel.kernel)
        return None if base is None else base * int(kernel.exponent)
    return int(kernel.degree) if type(kernel) is Polynomial else {Constant: 0, Linear: 1}.get(type(kernel))


def _degree_of_step(step: Any) -> int | None:
    if (branches := _branches(step)) is not None:
        degrees = [degree for degree in map(degree_of_steps, branches) if degree is not None]
        return max(degrees) if len(degrees) == len(branches) else None
    if type(step) is PolynomialFeatures:
        return int(step.degree[-1] if isinstance(step.degree, tuple | list) else step.degree)
    if type(step) is KernelFeatures:
        return degree_of_kernel(step)
    is_affine = type(step) in AFFINE | {LinearDiscriminantAnalysis} and not getattr(step, "clip", False)
    is_identity = type(step) is FunctionTransformer and step.func is None
    return 1 if is_affine or is_identity or isinstance(step, SelectorMixin) else None


def _branches(step: Any) -> list[list[Any]] | None:
    """Return the chains of steps that a transformer runs side by side, if it is of that kind."""
    if type(step) is ColumnTransformer:
        return [flattened(part) for _, part, _ in step.transformers] + [flattened(step.remainder)]
    if type(step) is FeatureUnion:
        return [flattened(part) for _, part in step.transformer_list]
    return None
