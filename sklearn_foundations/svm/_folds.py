"""Each pair's sigmoid, fitted on cross-validated scores. All folds share the fit's kernel matrix."""

from dataclasses import dataclass

import numpy as np

from sklearn_foundations._core.monitor import Monitor
from sklearn_foundations._core.types import Indices, Matrix, Vector
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._solvers.dual.folds import fold_residuals
from sklearn_foundations._solvers.dual.problem import Solution
from sklearn_foundations._solvers.dual.tracking import Stopped, Tracking
from sklearn_foundations.svm._gram import Gram
from sklearn_foundations.svm._one_vs_one import all_pairs
from sklearn_foundations.svm._platt import NEVER, ClassSizes, HeldOutScores, platt_sigmoids
from sklearn_foundations.svm._task import Batch, PairsTask

N_FOLDS = 5
#: A sigmoid cannot tell scores apart within this share of their spread, so a fold is solved no further.
FOLD_TOL = 0.05
#: The errors that count in a fit's scores lie between these: far above rounding, and far below the margin.
LEAST_NOISE = 1e-7
GREATEST_NOISE = 1e-3
#: A fit's scores count as constant if their spread is below this share of the folds'.
LEAST_SPREAD = 0.01


@dataclass(frozen=True)
class Folds:
    """How many of the user's rows each fold holds of each merged row, and their weight."""

    counts: Matrix
    weights: Matrix


def cross_validated_sigmoids(
    task: PairsTask,
    rows: TrainingRows,
    gram: Gram,
    fit: Solution,
    random: np.random.RandomState,
    monitor: Monitor,
) -> tuple[Matrix, bool]:
    """Return A and below it B: a pair's first class has the probability 1 / (1 + exp(A score + B)).

    Also say whether every fold was solved. A pair whose folds were stopped keeps the scores of the fit.

    The folds part the user's rows, so a row that recurs is held out in part, as it would recur in new data.
    Class weights move the boundary, but change no class's share of the data, so the sigmoids ignore them.
    """
    pairs = all_pairs(len(rows.classes))
    members = _rows_with_loss(rows)
    folds = _tally(rows, members, _stratified_folds(rows, members, random))
    sizes = _class_sizes(rows, members)
    smaller = sizes.counts[pairs].min(axis=1)
    sigmoids = np.zeros((2, len(pairs)))
    sigmoids[1] = NEVER * np.diff(np.sign(sizes.counts[pairs]))[:, 0]
    stopped: list[Batch] = []

    def calibrate(batch: Batch, _: Tracking) -> bool:
        variables = batch.variables
        weights = folds.weights.take(variables.rows, axis=1)
        signs = np.where(variables.is_positive, 1.0, -1.0)
        intercepts = np.repeat(fit.figures.intercept[batch.pairs], np.diff(variables.ends))
        fitted_scores = signs - fit.residual[batch.places] + intercepts
        scores = np.tile(fitted_scores, (N_FOLDS, 1))
        if smaller[batch.pairs[0]] > 1:
            try:
                scores += _changes_by_fold(task, gram, fit, batch, weights, monitor)
            except Stopped:
                stopped.append(batch)
        variable, fold = np.nonzero(weights.T)
        held_out = HeldOutScores(
            scores=scores[fold, variable],
            is_first=variables.is_positive[variable],
            weights=weights[fold, variable],
            counts=folds.counts[fold, variables.rows[variable]],
            ends=np.searchsorted(variable, variables.ends),
        )
        noise = _noise(gram, fit, batch)
        # If w = 0, the sigmoid will read constant scores, whatever the folds have found.
        spreads = _spreads(held_out.scores, held_out.ends)
        is_constant = _spreads(fitted_scores, variables.ends) < LEAST_SPREAD * spreads
        noise[is_constant] = spreads[is_constant] / LEAST_SPREAD
        sigmoids[:, batch.pairs] = platt_sigmoids(held_out, sizes.of(pairs[batch.pairs]), noise)
        return True

    # A class of one row cannot spare it, so its pairs keep the scores of the whole fit.
    for is_chosen in (smaller > 1, smaller == 1):
        task.in_batches(rows, gram, np.flatnonzero(is_chosen), calibrate, Tracking(monitor))
    return sigmoids, not stopped


