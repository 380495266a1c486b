"""The training samples that add most to a score."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sklearn_foundations._core.threads import borrow_blas_threads, spans
from sklearn_foundations._core.types import Indices, Matrix, Samples
from sklearn_foundations._gram.called import require_finite
from sklearn_foundations._inputs.missing import renumbered
from sklearn_foundations._inputs.parameters import check_count
from sklearn_foundations._inputs.samples import count, take
from sklearn_foundations.inspection._model import Model, model_of
from sklearn_foundations.kernels._matrices import matrix_of

ENTRIES_AT_ONCE = 2**22


@dataclass(frozen=True, eq=False)
class InfluentialSamples:
    """What :func:`influential_samples` found."""

    indices: Indices
    contributions: Matrix


def influential_samples(model: Any, X: Samples, n: int = 5) -> InfluentialSamples:
    """Return, for each row, the training samples that add most to its score, in either direction.

    A kernel model's score is its intercept plus a sum over its support vectors, in which the sample xᵢ
    contributes βᵢ K(xᵢ, x). With several classes, the score is that of the predicted class.

    Parameters
    ----------
    model : fitted estimator
        As in :func:`shapley_values`, with any kernel on any samples.
    X : samples
        The rows to explain, as ``predict`` takes them.
    n : int, default=5
        How many samples to name for each row, if the model has that many.

    Returns
    -------
    result
        ``indices`` of rows of the training data, and their signed ``contributions``. Both have the shape
        (n_rows, n), with the greatest in size first.

    Examples
    --------
    >>> from sklearn_foundations import KernelSVC
    >>> from sklearn_foundations.inspection import influential_samples
    >>> from sklearn_foundations.kernels import Spectrum
    >>> words = ["banana", "cabana", "pepper", "copper"]
    >>> model = KernelSVC(kernel=Spectrum(k=2)).fit(words, ["a", "a", "p", "p"])
    >>> words[influential_samples(model, ["hopper"], n=1).indices[0, 0]]
    'copper'
    """
    check_count(n, "n", least=1)
    explained = model_of(model)
    function = explained.on_samples
    learner = explained.parts.learner
    if function is None or not hasattr(learner, "support_"):
        raise ValueError(
            f"This {type(learner).__name__} does not know its training rows. Fit it, or a kernel SVM, with a "
            "kernel; kernel='linear' gives a linear model."
        )
    rows = learner._dual[0] if hasattr(learner, "_dual") else learner.support_
    given = explained.parts.features(X)
    samples = explained.checked(given)
    scores = _explained_scores(explained, given)
    centres = np.arange(count(function.centres))
    n = min(int(n), len(centres))
    found = InfluentialSamples(np.empty((len(scores), n), dtype=np.intp), np.empty((len(scores), n)))
    if n == 0:
        return found
    form_of = function.kernel._against(function.centres)
    with borrow_blas_threads(function.kernel._runs_in_threads) as workers:
        for strip in spans(len(scores), max(ENTRIES_AT_ONCE // len(centres), 1)):
            with renumbered(range(strip.start, strip.stop)):
                matrix = matrix_of(form_of(take(samples, strip)), workers)
                terms = matrix.block(np.arange(strip.stop - strip.start), centres)
            require_finite(terms, function.kernel)
            terms *= function.coefficients.T[scores[strip]]
            greatest = _greatest(np.abs(terms), n)
            found.indices[strip] = rows[greatest]
            found.contributions[strip] = np.take_along_axis(terms, greatest, axis=1)
    return found


def _explained_scores(model: Model, given: Samples) -> Indices:
    """Return which of the scores is explained for each row."""
    learner = model.parts.learner
    if len(model.output_names) == 1:
        return np.zeros(count(given), dtype=np.intp)
    if not hasattr(learner, "classes_"):
        raise ValueError("This regressor has several targets, and so no one score. Fit it to one of them.")
    return np.searchsorted(learner.classes_, learner.predict(given))


def _greatest(sizes: Matrix, n: int) -> Indices:
    """Return the positions of the n greatest in each row, in falling order."""
    chosen = np.sort(np.argpartition(sizes, -n, axis=1)[:, -n:], axis=1)
    order = np.argsort(-np.take_along_axis(sizes, chosen, axis=1), axis=1, kind="stable")
    return np.take_along_axis(chosen, order, axis=1)
