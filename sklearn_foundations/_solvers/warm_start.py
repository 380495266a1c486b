"""From the multipliers of a related problem to a feasible start for this one."""

from dataclasses import dataclass

import numpy as np

from sklearn_foundations._solvers.problem import DualProblem, Point
from sklearn_foundations._types import EPSILON, Vector


@dataclass(frozen=True)
class Guess:
    """Multipliers of the right signs, at any scale."""

    beta: Vector
    #: Their residual p − Kβ, if it is known for this very K. Then Σβ must be 0.
    residual: Vector | None = None


def warm_start(problem: DualProblem, guess: Guess) -> Point | None:
    """Return a feasible multiple of the guess, or None if that is no better than β = 0.

    Multiplying by the ratio of two Cs keeps the bounded rows at their bounds, and changes Kβ by the same
    ratio, so it costs no kernel values. It is skipped where the margin is so clean that it would overshoot.
    """
    beta = _balanced(guess.beta) if guess.residual is None else guess.beta
    if not beta.any():
        return None
    scores = problem.targets - (problem.residual(beta) if guess.residual is None else guess.residual)
    bounds = np.where(beta > 0.0, problem.upper, problem.lower)
    to_bounds = 1.0 / (beta / np.where(beta == 0.0, 1.0, bounds)).max()
    slope, curvature = float(problem.targets @ beta), float(beta @ scores)

    def objective(factor: float) -> float:
        return factor * (0.5 * factor * curvature - slope)

    factor = min(to_bounds, min(to_bounds, 1.0), key=objective)
    if not objective(factor) < 0.0:
        return None
    is_bounded = np.abs(factor * beta) >= (1.0 - 16.0 * EPSILON) * np.abs(bounds)
    start = np.where(is_bounded, bounds, factor * beta)
    return Point(start, problem.targets - factor * scores, problem.lower, problem.upper)


def _balanced(beta: Vector) -> Vector:
    """Restore Σβ = 0 by scaling down the heavier side."""
    rising, falling = np.maximum(beta, 0.0), np.maximum(-beta, 0.0)
    lighter = min(rising.sum(), falling.sum())
    if lighter == 0.0:
        return np.zeros_like(beta)
    if abs(beta.sum()) <= 1e-13 * lighter:
        return beta
    return rising * (lighter / rising.sum()) - falling * (lighter / falling.sum())
