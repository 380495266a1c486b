"""The tasks: public data from FOUNDATIONS_DATA, or else bundled and generated data."""

import gzip
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse
from sklearn import datasets
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.preprocessing import StandardScaler, scale

KERNEL_SETS = ("spam", "magic", "letter", "shuttle", "mnist10k", "a9a")
LINEAR_SETS = ("spam", "magic", "a9a", "mnist10k", "w8a", "sms_spam")
DENSE_SETS = ("spam", "magic", "a9a", "mnist10k", "sentences", "letters")
SPARSE_SETS = ("w8a", "sms_spam", "imdb", "reuters")
FASHION = Path("/usr/share/datasets/fashion-mnist")


@dataclass(frozen=True)
class Task:
    X: Any
    y: Any
    X_test: Any = None
    y_test: Any = None


def folder() -> Path | None:
    name = os.environ.get("FOUNDATIONS_DATA")
    return Path(name) if name else None


def available() -> dict[str, Callable[[], Task]]:
    root = folder()
    if root is None:
        return {"cancer": _cancer, "digits": _digits, "hastie": _hastie, "clusters": _clusters}
    return {
        "spam": lambda: _standardised(_archive(root / "spam.npz")),
        "magic": lambda: _standardised(_archive(root / "magic.npz")),
        "letter": lambda: _standardised(_relabelled(_archive(root / "letter.npz"), lambda y: y < 13)),
        "shuttle": partial(_shuttle, root),
        "mnist10k": partial(_mnist, root),
        "a9a": partial(_a9a, root),
        "w8a": partial(_libsvm_text, root / "w8a.svm.gz"),
        "sms_spam": partial(_libsvm_text, root / "sms_spam.svm.gz"),
        "sentences": partial(_archive, root / "sentences.npz"),
        "letters": lambda: _standardised(_archive(root / "letter.npz")),
        "imdb": partial(_tfidf, root / "imdb.npz"),
        "reuters": partial(_tfidf, root / "reuters.npz"),
    }


def tasks(usual: Sequence[str], chosen: Sequence[str]) -> Iterator[tuple[str, Task]]:
    loaders = available()
    for name in chosen or (usual if folder() else list(loaders)):
        yield name, loaders[name]()


def many_classes() -> dict[str, Task]:
    if not (root := folder()):
        return {
            "clusters": Task(
                *datasets.make_classification(8000, 20, n_informative=12, n_classes=12, random_state=0)
            )
        }
    mnist = _archive(root / "mnist10k.npz")
    return {"letter": _standardised(_archive(root / "letter.npz")), "mnist10k": Task(mnist.X / 255, mnist.y)}


def sparse_rows() -> dict[str, Task]:
    if not (root := folder()):
        X = sparse.random(6000, 2000, density=0.01, format="csr", random_state=0)
        return {"random": Task(X, X @ np.resize([1.0, -1.0], 2000) > 0)}
    w8a = _libsvm_text(root / "w8a.svm.gz")
    return {"w8a": Task(w8a.X[:20_000], w8a.y[:20_000]), "sms_spam": _libsvm_text(root / "sms_spam.svm.gz")}


def for_regression() -> dict[str, Task]:
    """Features and targets are standardised."""
    if root := folder():
        houses, diamonds = _archive(root / "cal_housing.npz"), _archive(root / "diamonds.npz")
        named = {"cal_housing": (houses.X, houses.y), "diamonds": (diamonds.X, np.log(diamonds.y))}
    else:
        named = {"friedman": datasets.make_friedman1(20_000, noise=1.0, random_state=0)}
    return {name: Task(scale(X), scale(y.astype(float))) for name, (X, y) in named.items()}


def for_searches() -> dict[str, Task]:
    if not folder():
        return {"digits": _digits(), "hastie": Task(*datasets.make_hastie_10_2(4000, random_state=0))}
    spam, magic = (available()[name]() for name in ("spam", "magic"))
    return {"spam": spam, "magic": Task(magic.X[::3].copy(), magic.y[::3])}


def for_pipelines() -> dict[str, dict[str, Task]]:
    """Return the sets of each kind. Their features are raw, for a Pipeline to scale."""
    if not (root := folder()):
        words = sparse.random(6000, 2000, density=0.01, format="csr", random_state=0)
        return {
            "narrow": {"hastie": Task(*datasets.make_hastie_10_2(4000, random_state=0))},
            "wide": {
                "clusters": Task(*datasets.make_classification(1500, 500, n_informative=30, random_state=0))
            },
            "regression": {"friedman": Task(*datasets.make_friedman1(3000, noise=1.0, random_state=0))},
            "text": {"random": Task(words, words @ np.resize([1.0, -1.0], 2000) > 0)},
        }
    spam, magic, houses = (_archive(root / f"{name}.npz") for name in ("spam", "magic", "cal_housing"))
    mnist, some = _mnist(root), np.random.default_rng(0).permutation(len(houses.y))[:4000]
    return {
        "narrow": {"spam": spam, "magic": Task(magic.X[::3].copy(), magic.y[::3])},
        "wide": {"mnist10k": Task(mnist.X[::4].copy(), mnist.y[::4])},
        "regression": {"cal_housing": Task(houses.X[some], scale(houses.y[some].astype(float)))},
        "text": {"imdb": _word_counts(root / "imdb.npz")},
    }


def for_long_fit() -> tuple[str, Task]:
    if root := folder():
        return "a9a", _archive(root / "a9a.npz")
    X, y = datasets.make_classification(30_000, 20, flip_y=0.2, random_state=0)
    return "clusters", Task(X[:20_000], y[:20_000], X[20_000:], y[20_000:])


