"""A Gaussian or Laplacian Gram matrix in float32, at half the cost, with a bound on its errors."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse import issparse

from sklearn_foundations._core.threads import Workers, spans
from sklearn_foundations._core.types import FLOAT32_ROUNDOFF, Reals, Vector
from sklearn_foundations._gram.forms import Centres, DotProducts
from sklearn_foundations._gram.matrix import KernelMatrix
from sklearn_foundations._gram.panels import Panels
from sklearn_foundations._gram.products import Products

ENTRIES_PER_STRIP = 2**17
#: In units of the roundoff: the error of the exponential's series, of a coefficient, and of a sum of lanes.
OTHER_ERRORS = 10.0


@dataclass(frozen=True)
class Float32Gram:
    """Its K[i, j] is off by under (errors[i] + errors[j]) K[i, j]."""

    matrix: KernelMatrix
    errors: Vector


def panels_in_float32(form: DotProducts, workers: Workers) -> Float32Gram:
    """Panels round the table as they read it, so it is not copied."""
    offsets = form.x_offsets.astype(np.float32)
    precision = FLOAT32_ROUNDOFF * (1.0 - float(form.x_offsets.mean()))
    rounded = replace(
        form, x_offsets=offsets, y_offsets=form.y_offsets.astype(np.float32), precision=precision
    )
    n_terms = np.diff(form.X.indptr).max() if issparse(form.X) else form.X.shape[1]
    return Float32Gram(Panels(rounded, workers), _errors(offsets, n_terms))


def products_in_float32(form: DotProducts, workers: Workers) -> Float32Gram:
    X = form.X
    # Centred rows lose fewer digits. Any point amid them will do.
    centre = X[:: len(X) // 256 + 1].mean(axis=0)
    table = np.empty(X.shape, np.float32)
    offsets = np.empty(len(X), np.float32)

    def convert(strip: slice) -> None:
        rows = X[strip] - centre
        np.multiply(rows, math.sqrt(form.scale), out=table[strip], casting="same_kind")
        offsets[strip] = -0.5 * form.scale * np.einsum("ij,ij->i", rows, rows)

    workers.run(convert, spans(len(X), max(ENTRIES_PER_STRIP // X.shape[1], 1)))
    precision = FLOAT32_ROUNDOFF * (1.0 - float(np.median(offsets)))
    rounded = DotProducts(table, Centres(table), True, 1.0, offsets, offsets, form.degree, precision)
    return Float32Gram(Products(rounded, workers), _errors(offsets, X.shape[1]))


def _errors(offsets: Reals, n_terms: int) -> Vector:
    """Whatever the order of a dot product's terms, their sizes add up to at most the two rows' offsets."""
    reaches = math.log(2.0) * np.abs(offsets, dtype=np.float64)
    return 0.5 * np.expm1(2.0 * FLOAT32_ROUNDOFF * ((n_terms + 8) * reaches + OTHER_ERRORS))
