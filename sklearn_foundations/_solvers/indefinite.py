"""Blocks with negative eigenvalues, which a Newton step cannot factorise as they are."""

import numpy as np

from sklearn_foundations._solvers.newton import DenseHessian
from sklearn_foundations._types import EPSILON, Matrix

#: Relative to the greatest entry, rounding alone can push an eigenvalue this far below zero.
ROUNDING_DEPTH = 1e-11


def is_indefinite(block: Matrix) -> bool:
    try:
        DenseHessian(block).shifted_inverse(np.full(len(block), ROUNDING_DEPTH * np.abs(block).max()))
    except np.linalg.LinAlgError:
        # A block of zeros gets no shift, and so fails too.
        return block.any().item()
    return False


def centred(block: Matrix) -> DenseHessian:
    """Take out the rows' and columns' means, which no step that keeps Σβ can feel.

    That makes a kernel such as −‖x − z‖² positive semi-definite, and a sigmoid more nearly so.
    """
    means = block.mean(axis=0)
    result = block - means
    result -= (means - means.mean())[:, None]
    # The small entries that are left still carry the rounding errors of the large ones.
    np.fill_diagonal(result, result.diagonal() + 100.0 * EPSILON * np.abs(block).max())
    return DenseHessian(result)
