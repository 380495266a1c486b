"""Following a logistic solver: when to stop it, and what to say about how it ended."""

import math
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from sklearn_foundations._core.types import Matrix
from sklearn_foundations.linear._gradient.cross_entropy import CrossEntropy
from sklearn_foundations.linear._gradient.descent import Iterate
from sklearn_foundations.linear._gradient.standardised import Standardised

#: SGD's loss is noisy, so its progress is judged by means over this many epochs.
PATIENCE = 10
#: Noise may leave SGD's loss a little above that of w = 0, but not by this factor.
WORSE_THAN_NOTHING = 1.1
#: Noise leaves SGD some gradient, but less than this.
GREATEST_SGD_SLOPE = 0.05


@dataclass(frozen=True)
class Run:
    weights: Matrix
    last_step: Matrix
    #: At the start, and after each iteration.
    losses: list[float]
    settled: bool
    overflowed: bool


def follow(iterates: Iterator[Iterate], max_iter: int, tol: float, record: Callable[[Matrix], None]) -> Run:
    """Take the start, then iterates until they settle, overflow or use up `max_iter`."""
    previous = current = next(iterates)
    losses, overflowed = [current.loss], False
    while len(losses) <= max_iter and not (len(losses) > 1 and _has_settled(current, losses, tol)):
        following = next(iterates)
        if overflowed := not math.isfinite(following.loss):
            break
        previous, current = current, following
        losses.append(current.loss)
        record(current.weights)
    last_step = current.weights - previous.weights
    return Run(current.weights, last_step, losses, _has_settled(current, losses, tol), overflowed)


def as_path_rows(weights: Matrix) -> Matrix:
    """A binary model's iterate is a row of the path, and a softmax model's a matrix."""
    return weights if len(weights) == 1 else weights[None]


def _has_settled(current: Iterate, losses: list[float], tol: float) -> bool:
    if tol == 0.0:
        return False
    if not math.isnan(current.slope):
        return current.slope <= tol
    recent, earlier = losses[-PATIENCE:], losses[-2 * PATIENCE : -PATIENCE]
    return len(losses) > 2 * PATIENCE and sum(recent) / PATIENCE > sum(earlier) / PATIENCE - tol


def check_convergence(run: Run, objective: CrossEntropy, solver: str, tol: float) -> bool:
    """Say whether the run converged. If not, warn with the cause, unless `tol=0` asked for every step."""
    if _has_diverged(run, solver, objective.n_classes):
        warn_of_divergence(stacklevel=4)
    elif objective.has_no_minimum(run.weights, run.last_step):
        warnings.warn(
            "The classes are linearly separable, wholly or in part, so without a penalty the loss has no "
            "minimum and the weights would grow for ever. Use a finite C.",
            ConvergenceWarning,
            stacklevel=3,
        )
    elif run.settled and not (solver == "sgd" and _is_far_from_minimum(run.weights, objective)):
        return True
    elif tol > 0.0:
        way_out = "lower C" if solver in ("auto", "newton") else "try another solver"
        warnings.warn(
            f"Logistic regression by {solver!r} did not converge in {len(run.losses) - 1} iterations. Scale "
            f"the features, raise max_iter or tol, or {way_out}.",
            ConvergenceWarning,
            stacklevel=3,
        )
    return False


def _is_far_from_minimum(weights: Matrix, objective: CrossEntropy) -> bool:
    """On badly scaled features SGD's loss also stops falling, but its gradient stays large."""
    here = objective.evaluate(weights)
    standardised = Standardised(objective, objective.emphasis(here.errors))
    return standardised.slope(here.gradient, is_shifted=False) > GREATEST_SGD_SLOPE


def _has_diverged(run: Run, solver: str, n_classes: int) -> bool:
    if run.overflowed:
        return True
    if solver == "sgd":
        return run.losses[-1] > WORSE_THAN_NOTHING * max(run.losses[0], math.log(n_classes))
    # At a rate that suits the curvature, every step of gradient descent lowers the loss.
    has_risen = np.diff(run.losses[-PATIENCE:]).max(initial=0.0) > 1e-9 * run.losses[-1]
    return solver == "gd" and bool(has_risen or run.losses[-1] > (1.0 + 1e-9) * run.losses[0])


def warn_of_divergence(stacklevel: int) -> None:
    warnings.warn(
        "The loss rose instead of falling: the descent diverges at this learning rate. Lower learning_rate, "
        "or scale the features.",
        ConvergenceWarning,
        stacklevel=stacklevel,
    )
