"""The `spectrum` suite: the built-in string kernel, beside a Gram matrix built by hand for SVC."""

from functools import partial
from typing import Any

from sklearn.feature_extraction.text import CountVectorizer
from sklearn.svm import SVC

from benchmarks.data import Task, dna
from benchmarks.measure import OURS, Table, measure
from sklearn_foundations import KernelSVC
from sklearn_foundations.kernels import Spectrum


def spectrum(chosen: tuple[str, ...]) -> None:
    task, table = dna(), Table("spectrum", "train error")
    for k in (3, 4, 5, 6, 8):
        ours = partial(KernelSVC(kernel=Spectrum(k=k)).fit, task.X, task.y)
        model, (peer, gram) = ours(), _by_hand(task, k)
        results = {
            OURS: (measure(ours), [f"{1 - model.score(task.X, task.y):.4f}"]),
            "by hand": (measure(partial(_by_hand, task, k)), [f"{1 - peer.score(gram, task.y):.4f}"]),
        }
        table.add(f"k = {k}", 1, results)
    table.summarise()


def _by_hand(task: Task, k: int) -> tuple[SVC, Any]:
    counts = CountVectorizer(analyzer="char", ngram_range=(k, k), lowercase=False, dtype=float).fit_transform(
        task.X
    )
    gram = (counts @ counts.T).toarray()
    return SVC(kernel="precomputed", break_ties=True).fit(gram, task.y), gram
