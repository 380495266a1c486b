"""Ordinary problems of every shape: few rows or many, narrow or wide, dense or sparse, up to 100 classes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.preprocessing import normalize, scale

from benchmarks.data import Task, folder

N_TEST_ROWS = 500
WORDS_PER_TEXT = 30


@dataclass(frozen=True)
class Problem:
    name: str
    task: Task
    #: Those of SVC.
    parameters: dict[str, Any]


def gaussians(n_rows: int, n_features: int, n_classes: int, distance: float, seed: int = 0) -> Task:
    """Return standardised classes of unit variance, whose means are about `distance` apart."""
    rng = np.random.default_rng(seed)
    means = rng.normal(0.0, distance * (2 * n_features) ** -0.5, (n_classes, n_features))
    labels = np.resize(np.arange(n_classes), n_rows + N_TEST_ROWS)
    return _split(scale(rng.normal(means[labels])), labels)


def texts(n_rows: int, n_words: int, n_classes: int, n_telling: float, seed: int = 0) -> Task:
    """Return word counts of unit length, by Zipf's law. About `n_telling` words a text tell its class."""
    rng = np.random.default_rng(seed)
    labels = np.resize(np.arange(n_classes), n_rows + N_TEST_ROWS)
    owners = np.repeat(np.arange(len(labels)), WORDS_PER_TEXT)
    words = np.exp(rng.uniform(0.0, np.log(n_words), len(owners))).astype(int)
    is_telling = rng.uniform(0.0, WORDS_PER_TEXT, len(owners)) < n_telling
    words[is_telling] += n_words // (n_classes + 1) * (labels[owners[is_telling]] + 1)
    # As after hashing, the common words are spread over the columns.
    columns = rng.permutation(n_words).astype(np.int32)[words % n_words]
    counts = sparse.coo_matrix((np.ones(len(owners)), (owners, columns)), (len(labels), n_words))
    return _split(normalize(counts.tocsr()), labels)


def named() -> Iterator[Problem]:
    """Yield the shapes that are hardest to be quick on."""
    for name in ("iris", "wine", "digits"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        yield from (Problem(name, _unsplit(scale(X), y), {"kernel": kernel}) for kernel in ("rbf", "linear"))
    yield Problem("raw cancer", _unsplit(*datasets.load_breast_cancer(return_X_y=True)), {"kernel": "poly"})
    yield Problem("40 classes", gaussians(400, 8, 40, 8), {"kernel": "linear"})
    yield Problem("100 classes", gaussians(1000, 8, 100, 8), {"kernel": "rbf"})
    for kernel in ("rbf", "linear", "poly"):
        yield Problem("easy", gaussians(20_000, 10, 2, 12), {"kernel": kernel})
    yield Problem("easy and tall", gaussians(60_000, 70, 2, 12), {"kernel": "linear"})
    yield Problem("easy and wide", gaussians(5000, 500, 2, 20), {"kernel": "linear"})
    yield Problem("hashed", texts(2000, 2**24, 2, 6), {"kernel": "rbf"})
    yield Problem("topics", texts(3000, 2**18, 20, 6), {"kernel": "linear"})
    if root := folder():
        with np.load(root / "letter.npz") as letter, np.load(root / "spam.npz") as spam:
            letters, X, y = scale(letter["X"][:3000].astype(float)), spam["X"].astype(float), spam["y"]
            yield Problem("letter", _unsplit(letters, letter["y"][:3000]), {"kernel": "linear"})
        yield Problem("raw spam", _unsplit(X, y), {"kernel": "rbf", "gamma": 1.0})
        yield Problem("spam", _unsplit(scale(X), y), {"kernel": "sigmoid"})


def drawn(seed: int) -> Problem:
    """Return a problem of 30 to 10,000 rows: Gaussians of up to 1,000 features, or texts of 10⁶."""
    rng = np.random.default_rng([seed, 1])

    def one_of(*choices: Any) -> Any:
        return choices[rng.integers(len(choices))]

    def log_uniform(least: float, most: float) -> int:
        return int(least * (most / least) ** rng.random())

    n_classes, separation = one_of(2, 2, 3, 10, 40), one_of(2, 5, 12)
    n_rows = max(log_uniform(32, 1e4), 3 * n_classes)
    make, width = (texts, log_uniform(316, 1e6)) if rng.random() < 0.3 else (gaussians, log_uniform(2, 1e3))
    parameters = {"kernel": one_of("rbf", "rbf", "linear", "poly"), "C": one_of(0.1, 1.0, 1.0, 30.0)}
    return Problem(f"seed {seed}", make(n_rows, width, n_classes, separation, seed), parameters)


def adapted(problem: Problem, peer: str) -> Problem:
    """Return the problem for another class of `sklearn.svm`, at its default ν."""
    task, is_regressor = problem.task, peer.endswith("SVR")
    parameters = {name: value for name, value in problem.parameters.items() if is_regressor or name != "C"}
    return Problem(problem.name, replace(task, y=scale(1.0 * task.y)) if is_regressor else task, parameters)


def for_logistic() -> Iterator[tuple[str, Task]]:
    yield "100 classes", gaussians(20_000, 8, 100, 8)
    yield "990 columns", gaussians(20_000, 990, 2, 3)
    yield "999 words", texts(20_000, 999, 2, 4)
    yield "topics", texts(3000, 2**18, 20, 6)


def _split(X: Any, y: Any) -> Task:
    return Task(X[:-N_TEST_ROWS], y[:-N_TEST_ROWS], X[-N_TEST_ROWS:], y[-N_TEST_ROWS:])


def _unsplit(X: Any, y: Any) -> Task:
    """These sets are fitted whole, so the rows to predict are drawn from the training rows."""
    rows = np.random.default_rng(0).integers(len(y), size=N_TEST_ROWS)
    return Task(X, y, X[rows], y[rows])
