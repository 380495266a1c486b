"""When to stop a logistic solver. Each is a generator that yields its start, and then its iterates."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from sklearn_foundations._core.types import Matrix
from sklearn_foundations._linalg.design_matrix import DesignMatrix

#: SGD's loss is noisy, so its progress is judged by means over this many epochs.
PATIENCE = 10


@dataclass(frozen=True)
class Iterate:
    design: DesignMatrix
    weights: Matrix
    loss: float
    #: The largest entry of the gradient for standardised features. SGD has none.
    slope: float = math.nan

    @property
    def user_weights(self) -> Matrix:
        return self.design.to_user(self.weights)


@dataclass(frozen=True)
class Descent:
    last: Iterate
    previous: Iterate
    #: At the start, and after each iteration.
    losses: list[float]
    settled: bool
    overflowed: bool

    @property
    def has_risen(self) -> bool:
        """Whether the loss rose in one of the last steps, or over them all."""
        has_step_risen = np.diff(self.losses[-PATIENCE:]).max(initial=0.0) > 1e-9 * self.last.loss
        return bool(has_step_risen or self.last.loss > (1.0 + 1e-9) * self.losses[0])


def follow(
    iterates: Iterator[Iterate], max_iter: int, tol: float, record: Callable[[Iterate], None]
) -> Descent:
    """Take the start, then iterates until they settle, overflow or use up `max_iter`."""
    previous = last = next(iterates)
    losses = [last.loss]
    for following in iterates:
        if not math.isfinite(following.loss):
            return Descent(last, previous, losses, settled=False, overflowed=True)
        previous = last
        last = following
        losses.append(last.loss)
        record(last)
        if len(losses) > max_iter or _has_settled(last, losses, tol):
            break
    return Descent(last, previous, losses, _has_settled(last, losses, tol), overflowed=False)


def _has_settled(last: Iterate, losses: list[float], tol: float) -> bool:
    if not math.isnan(last.slope):
        return tol > 0.0 and last.slope <= tol
    fall = (sum(losses[-2 * PATIENCE : -PATIENCE]) - sum(losses[-PATIENCE:])) / PATIENCE
    return tol > 0.0 and len(losses) > 2 * PATIENCE and fall < tol
