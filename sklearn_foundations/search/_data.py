"""What every job of a search needs, and the rows of it that make up a fold."""

import copy
import sys
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import check_array, get_tags

from sklearn_foundations._core.deadlines import NEVER, Deadline
from sklearn_foundations._core.types import Indices, Samples
from sklearn_foundations._inputs.samples import take
from sklearn_foundations.search._callbacks import Evaluations
from sklearn_foundations.search._metadata import Metadata, Params
from sklearn_foundations.search._results import Results
from sklearn_foundations.search._scoring import Scoring


@dataclass(eq=False)
class SearchData:
    """All that is large in a search, as one argument, which joblib sends to a Dask worker only once."""

    estimator: Any
    X: Samples
    y: Any
    fit_params: Metadata
    scoring: Scoring
    #: The rows of a fold that are scored.
    sides: tuple[str, ...]
    #: Ctrl-C does not reach joblib's threads, so they read this.
    is_abandoned: bool = False
    #: Those of each job that has begun in this process, for Ctrl-C to keep.
    results_so_far: list[Results] = field(default_factory=list)
    #: Fits are cancelled then.
    deadline: Deadline = NEVER
    #: The task of the search's callbacks, if it has any.
    evaluations: Evaluations | None = None

    def __sizeof__(self) -> int:
        """Dask reads this to tell data from a small argument, and to weigh the cost of moving it."""
        return 2**12 + bytes_of(self.X)

    def model(self, params: Params) -> Any:
        return clone(self.estimator).set_params(**clone(dict(params), safe=False))

    def samples(self, model: Any, rows: Indices, train: Indices) -> Samples:
        """Return a copy of some rows; of a precomputed matrix, against the training rows only."""
        if not get_tags(model).input_tags.pairwise:
            return take(self.X, rows)
        matrix = self.X if sparse.issparse(self.X) else np.asarray(self.X)
        if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1]:
            # A plainer fault, such as a missing value, is named first.
            check_array(matrix, accept_sparse=True)
            raise ValueError(f"X must be a square matrix of kernel values; got the shape {matrix.shape}.")
        return matrix[np.ix_(rows, train)]

    def targets(self, rows: Indices) -> Any:
        return None if self.y is None else take(self.y, rows)

    def described(self, error: Exception) -> str:
        """Return a failure as text, which unlike an exception can return from any process. Or raise it."""
        if self.scoring.raises or isinstance(error, CancelledError):
            raise error
        return f"{type(error).__name__}: {error}"


def bytes_of(table: Samples) -> int:
    if sparse.issparse(table):
        return 12 * int(table.nnz)
    return 8 * int(np.prod(table.shape)) if hasattr(table, "shape") else sys.getsizeof(table)


def copy_of(table: Samples) -> Samples:
    """Rows that candidates share reach another library's code as a copy, since that may work in place."""
    return copy.copy(table) if isinstance(table, np.ndarray) or not hasattr(table, "copy") else table.copy()
