"""Which kernel matrices NumPy and SciPy compute alone, so that a new process need not compile for them.

The choice depends on sizes only, because compiled code rounds differently: a result must not depend on
whether that code is at hand.
"""

from sklearn_foundations._core.types import Table

#: Up to this many rows, a whole Gram matrix from NumPy adds only a fraction of a millisecond to a fit.
MOST_FITTED_ROWS = 200
MOST_PREDICTED_ROWS = 400


def has_few_rows(X: Table, Y: Table) -> bool:
    return X.shape[0] <= (MOST_FITTED_ROWS if X is Y else MOST_PREDICTED_ROWS)
