"""Stochastic gradient descent on the cross-entropy."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Matrix, Vector
from sklearn_foundations._native.rows import as_rows, rows_per_call
from sklearn_foundations.linear._gradient.cross_entropy import CrossEntropy
from sklearn_foundations.linear._gradient.descent import Iterate
from sklearn_foundations.linear._gradient.sweep import MAX_REPEATS, sgd_sweep
from sklearn_foundations.linear._visits import RandomDraws

#: The automatic rate falls as 1 / √(1 + this × steps), which lets the noise die away.
DECAY = 0.01
LEAST_CAUTION = 0.01


@dataclass
class Experience:
    """What has been seen so far: enough to go on in `partial_fit`."""

    #: N.
    weight: float = 0.0
    #: The weighted sum of ‖x‖².
    squares: float = 0.0
    n_steps: float = 0.0

    @property
    def squared_length(self) -> float:
        return self.squares / (self.weight or 1.0)

    def add(self, objective: CrossEntropy, weight: float) -> None:
        self.weight += weight
        with np.errstate(over="ignore"):
            self.squares += weight * float(objective.moments[1].sum())
        if not math.isfinite(self.squares):
            raise ValueError("The features are so large that their squares overflow. Scale them.")


def sgd(
    objective: CrossEntropy,
    start: Matrix,
    rate: float | None,
    experience: Experience,
    row_weights: Vector,
    draws: RandomDraws | None,
) -> Iterator[Iterate]:
    """Yield the weights after each epoch: a draw for each row, or without `draws`, each row in turn."""
    table, weights = objective.table, start.copy()
    rows, n_rows = as_rows(table), table.shape[0]
    # A drawn row's weight has already counted, in its chance of being drawn.
    step_weights = np.ones(n_rows) if draws else row_weights
    highest_rate, decay, intercept_rate = rate, 0.0, float(objective.fit_intercept)
    if not highest_rate:
        # Beside large features, an intercept that moved at their rate would hardly move at all.
        intercept_rate *= max(experience.squared_length / table.shape[1], 1.0)
        highest_rate = _safe_rate(objective, experience.squared_length + intercept_rate, step_weights)
        decay = DECAY
    steps_per_row = np.clip(step_weights.mean(), 1.0, MAX_REPEATS)
    lots = spans(n_rows, max(1, int(rows_per_call(table) / (len(weights) * steps_per_row))))
    caution, last_loss = 1.0, math.inf
    while True:
        visits = draws.draw(n_rows) if draws else np.arange(n_rows)
        for lot in lots:
            experience.n_steps = sgd_sweep(
                rows,
                objective.labels,
                step_weights,
                visits[lot],
                weights,
                caution * highest_rate,
                decay,
                experience.n_steps,
                objective.penalty,
                intercept_rate,
            )
        loss = objective.loss(weights)
        yield Iterate(weights.copy(), loss, slope=math.nan)
        # A loss that rises shows that noise now outweighs progress.
        if not rate:
            caution = max(0.5 * caution, LEAST_CAUTION) if loss > last_loss else min(1.2 * caution, 1.0)
        last_loss = loss


def _safe_rate(objective: CrossEntropy, squared_length: float, step_weights: Vector) -> float:
    """Return the inverse of the greatest curvature that a typical row's loss can have."""
    curvature = objective.steepest_bend * squared_length + objective.penalty
    longest_step = max(float(step_weights.max()) / MAX_REPEATS, 1.0)
    return 1.0 / ((curvature or 1.0) * longest_step)
