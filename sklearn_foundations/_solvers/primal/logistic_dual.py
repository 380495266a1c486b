"""A lower bound on the least cross-entropy, from the probabilities of any weights.

For distributions q with Σ share · (Y − q) = 0, where Y marks each row's class, the bound is

    Σ share · entropy(q) − the penalty's conjugate at v = Σ share · (Y − q) x.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._solvers.primal.cross_entropy import CrossEntropy, losses_and_errors
from sklearn_foundations._solvers.primal.stopping import Iterate

#: Its logarithm is finite, and its product with that is nothing.
TINY = 1e-300
#: The entropies take several temporary arrays, which for so many rows stay in the processor's cache.
ENTROPY_ROWS = 2**13


def dual_bound(objective: CrossEntropy, iterate: Iterate, l1_ratio: float) -> float:
    """The iterate must have the objective's design matrix."""
    design = objective.design
    strips = design.strips(len(iterate.weights))
    # The errors of several strips are computed again, since those of many classes take much memory.
    errors_in = lru_cache(1)(lambda position: _errors(objective, iterate, strips[position]))

    def each_strip() -> Iterator[tuple[slice, Matrix]]:
        return zip(strips, map(errors_in, range(len(strips))), strict=True)

    factors = _balancing_factors(objective, each_strip()) if design.x0 else np.ones(objective.n_classes)
    v = sum(
        design.take(strip).combine(errors * (factors[objective.labels[strip]] * objective.shares[strip]))
        for strip, errors in each_strip()
    )
    assert isinstance(v, np.ndarray)
    l1 = l1_ratio * objective.penalty
    if l1_ratio == 1.0:
        # The conjugate of the L1 norm is zero within a box, and infinite outside.
        factors *= l1 / max(l1, np.abs(v[:, :-1]).max(initial=0.0))
        conjugate = 0.0
    else:
        beyond = np.maximum(np.abs(v) - l1, 0.0) if l1 else v
        conjugate = objective.squared_norm(beyond) / (2.0 * (objective.penalty - l1))
    entropy = 0.0
    for strip, errors in each_strip():
        for span in spans(errors.shape[1], ENTROPY_ROWS):
            labels = objective.labels[strip][span]
            entropies = _entropies(errors[:, span] * factors[labels], labels)
            entropy += float(objective.shares[strip][span] @ entropies)
    # The objective is never negative.
    return max(entropy - conjugate, 0.0)


def _errors(objective: CrossEntropy, iterate: Iterate, strip: slice) -> Matrix:
    labels = objective.labels[strip]
    if iterate.errors is not None and objective.n_classes == 2:
        return np.copysign(iterate.errors[strip], labels - 0.5)[None]
    return losses_and_errors(objective.design.take(strip).times(iterate.weights), labels)[1]


def _balancing_factors(objective: CrossEntropy, strips: Iterator[tuple[slice, Matrix]]) -> Vector:
    """Return a factor of at most 1 for the errors of each class's rows, under which Σ share · error = 0."""
    n_classes = objective.n_classes
    sums = np.zeros((1 if n_classes == 2 else n_classes, n_classes))
    for strip, errors in strips:
        for total, weighted in zip(sums, errors * objective.shares[strip], strict=True):
            total += np.bincount(objective.labels[strip], weighted, n_classes)
    # These sums are the rates of a Markov chain, so the null vector nearest to all ones is not negative.
    factors = np.maximum(1.0 - np.linalg.lstsq(sums, sums.sum(axis=1), rcond=1e-13)[0], 0.0)
    return factors / max(factors.max(), TINY)


def _entropies(errors: Matrix, labels: Indices) -> Vector:
    """Return the entropy of q = Y − errors, for each row."""
    if len(errors) == 1:
        others = np.abs(errors)
        wrong = others[0]
    else:
        others = np.maximum(-errors, 0.0)
        wrong = errors[labels, np.arange(len(labels))]
    of_own = (1.0 - wrong) * np.log1p(-np.minimum(wrong, 1.0 - 2.0**-53))
    return -of_own - (others * np.log(np.maximum(others, TINY))).sum(axis=0)
