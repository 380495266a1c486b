"""From each pair's scores to probabilities: Platt's sigmoid, and the coupling of Wu, Lin and Weng (2004)."""

import numpy as np
from scipy.special import expit

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Matrix
from sklearn_foundations.svm._one_vs_one import all_pairs

#: The coupling needs every pair's probability to be at least this.
LEAST_PROBABILITY = 1e-7
COUPLED_ENTRIES = 2**20


def class_probabilities(scores: Matrix, sigmoids: Matrix, n_classes: int) -> Matrix:
    """`scores` has a column for each pair, which is positive for its first class."""
    against = scores * sigmoids[0] + sigmoids[1]
    if n_classes == 2:
        return expit(np.hstack([-against, against]))
    by_pair = np.clip(expit(-against), LEAST_PROBABILITY, 1.0 - LEAST_PROBABILITY)
    strips = spans(len(by_pair), max(COUPLED_ENTRIES // n_classes**2, 1))
    return np.vstack([_coupled(by_pair[strip], n_classes) for strip in strips])


def _coupled(by_pair: Matrix, n_classes: int) -> Matrix:
    """Minimise Σ (rⱼᵢ pᵢ − rᵢⱼ pⱼ)² = pᵀQp over Σp = 1. Adding 11ᵀ makes Q regular, and moves no p."""
    r = np.zeros((len(by_pair), n_classes, n_classes))
    (first, second) = all_pairs(n_classes).T
    r[:, first, second] = by_pair
    r[:, second, first] = 1.0 - by_pair
    Q = -r * r.transpose(0, 2, 1)
    diagonal = np.arange(n_classes)
    Q[:, diagonal, diagonal] = (r * r).sum(axis=1)
    p = np.maximum(np.linalg.solve(Q + 1.0, np.ones((len(Q), n_classes, 1)))[..., 0], 1e-300)
    return p / p.sum(axis=1, keepdims=True)
