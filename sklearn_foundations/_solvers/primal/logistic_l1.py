"""Logistic regression with an L1 part in its penalty, by proximal Newton steps."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import repeat

import numpy as np

from sklearn_foundations._core.types import Matrix
from sklearn_foundations._native.cross_entropy import binary_terms, softmax_in_place
from sklearn_foundations._plan.primal import LassoPlan
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.primal.cross_entropy import CrossEntropy
from sklearn_foundations._solvers.primal.lasso import Penalty, Terms
from sklearn_foundations._solvers.primal.proximal_newton import ProximalIterate, proximal_newton
from sklearn_foundations._solvers.primal.stopping import Iterate

#: A small slope is enough only if the penalty shows that the objective can fall by at most this share.
GREATEST_FALL = 0.01


def minimise_with_l1(
    objective: CrossEntropy, start: Matrix, plan: LassoPlan, l1_ratio: float
) -> Iterator[Iterate]:
    """Yield the start and each iterate; and the last for ever, once rounding errors stop the descent."""
    design = objective.design.packed().centred(objective.moments)
    penalty = Penalty(l1_ratio * objective.penalties, (1.0 - l1_ratio) * objective.penalties)
    loss = partial(_binary_terms if objective.n_classes == 2 else _softmax_terms, objective)
    for found in proximal_newton(design, loss, penalty, plan, design.from_user(start), Budget(0)):
        weights = found.weights.copy()
        if len(weights) > 1:
            # Adding the same to every intercept changes no probability.
            weights[:, -1] -= design.user_intercepts(weights).mean()
        # At w = 0, a standardised feature's curvature is at most a quarter.
        iterate = Iterate(design, weights, found.objective, 0.5 * found.scaled_violation)
        # Along the difference of two large, nearly equal features, a tiny slope can lead a long way down.
        yield iterate if _is_fall_small(found, penalty) else replace(iterate, slope=math.inf)
    yield from repeat(iterate)


def _is_fall_small(found: ProximalIterate, penalty: Penalty) -> bool:
    """The fall is at most the violation times the way to the optimum, which either penalty bounds."""
    share = found.violation / GREATEST_FALL
    by_l2 = found.weights.size * found.violation * share <= 2.0 * penalty.l2[0] * found.objective
    return bool(share <= penalty.l1[0] or by_l2)


def _binary_terms(objective: CrossEntropy, scores: Matrix) -> Terms:
    signs = 2.0 * objective.labels - 1.0
    losses = signs * scores[0]
    errors = np.empty(len(signs))
    binary_terms(losses, errors)
    weighted = objective.shares[None] * errors
    return Terms(float(objective.shares @ losses), -signs * weighted, weighted * (1.0 - errors))


def _softmax_terms(objective: CrossEntropy, scores: Matrix) -> Terms:
    shares = objective.shares
    probabilities = scores.copy()
    losses = softmax_in_place(probabilities, objective.labels)
    slopes = shares * (probabilities - (objective.labels == np.arange(len(scores))[:, None]))
    return Terms(float(shares @ losses), slopes, shares * probabilities, np.sqrt(shares) * probabilities)
