"""Names for the kinds of array that compiled code reads."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Vector: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = NDArray[np.float64]
#: float64, or a narrower type that stands in for it.
Reals: TypeAlias = NDArray[Any]
Indices: TypeAlias = NDArray[np.signedinteger[Any]]
Mask: TypeAlias = NDArray[np.bool_]

#: Rows of float64 numbers: a C-ordered array, or CSR with sorted indices and no duplicate or zero entry.
Table: TypeAlias = Any
