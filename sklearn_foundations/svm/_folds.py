"""Each pair's sigmoid, fitted on cross-validated scores. All folds share the fit's kernel matrix."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sklearn_foundations._core.types import Indices, Matrix
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._solvers.batch import Solutions
from sklearn_foundations._solvers.folds import held_out_scores
from sklearn_foundations.svm._gram import Gram
from sklearn_foundations.svm._one_vs_one import all_pairs
from sklearn_foundations.svm._probability import NEVER, fit_sigmoids
from sklearn_foundations.svm._task import Batch, PairsTask

N_FOLDS = 5
#: A sigmoid cannot tell scores apart within this share of their spread, so a fold is solved no further.
FOLD_TOL = 0.05


def cross_validated_sigmoids(
    task: PairsTask,
    rows: TrainingRows,
    gram: Gram,
    fit: Solutions,
    random: np.random.RandomState,
    advance: Callable[..., object],
) -> Matrix:
    """Return A and below it B: a pair's first class has the probability 1 / (1 + exp(A score + B)).

    A class with fewer rows than folds cannot spare any, so its pairs keep the scores of the whole fit.
    """
    n_classes, folds = len(rows.classes), _stratified_folds(rows, random)
    sizes = np.bincount(rows.labels[rows.loss_weights > 0.0], minlength=n_classes)[all_pairs(n_classes)]
    sigmoids = np.array([np.zeros(len(sizes)), NEVER * np.diff(np.sign(sizes))[:, 0]])
    is_validated = sizes.min(axis=1) >= N_FOLDS

    def calibrate(batch: Batch, advance: Callable[..., object]) -> None:
        variables, ends = batch.variables, batch.variables.ends
        # A ν-SVC's folds are fitted at the C that gives its solution, which unlike ν is always feasible.
        problem = batch.problem(gram, fit.parameters[batch.pairs])
        point = problem.point(fit.beta[batch.places], fit.residual[batch.places])
        if is_validated[batch.pairs[0]]:
            sums, starts = problem.linear_term - point.residual, ends[:-1]
            spread = 0.5 * (np.maximum.reduceat(sums, starts) - np.minimum.reduceat(sums, starts)).min()
            settings = replace(task.settings, tol=max(task.settings.tol, FOLD_TOL * min(float(spread), 1.0)))
            own = folds[variables.rows]
            scores = held_out_scores(problem, ends, point, own, settings, batch.n_steps, advance)
        else:
            intercepts = np.repeat(fit.figures.intercept[batch.pairs], np.diff(ends))
            scores = problem.linear_term - point.residual + intercepts
        is_first = variables.is_positive.astype(np.float64)
        sigmoids[:, batch.pairs] = fit_sigmoids(scores, is_first, batch.weights, ends)

    for pairs in (is_validated, ~is_validated & sizes.all(axis=1)):
        task.in_batches(rows, gram, np.flatnonzero(pairs), calibrate, advance, N_FOLDS)
    return sigmoids


def _stratified_folds(rows: TrainingRows, random: np.random.RandomState) -> Indices:
    """Deal each class out in a random order. All begin at one fold, so that equal classes stay equal."""
    members, folds = random.permutation(np.flatnonzero(rows.loss_weights)), np.zeros_like(rows.labels)
    members = members[np.argsort(rows.labels[members], kind="stable")]
    labels = rows.labels[members]
    folds[members] = (np.arange(len(members)) - np.searchsorted(labels, labels)) % N_FOLDS
    return folds
