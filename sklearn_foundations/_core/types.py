"""Names for the kinds of array that the package passes around."""

from typing import Any, TypeAlias

import numpy as np

from sklearn_foundations._native.types import Indices, Mask, Matrix, Reals, Table, Vector

__all__ = ["EPSILON", "FLOAT32_ROUNDOFF", "Indices", "Mask", "Matrix", "Reals", "Samples", "Table", "Vector"]

#: Whatever a kernel accepts: a table, a data frame, or a list of strings or other objects.
Samples: TypeAlias = Any

EPSILON = float(np.finfo(np.float64).eps)
FLOAT32_ROUNDOFF = 0.5 * float(np.finfo(np.float32).eps)
