"""Names for the kinds of array that the package passes around, and its shared constants."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.signedinteger[Any]]
Mask: TypeAlias = NDArray[np.bool_]

#: Rows of float64 numbers: a C-ordered array, or CSR with sorted indices and no duplicate or zero entry.
Table: TypeAlias = Any

#: Whatever a kernel accepts: a table, a data frame, or a list of strings or other objects.
Samples: TypeAlias = Any

#: The layout of fitted attributes. A release that changes it must migrate older pickles.
FORMAT_VERSION = 1

EPSILON = float(np.finfo(np.float64).eps)
