"""Stochastic gradient descent on the cross-entropy."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from sklearn_foundations._core.types import Matrix, Vector
from sklearn_foundations._native.cross_entropy import MAX_REPEATS, Schedule
from sklearn_foundations._solvers.primal.cross_entropy import CrossEntropy
from sklearn_foundations._solvers.primal.stopping import Iterate
from sklearn_foundations._solvers.primal.visits import RandomDraws

#: The automatic rate falls as 1 / √(1 + this × steps), which lets the noise die away.
DECAY = 0.01
#: When the loss rises, the automatic rate is cut too, but to no less than this share.
LEAST_RATE_SHARE = 0.01
#: Noise leaves SGD some gradient, but less than this.
GREATEST_SGD_SLOPE = 0.05


@dataclass
class Experience:
    """What has been seen so far: enough to go on in `partial_fit`."""

    #: N.
    weight: float = 0.0
    #: The weighted sum of ‖x‖².
    squares: float = 0.0
    n_steps: float = 0.0
    #: The share of the automatic rate that is in use, and the last epoch's loss. Only `fit` has epochs.
    rate_share: float = 1.0
    last_loss: float = math.inf

    def add(self, objective: CrossEntropy, weight: float) -> None:
        self.weight += weight
        self.squares += weight * objective.mean_squared_length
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
    design = objective.design
    weights = design.from_user(start)
    # A drawn row's weight has already counted, in its chance of being drawn.
    repeats = np.ones(design.n_rows) if draws else row_weights
    if rate:
        full = Schedule(rate, 0.0, design.x0, objective.penalty)
    else:
        full = _automatic(objective, experience, repeats)
    while True:
        visits = draws.draw(design.n_rows) if draws else np.arange(design.n_rows)
        schedule = full._replace(rate=experience.rate_share * full.rate)
        experience.n_steps = objective.sgd_steps(weights, visits, repeats, schedule, experience.n_steps)
        loss = objective.at(weights).loss
        # A loss that rises shows that noise now outweighs progress.
        if not rate:
            factor = 0.5 if loss > experience.last_loss else 1.2
            experience.rate_share = min(max(factor * experience.rate_share, LEAST_RATE_SHARE), 1.0)
        experience.last_loss = loss
        yield Iterate(design, weights.copy(), loss)


def _automatic(objective: CrossEntropy, experience: Experience, repeats: Vector) -> Schedule:
    """Start at the inverse of the greatest curvature that a typical row's loss can have."""
    squared_length = experience.squares / (experience.weight or 1.0)
    # Beside large features, an intercept that moved at their rate would hardly move at all.
    intercept_factor = objective.design.x0 * max(squared_length / (objective.design.width - 1), 1.0)
    curvature = objective.greatest_curvature * (squared_length + intercept_factor) + objective.penalty
    longest_step = max(float(repeats.max()) / MAX_REPEATS, 1.0)
    return Schedule(1.0 / ((curvature or 1.0) * longest_step), DECAY, intercept_factor, objective.penalty)
