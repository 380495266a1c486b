"""The cross-validated scores on which probabilities are fitted. All folds share the fit's kernel matrix."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sklearn_foundations._core.threads import spans
from sklearn_foundations._core.types import Indices, Mask, Matrix
from sklearn_foundations._inputs.training import TrainingRows
from sklearn_foundations._solvers import strategy
from sklearn_foundations._solvers.batch import Solutions
from sklearn_foundations._solvers.warm_start import WarmStart, first_parts
from sklearn_foundations.svm._gram import Gram
from sklearn_foundations.svm._one_vs_one import Classes, all_pairs, pair_of
from sklearn_foundations.svm._task import PairsTask, SVCTask

N_FOLDS = 5
#: A sigmoid cannot tell scores apart that differ by this much, so a fold is solved no further.
FOLD_TOL = 0.05
BLOCK_ENTRIES = 2**20


def cross_validated_scores(
    task: PairsTask,
    rows: TrainingRows,
    gram: Gram,
    fit: Solutions,
    random: np.random.RandomState,
    advance: Callable[..., object],
) -> Matrix:
    """Return each merged row's score against each other class, by slot, from a fit that did not see it.

    A class with fewer rows than folds cannot spare any, so its pairs keep the scores of the whole fit.
    """
    n_classes, labels, has_weight = len(rows.classes), rows.labels, rows.loss_weights > 0.0
    slots, pairs = np.arange(n_classes - 1)[:, None], pair_of(n_classes)[labels].T
    scores = np.where(slots >= labels, 1.0, -1.0) - fit.residual + fit.figures.intercept[pairs]
    can_spare = np.bincount(labels[has_weight], minlength=n_classes) >= N_FOLDS
    is_validated = can_spare[all_pairs(n_classes)].all(axis=1)[pairs] & has_weight
    # A ν-SVC's folds are fitted at the C that gives its solution, which unlike ν is always feasible.
    settings = replace(task.settings, tol=max(task.settings.tol, FOLD_TOL))
    on_fold = SVCTask(task.kernel, task.mercer, settings, task.class_weight, fit.costs)
    is_batched = strategy.batch_steps(*task.problem_sizes(rows), gram.matrix.traits, settings) > 0
    folds = _stratified_folds(labels, is_validated.any(axis=0), random)
    for is_held in (folds == fold for fold in range(N_FOLDS * bool(is_validated.any()))):
        start = None if is_batched else _without(is_held, rows, gram, fit)
        found = on_fold.solve(replace(rows, weights=rows.weights * ~is_held), gram, start, advance)
        for label in np.flatnonzero(can_spare).tolist():
            held = np.flatnonzero(is_held & (labels == label))
            fresh = _sums(gram, held, label, labels, found.beta).T + found.figures.intercept[pairs[:, held]]
            scores[:, held] = np.where(is_validated[:, held], fresh, scores[:, held])
    return scores


def _stratified_folds(labels: Indices, takes_part: Mask, random: np.random.RandomState) -> Indices:
    """Deal each class's rows out in a random order. The others get −1."""
    members, folds = random.permutation(np.flatnonzero(takes_part)), np.full(len(labels), -1)
    folds[members[np.argsort(labels[members], kind="stable")]] = np.arange(len(members)) % N_FOLDS
    return folds


def _without(is_held: Mask, rows: TrainingRows, gram: Gram, fit: Solutions) -> WarmStart:
    """Take some rows out of a solution. Only they, and the few that restore Σβ = 0, cost kernel values."""
    start, n_classes = WarmStart(fit.beta * ~is_held, fit.residual.copy()), len(rows.classes)
    assert start.residual is not None
    classes = Classes(rows.labels, rows.loss_weights > 0.0, n_classes)
    for pair in all_pairs(n_classes):
        variables = classes.variables(pair[None])
        members, places = variables.rows, (variables.slots, variables.rows)
        beta = start.beta[places]
        side, excess = np.sign(beta.sum()), np.abs(beta.sum(keepdims=True))
        beta -= side * first_parts(np.maximum(side * beta, 0.0), variables.ends[1:], excess)
        moved, kept = np.flatnonzero(change := beta - fit.beta[places]), ~is_held[members]
        start.beta[places] = beta
        if len(moved):
            effect = gram.matrix.matvec(gram.rows[members[kept]], gram.rows[members[moved]], change[moved])
            start.residual[variables.slots[kept], members[kept]] -= effect
    return start


def _sums(gram: Gram, held: Indices, label: int, labels: Indices, beta: Matrix) -> Matrix:
    """Return Σ β K for some rows of one class, in each of that class's slots."""
    others = np.flatnonzero(labels != label)
    # Row j of another class has this class in one slot, and stands in one slot of this class.
    theirs = beta[label - (labels[others] < label), others]
    own, others, theirs = (
        np.flatnonzero((labels == label) & beta.any(axis=0)),
        others[theirs != 0.0],
        theirs[theirs != 0.0],
    )
    coefficients = np.vstack([beta[:, own].T, np.zeros((len(others), len(beta)))])
    coefficients[len(own) + np.arange(len(others)), labels[others] - (labels[others] > label)] = theirs
    rows, columns = gram.rows[held], gram.rows[np.append(own, others)]
    if len(beta) == 1:
        return gram.matrix.matvec(rows, columns, coefficients[:, 0])[:, None]
    strips = spans(len(rows), max(BLOCK_ENTRIES // len(columns), 1))
    return np.vstack([gram.matrix.block(rows[strip], columns) @ coefficients for strip in strips])
