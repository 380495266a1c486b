"""The perceptron's convergence bound, and the margin problem behind it."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.linalg import qr_delete, solve_triangular

from sklearn_foundations._core.types import EPSILON, Table, Vector
from sklearn_foundations._inputs.labels import encode_labels
from sklearn_foundations._inputs.storage import packed, squared_lengths, stored_as
from sklearn_foundations._inputs.tables import as_table

#: The solver holds a factor with a column for each row on the margin, and there can be min(n, d) of those.
MAX_RANK = 2000
#: The least ρ / R that float64 can tell from no margin.
THINNEST_MARGIN = 1e-11
#: The method ends after a few steps for each row on the margin, unless rounding leads it in a circle.
STEPS_PER_RANK = 200


def perceptron_bound(X: ArrayLike, y: ArrayLike) -> float:
    """Return R² / ρ², the most updates that PLA can make on separable data, in any order of rows.

    R is the length of the longest row, and ρ the best margin of any unit vector, both with x₀ = 1 included.
    ρ is found exactly, by an active-set method.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The samples, without x₀. At most 2,000 rows, or else 2,000 columns.
    y : array-like of shape (n_samples,)
        Labels of two classes, which a hyperplane must separate.

    Examples
    --------
    >>> from sklearn_foundations.theory import perceptron_bound
    >>> round(perceptron_bound([[1], [3]], [-1, 1]), 6)
    50.0
    """
    table = as_table(X, "perceptron_bound")
    classes, labels = encode_labels(y, table.shape[0], "perceptron_bound")
    if len(classes) != 2:
        raise ValueError(
            f"perceptron_bound needs two classes in y; got {len(classes)}. To tell one class from the rest, "
            "pass y == label."
        )
    if min(table.shape) > MAX_RANK:
        raise ValueError(
            f"perceptron_bound takes at most {MAX_RANK:,} rows or else {MAX_RANK:,} columns; X has shape "
            f"{table.shape}. Pass part of it."
        )
    radius = math.sqrt(1.0 + squared_lengths(table).max())
    rows = _signed_rows(table, (2.0 * labels - 1.0) / radius)
    w = _shortest_separator(rows)
    if w is None:
        raise ValueError(
            f"The classes are not linearly separable, or only by a margin below {THINNEST_MARGIN:g} of the "
            "longest row, so PLA has no bound on them. Centre and scale X, or use PocketClassifier."
        )
    # The margin that w really attains keeps the result a bound, whatever the rounding.
    return float(w @ w / (rows @ w).min() ** 2)


def _signed_rows(table: Table, factors: Vector) -> Table:
    """Return each row (x₀, x) times its factor, without the columns that are all zero."""
    rows = sparse.hstack([np.ones((len(factors), 1)), sparse.csr_array(table)], format="csr")
    return packed(sparse.diags_array(factors) @ rows[:, np.unique(rows.indices)])


def _shortest_separator(rows: Table) -> Vector | None:
    """Minimise ‖w‖ subject to rows @ w ≥ 1, by Goldfarb and Idnani's dual method. None if no w will do."""
    active = _ActiveRows(rows.shape[1])
    for _ in range(STEPS_PER_RANK * min(rows.shape)):
        length, margins = float(np.linalg.norm(active.w)), rows @ active.w
        if length * THINNEST_MARGIN > 1.0:
            return None
        worst = int(margins.argmin())
        if margins[worst] >= 1.0 - 64.0 * EPSILON * length:
            return active.w
        if not active.admit(stored_as(rows[[worst]], as_sparse=False)[0]):
            return None
    raise ValueError("Rounding errors keep perceptron_bound from settling on a margin. Centre and scale X.")


class _ActiveRows:
    """Independent rows z with z·w = 1, as the columns of QR, and multipliers α ≥ 0 with w = Σ αz."""

    def __init__(self, n_features: int) -> None:
        self.w, self._alpha = np.zeros(n_features), np.zeros(0)
        self._q, self._r = np.zeros((n_features, 0)), np.zeros((0, 0))

    def admit(self, row: Vector) -> bool:
        """Raise a new row's multiplier until its margin is 1. Return False if nothing can lift it there."""
        multiplier = 0.0
        while True:
            along, across = self._split(row)
            distance = float(np.linalg.norm(across))
            # Moving across the active rows keeps their margins, and changes their multipliers at these rates.
            rates = solve_triangular(self._r, along) if len(along) else along
            to_zero = np.divide(self._alpha, rates, out=np.full(len(rates), np.inf), where=rates > 0.0)
            to_margin = float(1.0 - row @ self.w) / distance**2 if distance > 0.0 else math.inf
            step = min(to_margin, to_zero.min(initial=math.inf))
            if math.isinf(step):
                return False
            self.w, self._alpha = self.w + step * across, self._alpha - step * rates
            multiplier += step
            if step == to_margin:
                self._alpha = np.append(self._alpha, multiplier)
                self._q = np.column_stack([self._q, across / distance])
                self._r = np.block([[self._r, along[:, None]], [np.zeros(len(along)), distance]])
                return True
            self._release(int(to_zero.argmin()))

    def _split(self, row: Vector) -> tuple[Vector, Vector]:
        """Return the row's coordinates in the span of the active rows, and its part outside that span."""
        along = row @ self._q
        across = row - self._q @ along
        # A second pass restores the orthogonality that cancellation costs the first.
        across -= self._q @ (across @ self._q)
        return along, across * (np.linalg.norm(across) > 64.0 * EPSILON * np.linalg.norm(row))

    def _release(self, position: int) -> None:
        self._alpha = np.delete(self._alpha, position)
        q, r = qr_delete(self._q, self._r, position, which="col")
        self._q, self._r = q[:, : len(self._alpha)], r[: len(self._alpha)]
