"""The hat matrix of least squares."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import orth

from sklearn_foundations._core.types import EPSILON, Matrix
from sklearn_foundations._inputs.storage import stored_as
from sklearn_foundations._inputs.tables import as_table, precision_as_given

MAX_ROWS = 10_000
MAX_ENTRIES = MAX_ROWS**2


def hat_matrix(X: ArrayLike) -> Matrix:
    """Return H = XX⁺, which projects targets onto their least-squares fit: ŷ = Hy.

    Its trace is the rank of X, which is decided on columns scaled alike, so mixed units hide none of them.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The design, as it is: for an intercept, add a column of ones. At most 10,000 rows and 10⁸ entries.

    Returns
    -------
    ndarray of shape (n_samples, n_samples)

    Examples
    --------
    >>> from sklearn_foundations.theory import hat_matrix
    >>> hat_matrix([[1, 0], [1, 1], [1, 2], [1, 3]]).diagonal().round(2)
    array([0.7, 0.3, 0.3, 0.7])
    """
    table = as_table(X, "hat_matrix")
    if table.shape[0] > MAX_ROWS or table.shape[0] * table.shape[1] > MAX_ENTRIES:
        raise ValueError(
            f"hat_matrix takes at most {MAX_ROWS:,} rows and {MAX_ENTRIES:,} entries; X has shape "
            f"{table.shape}. LeastSquaresRegressor(diagnostics=True) gives its diagonal, as leverage_."
        )
    design = stored_as(table, as_sparse=False)
    scaled = design / np.where(design.any(axis=0), np.abs(design).max(axis=0), 1.0)
    basis = orth(scaled, rcond=max(EPSILON * max(design.shape), precision_as_given(X)))
    return basis @ basis.T
