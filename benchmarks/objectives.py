"""The objectives of fitted models, by the same plain code for ours and the peers'."""

from itertools import pairwise, permutations
from typing import Any

import numpy as np
from scipy.sparse import issparse
from scipy.special import log_softmax
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.utils import gen_batches

from benchmarks.data import Task


def svm_dual(model: Any, task: Task) -> float:
    """Compute Σα − ½ βᵀKβ from the multipliers, summed over the pairs of classes."""
    X = task.X.astype(np.float64, copy=False)
    vectors = X[model.support_]
    beta = model.dual_coef_.toarray() if issparse(model.dual_coef_) else model.dual_coef_
    variance = X.multiply(X).mean() - X.mean() ** 2 if issparse(X) else X.var()
    gamma = 1.0 / (X.shape[1] * variance) if model.gamma == "scale" else model.gamma
    formula = {"metric": model.kernel, "gamma": gamma, "degree": model.degree, "coef0": model.coef0}
    classes = [slice(*ends) for ends in pairwise([0, *np.cumsum(model.n_support_)])]
    # scores[i, c, j] is what class c adds to the score of vector i, in its j-th pair.
    scores = np.empty((beta.shape[1], len(classes), len(classes) - 1))
    for rows in gen_batches(beta.shape[1], 1000):
        K = pairwise_kernels(vectors[rows], vectors, filter_params=True, **formula)
        scores[rows] = np.stack([K[:, members] @ beta[:, members].T for members in classes], axis=1)
    squared_norm = sum(
        beta[b - (b > a), classes[a]]
        @ (scores[classes[a], a, b - (b > a)] + scores[classes[a], b, a - (a > b)])
        for a, b in permutations(range(len(classes)), 2)
    )
    return float(np.abs(beta).sum() - 0.5 * squared_norm)


def linear_primal(model: Any, task: Task, power: int, is_l1: bool = False) -> float:
    """Compute the penalty plus C Σ loss ** power, summed over the classes. The intercept is free."""
    scores = task.X @ np.atleast_2d(model.coef_).T + model.intercept_
    if hasattr(model, "classes_"):
        signs = np.where(task.y[:, None] == model.classes_[-scores.shape[1] :], 1.0, -1.0)
        losses = np.maximum(1.0 - signs * scores, 0.0)
    else:
        losses = np.maximum(np.abs(task.y[:, None] - scores) - model.epsilon, 0.0)
    penalty = np.abs(model.coef_).sum() if is_l1 else 0.5 * (model.coef_**2).sum()
    return float(penalty + model.C * (losses**power).sum())


def l1_logistic_primal(model: Any, task: Task, C: float) -> float:
    """Compute ‖w‖₁ + C Σ loss, for two classes."""
    margins = np.where(task.y == model.classes_[1], 1.0, -1.0) * model.decision_function(task.X)
    return float(np.abs(model.coef_).sum() + C * np.logaddexp(0.0, -margins).sum())


def cross_entropy(model: Any, task: Task) -> float:
    """Compute the mean loss, with the penalty of C = 1."""
    scores, n_rows = model.decision_function(task.X), len(task.y)
    scores = np.column_stack([np.zeros(n_rows), scores]) if scores.ndim == 1 else scores
    losses = -log_softmax(scores, axis=1)[np.arange(n_rows), np.searchsorted(model.classes_, task.y)]
    return float(losses.mean() + (model.coef_**2).sum() / (2 * n_rows))