def _noise(gram: Gram, fit: Solution, batch: Batch) -> Vector:
    """Return the error of each pair's scores. At a small C, the scores and their errors shrink alike."""
    firsts = batch.variables.ends[:-1]
    terms = np.abs(fit.beta[batch.places] * gram.diagonal[batch.variables.rows])
    scales = np.minimum(np.maximum.reduceat(terms, firsts), 1.0)
    return np.maximum(np.minimum(fit.figures.violation[batch.pairs], GREATEST_NOISE) * scales, LEAST_NOISE)


def _changes_by_fold(
    task: PairsTask, gram: Gram, fit: Solution, batch: Batch, held: Matrix, monitor: Monitor
) -> Matrix:
    """Return how each variable's score changes when the weights `held` by each fold are left out.

    The sigmoid will read the whole fit's scores, so a fold takes the intercept that leaves the mean score of
    its training rows as it was. At a small C, its own intercept can move by far more than the scores vary.
    """
    ends = batch.variables.ends
    # A ν-SVC's folds are fitted at the C that gives its solution, which unlike ν is always feasible.
    problem = batch.problem(gram, fit.figures.parameter[batch.pairs])
    point = problem.point(fit.beta[batch.places], fit.residual[batch.places])
    tol = FOLD_TOL * min(_spreads(problem.linear_term - point.residual, ends).min(), 1.0)
    # Summing the other folds loses no light row beside a heavy one, as a difference would.
    kept = (1.0 - np.eye(N_FOLDS)) @ held
    shares = kept / held.sum(axis=0)
    tol = max(task.settings.tol, tol)
    residuals = fold_residuals(problem, gram.plan, point, shares, tol, task.settings.max_iter, monitor)
    changes = point.residual - residuals
    sums, totals = np.add.reduceat([kept * changes, kept], ends[:-1], axis=-1)
    return changes - np.repeat(sums / totals, np.diff(ends), axis=1)


def _spreads(scores: Vector, ends: Indices) -> Vector:
    """Return half the range of the scores between each two `ends`."""
    return 0.5 * (np.maximum.reduceat(scores, ends[:-1]) - np.minimum.reduceat(scores, ends[:-1]))


def _rows_with_loss(rows: TrainingRows) -> Indices:
    """Return the user's rows that count, in an order that depends only on their values and weights."""
    members = np.flatnonzero(rows.shares * rows.loss_weights[rows.merged_row])
    return members[np.lexsort((rows.shares[members], rows.merged_row[members]))]


def _stratified_folds(rows: TrainingRows, members: Indices, random: np.random.RandomState) -> Indices:
    """Deal each class out in a random order. All begin at one fold, so that equal classes stay equal."""
    labels = rows.labels[rows.merged_row[members]]
    order = random.permutation(len(members))
    order = order[np.argsort(labels[order], kind="stable")]
    places_in_class = np.arange(len(order)) - np.searchsorted(labels[order], labels[order])
    folds = np.empty_like(order)
    folds[order] = places_in_class % N_FOLDS
    return folds


def _tally(rows: TrainingRows, members: Indices, fold_of: Indices) -> Folds:
    merged = rows.merged_row[members]
    shape = N_FOLDS, len(rows.labels)
    folds = Folds(np.zeros(shape), np.zeros(shape))
    np.add.at(folds.counts, (fold_of, merged), 1.0)
    np.add.at(folds.weights, (fold_of, merged), rows.shares[members] * rows.weights[merged])
    return folds


def _class_sizes(rows: TrainingRows, members: Indices) -> ClassSizes:
    merged = rows.merged_row[members]
    labels = rows.labels[merged]
    n_classes = len(rows.classes)
    weights = rows.shares[members] * rows.weights[merged]
    totals = np.bincount(labels, weights, n_classes).astype(np.float64)
    squares = np.bincount(labels, (weights / totals[labels]) ** 2, n_classes)
    effective = np.divide(1.0, squares, out=np.zeros(n_classes), where=squares > 0.0)
    return ClassSizes(np.bincount(labels, minlength=n_classes).astype(np.float64), totals, effective)
