"""The objective of logistic regression, for w = Σ βᵢ φ(xᵢ)."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._native.cross_entropy import Schedule, kernel_sgd_sweep
from sklearn_foundations._solvers.kernelised.design import KernelDesign
from sklearn_foundations._solvers.primal.cross_entropy import CrossEntropy, LossAndGradient, losses_and_errors
from sklearn_foundations._solvers.primal.stopping import Iterate

#: SGD takes so many steps on one block of K.
VISITS_PER_BLOCK = 256
#: A small gradient ends a descent only if the duality gap is within this many times `tol` of the objective.
GAP_PER_TOL = 100.0


@dataclass(frozen=True)
class KernelCrossEntropy(CrossEntropy):
    design: KernelDesign  # type: ignore[assignment]

    @cached_property
    def mean_squared_length(self) -> float:
        return float(self.shares @ self.design.diagonal)

    def squared_norm(self, weights: Matrix) -> float:
        return self.design.dot(weights, weights) - float(weights[:, -1] @ weights[:, -1])

    @np.errstate(over="ignore", invalid="ignore")
    def at(self, weights: Matrix) -> LossAndGradient:
        design = self.design
        losses, errors = losses_and_errors(design.times(weights), self.labels)
        slopes = -self.shares * errors
        # The two terms cancel at the minimum, so they are added before the product with K rounds them.
        coefficients = slopes + self.penalty * weights[:, : design.n_rows]
        gradient = design.from_user(np.column_stack([coefficients, design.x0 * slopes.sum(axis=1)]))
        loss = float(self.shares @ losses) + 0.5 * self.penalty * self.squared_norm(weights)
        return LossAndGradient(weights, loss, gradient, np.abs(errors).max(axis=0))

    def slope(self, here: LossAndGradient) -> float:
        """Return the length of the gradient, for features that are scaled to a length of 1."""
        scale = self.mean_squared_length + self.penalty / self.greatest_curvature or 1.0
        length = math.sqrt(abs(self.squared_norm(here.gradient)) / scale)
        return max(length, float(np.abs(here.gradient[:, -1]).max()))

    def iterate(self, here: LossAndGradient, tol: float) -> Iterate:
        """The loss can fall by at most ‖∇w‖² / (2 · penalty)."""
        allowed = 2.0 * self.penalty * GAP_PER_TOL * tol * here.loss
        may_fall = self.penalty > 0.0 and self.squared_norm(here.gradient) > allowed
        return Iterate(self.design, here.weights, here.loss, math.inf if may_fall else self.slope(here))

    @np.errstate(over="ignore", invalid="ignore")
    def sgd_steps(
        self, weights: Matrix, visits: Indices, repeats: Vector, schedule: Schedule, visited: float
    ) -> float:
        design = self.design
        beta = weights[:, : design.n_rows].copy()
        intercepts = weights[:, -1].copy()
        for span in spans(len(visits), VISITS_PER_BLOCK):
            rows = visits[span]
            changes = np.zeros((len(beta), len(rows)))
            given = (
                design.matrix.block(rows, rows),
                design.products(beta, rows),
                self.labels[rows],
                repeats[rows],
            )
            visited, factor = kernel_sgd_sweep(*given, changes, intercepts, schedule, visited)
            beta *= factor
            np.add.at(beta.T, rows, changes.T)
        weights[:] = design.from_user(np.column_stack([beta, intercepts]))
        return visited
