"""Logistic regression with an L1 part in its penalty, by the proximal Newton method of the linear SVM."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import repeat

import numpy as np

from sklearn_foundations._core.types import Matrix
from sklearn_foundations._linalg.design_matrix import Features
from sklearn_foundations._solvers.budget import Budget
from sklearn_foundations._solvers.primal.lasso import Terms
from sklearn_foundations._solvers.primal.proximal_newton import Penalty, ProximalIterate, proximal_newton
from sklearn_foundations.linear._base import signs_for
from sklearn_foundations.linear._gradient.cross_entropy import CrossEntropy
from sklearn_foundations.linear._gradient.descent import Iterate
from sklearn_foundations.linear._gradient.passes import binary_terms, softmax_in_place
from sklearn_foundations.linear._reduced import ReducedTable

#: A small slope is enough only if the penalty shows that the objective can fall by at most this share.
GREATEST_FALL = 0.01


def minimise_with_l1(objective: CrossEntropy, l1_ratio: float, start: Matrix) -> Iterator[Iterate]:
    """Yield the start and each iterate; and the last for ever, once rounding errors stop the descent."""
    workers = objective.strips.workers
    reduced = ReducedTable(objective.table, objective.shares, objective.fit_intercept, workers)
    features = Features(reduced.table, workers, float(objective.fit_intercept))
    strengths = np.append(np.full(reduced.table.shape[1], objective.penalty), 0.0)
    penalty = Penalty(l1_ratio * strengths, (1.0 - l1_ratio) * strengths)
    loss = partial(_binary_terms if objective.n_classes == 2 else _softmax_terms, objective)
    if objective.fit_intercept and not start.any():
        yield Iterate(start, math.log(objective.n_classes), math.inf)
        start = _best_constant(objective, start.shape)
    for found in proximal_newton(features, loss, penalty, reduced.from_user(start), Budget(0)):
        weights = reduced.to_user(found.weights)
        if len(weights) > 1:
            # Adding the same to every intercept changes no probability.
            weights[:, -1] -= weights[:, -1].mean()
        # At w = 0, a standardised feature's curvature is at most a quarter.
        iterate = Iterate(weights, found.objective, 0.5 * found.scaled_violation)
        # Along the difference of two large, nearly equal features, a tiny slope can lead a long way down.
        yield iterate if _is_fall_small(found, penalty) else replace(iterate, slope=math.inf)
    yield from repeat(iterate)


def _is_fall_small(found: ProximalIterate, penalty: Penalty) -> bool:
    """The fall is at most the violation times the way to the optimum, which either penalty bounds."""
    share, n_weights = found.violation / GREATEST_FALL, found.weights.size
    return bool(
        share <= penalty.l1[0] or n_weights * found.violation * share <= 2.0 * penalty.l2[0] * found.objective
    )


def _best_constant(objective: CrossEntropy, shape: tuple[int, ...]) -> Matrix:
    """Newton's method would take a step for each unit of a rare class's log odds."""
    weights, logs = np.zeros(shape), np.log(np.bincount(objective.labels, objective.shares))
    weights[:, -1] = np.diff(logs) if len(weights) == 1 else logs
    return weights


def _binary_terms(objective: CrossEntropy, scores: Matrix) -> Terms:
    signs, shares = signs_for(objective.labels, 1), objective.shares
    losses, errors = signs * scores[0], np.empty(len(signs))
    binary_terms(losses, errors)
    curvatures = shares * (errors * (1.0 - errors))
    return Terms(float(shares @ losses), (-signs * shares * errors)[None], curvatures[None])


def _softmax_terms(objective: CrossEntropy, scores: Matrix) -> Terms:
    probabilities, labels, shares = scores.copy(), objective.labels, objective.shares
    losses = softmax_in_place(probabilities, np.zeros(len(scores)), labels)
    slopes = shares * (probabilities - (labels == np.arange(len(scores))[:, None]))
    curvatures = shares * (probabilities)
    return Terms(float(shares @ losses), slopes, curvatures, np.sqrt(shares) * probabilities)