def fashion_mnist() -> Task | None:
    """Return it over 255 and in float32, if Debian's dataset-fashion-mnist is installed."""
    if not FASHION.exists():
        return None

    def read(name: str, header: int) -> Any:
        return np.frombuffer(
            gzip.decompress((FASHION / f"{name}-ubyte.gz").read_bytes()), np.uint8, offset=header
        )

    parts = [
        (read(f"{part}-images-idx3", 16).reshape(-1, 784) / np.float32(255), read(f"{part}-labels-idx1", 8))
        for part in ("train", "t10k")
    ]
    return Task(*parts[0], *parts[1])


def shirts(n_rows: int) -> Task | None:
    whole = fashion_mnist()
    return whole and Task(whole.X[:n_rows], whole.y[:n_rows] == 6, whole.X_test, whole.y_test == 6)


def wide_rows() -> tuple[dict[str, Task], dict[str, Task]]:
    """Return problems in float32: those of two classes, and those of ten."""
    if root := folder():
        mnist = _archive(root / "mnist10k.npz")
        binary = {"sentences": _archive(root / "sentences.npz")}
        many = {"mnist10k": Task(StandardScaler().fit_transform(mnist.X), mnist.y)}
    else:
        X, y = datasets.make_classification(8000, 400, n_informative=40, n_classes=10, random_state=0)
        binary, many = {"clusters": Task(X, y < 5)}, {"clusters": Task(X, y)}
    binary, many = (
        {name: Task(task.X.astype(np.float32), task.y) for name, task in one.items()}
        for one in (binary, many)
    )
    return binary | ({"shirts": task} if (task := shirts(20_000)) else {}), many


def checkerboard(rng: np.random.Generator, n_rows: int, flipped: float) -> Task:
    X = rng.uniform(0, 4, (n_rows, 2))
    return Task(X, (X.astype(int).sum(axis=1) % 2 == 0) ^ (rng.random(n_rows) < flipped))


def large(n_rows: int) -> dict[str, Task]:
    """A 4 × 4 checkerboard with 5% of its labels flipped, and skin if it is at hand; both shuffled."""
    rng = np.random.default_rng(0)
    named = {"checkerboard": checkerboard(rng, n_rows, 0.05)}
    if root := folder():
        skin = _archive(root / "skin.npz")
        rows = rng.permutation(len(skin.y))[:n_rows]
        named["skin"] = Task(skin.X[rows], skin.y[rows])
    return {name: _standardised(task) for name, task in named.items()}


def dna() -> Task:
    """The splice strings, or random ones in which a word marks each class."""
    if root := folder():
        with np.load(root / "splice.npz") as arrays:
            return Task(arrays["X"].tolist(), arrays["y"])
    rng = np.random.default_rng(0)
    y = rng.integers(3, size=2000)
    return Task(["".join(rng.choice(list("ACGT"), 54)) + ("GGTAAG", "TTTCAG", "")[label] for label in y], y)


def spectrum_in_python(A: list[str], B: list[str]) -> Any:
    """The 4-spectrum kernel, as a user would write it."""
    counts = CountVectorizer(analyzer="char", ngram_range=(4, 4)).fit_transform(A + B).toarray().astype(float)
    return counts[: len(A)] @ counts[len(A) :].T


def _archive(path: Path) -> Task:
    with np.load(path) as arrays:
        test = (arrays["X_test"].astype(float), arrays["y_test"]) if "X_test" in arrays else ()
        return Task(arrays["X"].astype(float), arrays["y"], *test)


def _libsvm_text(path: Path) -> Task:
    X, y = datasets.load_svmlight_file(str(path))
    # LinearSVC takes only 32-bit indices.
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    return Task(X, y)


def _tfidf(path: Path) -> Task:
    counts = _word_counts(path)
    return Task(TfidfTransformer().fit_transform(counts.X), counts.y)


def _word_counts(path: Path) -> Task:
    with np.load(path) as arrays:
        parts = (
            arrays["data"].astype(float),
            arrays["indices"].astype(np.int32),
            arrays["indptr"].astype(np.int32),
        )
        return Task(sparse.csr_matrix(parts, tuple(arrays["shape"])), arrays["y"])


def _relabelled(task: Task, is_positive: Callable[[Any], Any]) -> Task:
    return Task(task.X, is_positive(task.y), task.X_test, is_positive(task.y_test))


def _standardised(task: Task) -> Task:
    scaler = StandardScaler().fit(task.X)
    X_test = None if task.X_test is None else scaler.transform(task.X_test)
    return Task(scaler.transform(task.X), task.y, X_test, task.y_test)


def _shuttle(root: Path) -> Task:
    task = _archive(root / "shuttle.npz")
    largest = np.bincount(task.y).argmax()
    return _standardised(_relabelled(task, lambda y: y == largest))


def _mnist(root: Path) -> Task:
    task = _archive(root / "mnist10k.npz")
    return Task(task.X / 255, task.y % 2)


def _a9a(root: Path) -> Task:
    task = _archive(root / "a9a.npz")
    return Task(task.X[:16_000], task.y[:16_000], task.X_test, task.y_test)


def _cancer() -> Task:
    return _standardised(Task(*datasets.load_breast_cancer(return_X_y=True)))


def _digits() -> Task:
    X, y = datasets.load_digits(return_X_y=True)
    return Task(X / 16, y % 2)


def _hastie() -> Task:
    return Task(*datasets.make_hastie_10_2(10_000, random_state=0))


def _clusters() -> Task:
    X, y = datasets.make_classification(8000, 40, n_informative=12, flip_y=0.05, random_state=0)
    return _standardised(Task(X, y))
