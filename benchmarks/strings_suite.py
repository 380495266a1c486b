"""The `spectrum` suite: the built-in string kernel, beside a Gram matrix built by hand for SVC."""

from functools import partial
from typing import Any

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.svm import SVC

import sklearn_foundations as sf
from benchmarks.contenders import contenders
from benchmarks.data import Task, dna
from benchmarks.measure import Table, measure, measure_each


def spectrum(chosen: tuple[str, ...]) -> None:
    task, table = dna(), Table("spectrum", "train error")
    for k in (3, 4, 5, 6, 8):
        peers = {"by hand": partial(_by_hand, task, k)}
        fits = contenders(partial(_built_in, task, k), peers)
        fitted = {label: fit() for label, fit in fits.items()}
        errors = {label: 1 - model.score(X, task.y) for label, (model, X) in fitted.items()}
        results = {label: (took, [f"{errors[label]:.4f}"]) for label, took in measure_each(fits).items()}
        table.add(f"k = {k}", 1, results)
    table.summarise()
    folds = StratifiedKFold(shuffle=True, random_state=0)
    for kernel in (
        sf.kernels.Spectrum(k=4),
        *(sf.kernels.WeightedDegree(degree=degree) for degree in (3, 6)),
    ):
        model = sf.KernelSVC(kernel=kernel)
        accuracy = cross_val_score(model, task.X, task.y, cv=folds).mean()
        seconds = measure(partial(model.fit, task.X, task.y)).seconds
        print(f"{kernel!r}: {seconds:.3f} s, and an accuracy of {accuracy:.4f} by cross-validation")


def _built_in(task: Task, k: int) -> tuple[Any, Any]:
    return sf.KernelSVC(kernel=sf.kernels.Spectrum(k=k)).fit(task.X, task.y), task.X


def _by_hand(task: Task, k: int) -> tuple[SVC, Any]:
    counts = CountVectorizer(analyzer="char", ngram_range=(k, k), lowercase=False, dtype=float).fit_transform(
        task.X
    )
    gram = (counts @ counts.T).toarray()
    return SVC(kernel="precomputed", break_ties=True).fit(gram, task.y), gram
