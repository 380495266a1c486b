"""Solving with the Gram matrix of wide sparse rows, by conjugate gradients.

In a table of counts, a few *heavy* columns H make most of each row's length, while the *light* columns L are
each shared by few rows. So HHᵀ + LLᵀ is preconditioned by HHᵀ plus the diagonal of LLᵀ, whose inverse the
Woodbury identity gives.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from sklearn_foundations._core.types import Mask, Vector
from sklearn_foundations._linalg.design_matrix import DesignMatrix
from sklearn_foundations._linalg.inverses import shifted_factor, solve_factored

#: For the rows without a light entry, the diagonal gets these shares of its mean and of a whole row's length.
LIGHT_FLOOR = 0.05
WHOLE_FLOOR = 1e-4
MAX_STEPS = 1000
#: Beyond this share of its first error, a descent follows only rounding errors.
LEAST_ERROR_SHARE = 1e-24


class SplitGram:
    """XXᵀ + diag(shift), in which x₀² is divided by the intercept's penalty. x₀ counts as a heavy column."""

    def __init__(self, design: DesignMatrix, n_heavy: int, shift: Vector, intercept_penalty: float) -> None:
        floor = WHOLE_FLOOR * design.squared_lengths.mean()
        squares = design.moments(1.0 / (design.squared_lengths + floor))[1, :-1]
        ranked = np.argsort(-squares, kind="stable")
        self._heavy = design.narrowed(np.sort(ranked[:n_heavy]))
        self._light = replace(design.narrowed(np.sort(ranked[n_heavy:])), x0=0.0)
        lengths = self._light.squared_lengths
        self._diagonal = lengths + LIGHT_FLOOR * lengths.mean() + floor
        #: Zero for the rows that are left out.
        self._inverse = 1.0 / (self._diagonal + shift)
        self._penalties = np.append(np.ones(n_heavy), intercept_penalty)
        self._scatter = self._heavy.scatter(self._inverse)
        self._sizes = self._scatter.diagonal().copy()

    def leave_out(self, is_left_out: Mask) -> None:
        self._scatter -= self._heavy.scatter(self._inverse * is_left_out)
        self._inverse[is_left_out] = 0.0

    def solutions(self, side: Vector) -> Iterator[tuple[Vector, Vector]]:
        """Yield ever better solutions, each with its residuals."""
        factor = shifted_factor(self._scatter, self._penalties, self._sizes)
        is_kept = self._inverse > 0.0
        residuals = side * is_kept
        solution, direction, image = np.zeros((3, len(side)))
        errors = [np.inf]
        for _ in range(MAX_STEPS):
            self._light.workers.stop_if_abandoned()
            heavy_weights = solve_factored(factor, self._heavy.combine(self._inverse * residuals))
            scaled = self._inverse * (residuals - self._heavy.times(heavy_weights))
            errors.append(float(residuals @ scaled))
            kept_share = errors[-1] / errors[-2]
            direction = scaled + kept_share * direction
            # This is the preconditioner times the direction, which spares the product its heavy columns.
            image = residuals + kept_share * image
            light_part = self._light.times(self._light.combine(direction)) - self._diagonal * direction
            product = image + light_part * is_kept
            curvature = float(direction @ product)
            if not (curvature > 0.0 and errors[-1] > LEAST_ERROR_SHARE * abs(errors[1])):
                return
            solution = solution + errors[-1] / curvature * direction
            residuals = residuals - errors[-1] / curvature * product
            yield solution, residuals
