"""A fixed sample of every suite, small enough for `make compare`. A case makes its work from a package."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import KFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler, scale

from benchmarks import data, shapes
from benchmarks.data import Task

Work = Callable[[], object]

CS = [0.1, 1, 10, 100]
FOLDS = KFold(3, shuffle=True, random_state=0)
SHAPES_SEEDS = range(12)
NAMED_SHAPES = ("raw cancer", "100 classes", "easy", "easy and wide", "hashed", "topics", "raw spam")


@dataclass(frozen=True)
class Case:
    name: str
    work_of: Callable[[Any], Work]
    #: Whether its memory is compared, and not its time.
    is_memory: bool = False


def fit(name: str, task: Task, estimator: str, **parameters: Any) -> Case:
    return built(name, task, lambda package: getattr(package, estimator)(**parameters))


def built(name: str, task: Task, model_of: Callable[[Any], Any]) -> Case:
    return Case(name, lambda package: partial(model_of(package).fit, task.X, task.y))


def predict(name: str, task: Task, n_rows: int, estimator: str = "KernelSVC") -> Case:
    def work_of(package: Any) -> Work:
        model = getattr(package, estimator)().fit(task.X, task.y)
        return partial(model.predict, task.X[:n_rows])

    return Case(name, work_of)


def some_rows(task: Task, n_rows: int) -> Task:
    rows = np.random.default_rng(0).permutation(len(task.y))[:n_rows]
    return Task(task.X[rows], task.y[rows])


def gaussian(x: Any, z: Any) -> float:
    return math.exp(-0.2 * (x - z) @ (x - z))


def kernel_fits() -> Iterator[Case]:
    for name, task in data.tasks(data.KERNEL_SETS, ()):
        for C in (1, 10):
            yield fit(f"fit: {name}, C = {C}", task, "KernelSVC", C=C)
        if name in ("magic", "mnist10k", "a9a", "digits"):
            yield predict(f"predict: {name}, 4,000 rows", task, 4000)
            yield predict(f"predict: {name}, one row", task, 1)
    for name, task in data.many_classes().items():
        yield fit(f"multiclass: {name}", task, "KernelSVC", C=10)
    for name, task in data.sparse_rows().items():
        yield fit(f"sparse: {name}", task, "KernelSVC")
    for name, task in data.wide_rows()[0].items():
        yield fit(f"wide: {name}", task, "KernelSVC")
    for name, task in data.large(100_000).items():
        yield fit(f"scale: {name}", task, "KernelSVC")


def small_fits() -> Iterator[Case]:
    for name in ("iris", "breast_cancer", "digits"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        task = Task(scale(X), y)
        for kernel in ("rbf", "linear"):
            yield fit(f"small: {name}, {kernel}", task, "KernelSVC", kernel=kernel)
    yield predict("small: digits, one row", task, 1)
    named = [problem for problem in shapes.named() if problem.name in NAMED_SHAPES]
    for problem in [*named, *map(shapes.drawn, SHAPES_SEEDS)]:
        name = f"shapes: {problem.name}, {problem.parameters['kernel']}"
        yield fit(name, problem.task, "KernelSVC", **problem.parameters)


def own_kernels() -> Iterator[Case]:
    name, task = next(data.tasks(["letter"], ()))
    task = some_rows(task, 4000)
    function = partial(rbf_kernel, gamma=1 / task.X.shape[1])
    yield fit(f"callable: {name}", task, "KernelSVC", kernel=function, C=10)
    yield fit(f"callable: {name}, 300 rows", some_rows(task, 300), "KernelSVC", kernel=function)
    yield fit(f"precomputed: {name}", Task(function(task.X), task.y), "KernelSVC", kernel="precomputed", C=10)
    yield fit(f"laplacian: {name}", task, "KernelSVC", kernel="laplacian", C=10)
    few = shapes.gaussians(400, 5, 2, 2)
    for suite, n_jobs in (("callable", None), ("workers", 2)):
        yield built(
            f"{suite}: Pointwise",
            few,
            lambda sf, n_jobs=n_jobs: sf.KernelSVC(kernel=sf.kernels.Pointwise(gaussian), n_jobs=n_jobs),
        )
    yield built("spectrum: splice", data.dna(), lambda sf: sf.KernelSVC(kernel=sf.kernels.Spectrum(k=4)))


def family() -> Iterator[Case]:
    for name, task in data.for_regression().items():
        yield fit(f"family: SVR, {name}", some_rows(task, 10_000), "KernelSVR", C=10)
        yield fit(f"family: NuSVR, {name}", some_rows(task, 10_000), "KernelNuSVR")
    for name, task in data.tasks(("magic", "letters"), ()):
        yield fit(f"family: NuSVC, {name}", task, "KernelNuSVC", nu=0.4)
        yield fit(f"family: one class, {name}", task, "KernelOneClassSVM", nu=0.1)
        yield fit(f"family: probabilities, {name}", task, "KernelSVC", probability=True, random_state=0)


def linear_svms() -> Iterator[Case]:
    for name, task in data.tasks(("spam", "magic", "a9a", "w8a", "sms_spam"), ()):
        yield fit(f"linear: {name}, kernel", task, "KernelSVC", kernel="linear")
        yield fit(f"linear: {name}, hinge", task, "LinearSVMClassifier", loss="hinge")
    for name, task in data.tasks(("mnist10k", "letters", "imdb"), ()):
        yield fit(f"squared: {name}", task, "LinearSVMClassifier")
    yield predict(f"squared: {name}, one row", task, 1, "LinearSVMClassifier")
    yield fit(f"liblinear: {name}, L1", task, "LinearSVMClassifier", penalty="l1", C=0.1)
    yield fit(f"liblinear: {name}, L1 logistic", task, "LogisticClassifier", l1_ratio=1.0)
    name, task = next(iter(data.for_regression().items()))
    yield fit(f"liblinear: {name}", task, "LinearSVMRegressor", epsilon=0.1)


def learners() -> Iterator[Case]:
    sgd = {"solver": "sgd", "max_iter": 10, "tol": 0, "random_state": 0}
    for name, task in data.tasks(("magic", "mnist10k", "w8a"), ()):
        yield fit(f"learners: PLA, {name}", task, "PLAClassifier", max_updates=20_000)
        yield fit(f"learners: SGD, {name}", task, "LogisticClassifier", **sgd)
        yield fit(f"learners: logistic, {name}", task, "LogisticClassifier")
        yield fit(f"learners: least squares, {name}", task, "LeastSquaresRegressor")
    name, task = next(data.tasks(["letters"], ()))
    yield fit(f"learners: logistic, {name}", task, "LogisticClassifier")
    task = shapes.gaussians(3000, 10, 2, 2)
    yield fit("learners: pocket", task, "PocketClassifier", random_state=0)
    yield fit("learners: kernel ridge", task, "LeastSquaresRegressor", kernel="rbf", alpha=1)


def searches() -> Iterator[Case]:
    for name, task in data.for_searches().items():
        gammas = {"gamma": [0.3 / task.X.shape[1], 1 / task.X.shape[1]]}
        yield fit(f"tune: {name}", task, "KernelSVCCV", Cs=CS, kernel_grid=gammas, cv=FOLDS)
    X, y = datasets.load_iris(return_X_y=True)
    yield fit("tune: iris", Task(X, y), "KernelSVCCV", Cs=CS, cv=FOLDS)
    learners = {
        "narrow": "KernelSVC",
        "wide": "KernelSVC",
        "regression": "KernelSVR",
        "text": "LinearSVMClassifier",
    }
    for kind, named in data.for_pipelines().items():
        name, task = next(iter(named.items()))
        yield built(f"pipeline: {name}", task, partial(_search, learners[kind], task.X.shape[1]))


def _search(learner: str, n_features: int, package: Any) -> Any:
    step = TfidfTransformer()
    grid = {"svm__C": CS[:3]}
    if learner.startswith("Kernel"):
        step = StandardScaler()
        grid["svm__gamma"] = [0.3 / n_features, 1 / n_features, 3 / n_features]
    steps = [("scale", step), ("svm", getattr(package, learner)())]
    return package.PathSearchCV(Pipeline(steps), grid, cv=FOLDS)


def memory() -> Iterator[Case]:
    tall = shapes.gaussians(400_000, 50, 2, 12)
    name, wide = next(iter(data.wide_rows()[0].items()))
    cases = [
        fit("memory: tall, rbf", tall, "KernelSVC"),
        fit("memory: tall, linear", tall, "KernelSVC", kernel="linear"),
        fit("memory: tall, logistic", shapes.gaussians(400_000, 50, 2, 2), "LogisticClassifier"),
        fit(f"memory: {name}", wide, "KernelSVC"),
    ]
    return (Case(case.name, case.work_of, is_memory=True) for case in cases)


GROUPS = (kernel_fits, small_fits, own_kernels, family, linear_svms, learners, searches, memory)
