"""Sequential minimal optimisation on a small dense block, compiled.

Each step raises one multiplier and lowers another by the same amount. The pair is chosen by the
second-order rule of Fan, Chen and Lin (2005).

LLVM vectorises a maximum but not an arg-max. So each search takes the maximum of integer *keys*, which
sort as the values do and carry the row's position in their lowest bits.
"""

import numpy as np

from sklearn_foundations._compilation import compiled_with_fma
from sklearn_foundations._types import EPSILON, Matrix, Vector

POSITION_MASK = 2**12 - 1
MAX_ROWS = POSITION_MASK + 1
LEAST_KEY = -(2**63)
MAGNITUDE_MASK = 2**63 - 1
#: Keeps a step finite where the kernel is zero.
LEAST_CURVATURE = 1e-200
STEPS_BETWEEN_CHECKS = 8


@compiled_with_fma
def smo(
    block: Matrix, beta: Vector, residual: Vector, lower: Vector, upper: Vector, tol: float, max_steps: int
) -> bool:
    """Improve `beta` and `residual` in place, and say whether the violation came within `tol`."""
    size = len(beta)
    diagonal = np.empty(size)
    # Added to a residual, a barrier of −∞ or +∞ hides a row that is at that bound, without a branch.
    rise_barrier = np.empty(size)
    fall_barrier = np.empty(size)
    for k in range(size):
        diagonal[k] = block[k, k]
        rise_barrier[k], fall_barrier[k] = _barriers(beta[k], lower[k], upper[k])

    i = _update_and_find_highest(residual, block[0], block[0], 0.0, rise_barrier)
    for step in range(max_steps):
        highest = residual[i] + rise_barrier[i]
        if step % STEPS_BETWEEN_CHECKS == 0 and not _any_below(residual, fall_barrier, highest - tol):
            return True
        j = _best_partner(highest, block[i], diagonal[i], diagonal, residual, fall_barrier)
        slope = highest - (residual[j] + fall_barrier[j])
        if not slope > 0.0:
            return True
        room_i, room_j = upper[i] - beta[i], beta[j] - lower[j]
        length = min(slope / _curvature(diagonal[i], diagonal[j], block[i, j]), room_i, room_j)
        # A multiplier that reaches its bound must equal it exactly, or it would still count as free.
        beta[i] = upper[i] if length == room_i else min(beta[i] + length, upper[i])
        beta[j] = lower[j] if length == room_j else max(beta[j] - length, lower[j])
        rise_barrier[i], fall_barrier[i] = _barriers(beta[i], lower[i], upper[i])
        rise_barrier[j], fall_barrier[j] = _barriers(beta[j], lower[j], upper[j])
        i = _update_and_find_highest(residual, block[i], block[j], length, rise_barrier)
    return False


@compiled_with_fma
def _update_and_find_highest(
    residual: Vector, raised_row: Vector, lowered_row: Vector, length: float, rise_barrier: Vector
) -> int:
    """Apply a step to the residuals, and return the row that most wants to rise."""
    best = LEAST_KEY
    for k in range(len(residual)):
        updated = residual[k] - length * (raised_row[k] - lowered_row[k])
        residual[k] = updated
        best = max(best, _key(updated + rise_barrier[k], k))
    return best & POSITION_MASK


@compiled_with_fma
def _best_partner(
    highest: float, row: Vector, own_diagonal: float, diagonal: Vector, residual: Vector, fall_barrier: Vector
) -> int:
    """Return the row whose fall lowers the objective most: by slope² / (2 curvature), bounds aside."""
    best = LEAST_KEY
    for k in range(len(residual)):
        slope = highest - (residual[k] + fall_barrier[k])
        curvature = _curvature(own_diagonal, diagonal[k], row[k])
        # The bits of a positive float are nearly its logarithm: near enough to choose by, with no division.
        log_gain = _bits(slope if slope > 0.0 else 0.0) - (_bits(curvature) >> 1)
        best = max(best, (log_gain & ~POSITION_MASK) | k)
    return best & POSITION_MASK


@compiled_with_fma
def _any_below(residual: Vector, fall_barrier: Vector, level: float) -> bool:
    count = 0
    for k in range(len(residual)):
        count += 1 if residual[k] + fall_barrier[k] < level else 0
    return count > 0


@compiled_with_fma
def _curvature(diagonal_i: float, diagonal_j: float, entry: float) -> float:
    # Equal rows or an indefinite kernel make the curvature zero or negative; the floor keeps the step finite.
    floor = EPSILON * abs(diagonal_i) + LEAST_CURVATURE
    curvature = diagonal_i + diagonal_j - 2.0 * entry
    return curvature if curvature > floor else floor


@compiled_with_fma
def _barriers(beta: float, lower: float, upper: float) -> tuple[float, float]:
    return (0.0 if beta < upper else -np.inf), (0.0 if beta > lower else np.inf)


@compiled_with_fma
def _key(value: float, position: int) -> int:
    bits = _bits(value)
    # As integers, the bits of negative floats sort backwards.
    ordered = bits ^ MAGNITUDE_MASK if bits < 0 else bits
    return (ordered & ~POSITION_MASK) | position


@compiled_with_fma
def _bits(value: float) -> int:
    return np.float64(value).view(np.int64)  # type: ignore[return-value]
