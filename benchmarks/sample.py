"""A fixed sample of every suite. `make compare` runs this module once for each version of the package.

It prints each case's name, and then a figure for each line "measure" that it reads, until it reads another.
"""

import math
import re
import sys
import warnings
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

import sklearn_foundations as sf
from benchmarks import data, shapes, startup_suite
from benchmarks.data import Task
from benchmarks.measure import seconds_for
from benchmarks.memory import peak_growth_in_mib
from sklearn_foundations.kernels import Pointwise, Spectrum

#: Returns seconds or MiB.
Measure = Callable[[], float]

#: Short work is repeated for this long, and its best time counts.
LEAST_SECONDS = 0.08
CS = [0.1, 1, 10, 100]
FOLDS = KFold(3, shuffle=True, random_state=0)
SHAPES_SEEDS = range(12)
NAMED_SHAPES = ("raw cancer", "100 classes", "easy", "easy and wide", "hashed", "topics", "raw spam")


@dataclass(frozen=True)
class Case:
    name: str
    prepare: Callable[[], Measure]
    n_rounds: int = 3


def best_seconds(work: Callable[[], object]) -> float:
    times = [seconds_for(work)]
    while sum(times) < LEAST_SECONDS:
        times.append(seconds_for(work))
    return min(times)


def added_mib(work: Callable[[], object]) -> float:
    return peak_growth_in_mib(partial(seconds_for, work))[1]


def fit(name: str, task: Task, model: Any, measure: Callable[..., float] = best_seconds) -> Case:
    def prepare() -> Measure:
        # The first run compiles, or loads compiled code.
        model.fit(task.X, task.y)
        return partial(measure, partial(model.fit, task.X, task.y))

    return Case(name, prepare)


def predict(name: str, task: Task, model: Any, n_rows: int) -> Case:
    def prepare() -> Measure:
        work = partial(model.fit(task.X, task.y).predict, task.X[:n_rows])
        work()
        return partial(best_seconds, work)

    return Case(name, prepare)


def some_rows(task: Task, n_rows: int) -> Task:
    rows = np.random.default_rng(0).permutation(len(task.y))[:n_rows]
    return Task(task.X[rows], task.y[rows])


def gaussian(x: Any, z: Any) -> float:
    return math.exp(-0.2 * (x - z) @ (x - z))


def kernel_fits() -> Iterator[Case]:
    for name, task in data.tasks(data.KERNEL_SETS, ()):
        for C in (1, 10):
            yield fit(f"fit: {name}, C = {C}", task, sf.KernelSVC(C=C))
        if name in ("magic", "mnist10k", "a9a", "digits"):
            yield predict(f"predict: {name}, 4,000 rows", task, sf.KernelSVC(), 4000)
            yield predict(f"predict: {name}, one row", task, sf.KernelSVC(), 1)
    for name, task in data.many_classes().items():
        yield fit(f"multiclass: {name}", task, sf.KernelSVC(C=10))
    for name, task in data.sparse_rows().items():
        yield fit(f"sparse: {name}", task, sf.KernelSVC())
    for name, task in data.wide_rows()[0].items():
        yield fit(f"wide: {name}", task, sf.KernelSVC())
    for name, task in data.large(100_000).items():
        yield fit(f"scale: {name}", task, sf.KernelSVC())


def small_fits() -> Iterator[Case]:
    for name in ("iris", "breast_cancer", "digits"):
        X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
        task = Task(scale(X), y)
        for kernel in ("rbf", "linear"):
            yield fit(f"small: {name}, {kernel}", task, sf.KernelSVC(kernel=kernel))
    yield predict("small: digits, one row", task, sf.KernelSVC(), 1)
    named = [problem for problem in shapes.named() if problem.name in NAMED_SHAPES]
    for problem in [*named, *map(shapes.drawn, SHAPES_SEEDS)]:
        name = f"shapes: {problem.name}, {problem.parameters['kernel']}"
        yield fit(name, problem.task, sf.KernelSVC(**problem.parameters))


def own_kernels() -> Iterator[Case]:
    name, task = next(data.tasks(["letter"], ()))
    task = some_rows(task, 4000)
    function = partial(rbf_kernel, gamma=1 / task.X.shape[1])
    yield fit(f"callable: {name}", task, sf.KernelSVC(kernel=function, C=10))
    yield fit(f"callable: {name}, 300 rows", some_rows(task, 300), sf.KernelSVC(kernel=function))
    yield fit(
        f"precomputed: {name}", Task(function(task.X), task.y), sf.KernelSVC(kernel="precomputed", C=10)
    )
    yield fit(f"laplacian: {name}", task, sf.KernelSVC(kernel="laplacian", C=10))
    few = shapes.gaussians(400, 5, 2, 2)
    yield fit("callable: Pointwise", few, sf.KernelSVC(kernel=Pointwise(gaussian)))
    yield fit("workers: Pointwise", few, sf.KernelSVC(kernel=Pointwise(gaussian), n_jobs=2))
    yield fit("spectrum: splice", data.dna(), sf.KernelSVC(kernel=Spectrum(k=4)))


def family() -> Iterator[Case]:
    for name, task in data.for_regression().items():
        yield fit(f"family: SVR, {name}", some_rows(task, 10_000), sf.KernelSVR(C=10))
        yield fit(f"family: NuSVR, {name}", some_rows(task, 10_000), sf.KernelNuSVR())
    for name, task in data.tasks(("magic", "letters"), ()):
        yield fit(f"family: NuSVC, {name}", task, sf.KernelNuSVC(nu=0.4))
        yield fit(f"family: one class, {name}", task, sf.KernelOneClassSVM(nu=0.1))
        yield fit(f"family: probabilities, {name}", task, sf.KernelSVC(probability=True, random_state=0))


def linear_svms() -> Iterator[Case]:
    for name, task in data.tasks(("spam", "magic", "a9a", "w8a", "sms_spam"), ()):
        yield fit(f"linear: {name}, kernel", task, sf.KernelSVC(kernel="linear"))
        yield fit(f"linear: {name}, hinge", task, sf.LinearSVMClassifier(loss="hinge"))
    for name, task in data.tasks(("mnist10k", "letters", "imdb"), ()):
        yield fit(f"squared: {name}", task, sf.LinearSVMClassifier())
    yield predict(f"squared: {name}, one row", task, sf.LinearSVMClassifier(), 1)
    yield fit(f"liblinear: {name}, L1", task, sf.LinearSVMClassifier(penalty="l1", C=0.1))
    yield fit(f"liblinear: {name}, L1 logistic", task, sf.LogisticClassifier(l1_ratio=1.0))
    name, task = next(iter(data.for_regression().items()))
    yield fit(f"liblinear: {name}", task, sf.LinearSVMRegressor(epsilon=0.1))


def learners() -> Iterator[Case]:
    sgd = {"solver": "sgd", "max_iter": 10, "tol": 0, "random_state": 0}
    for name, task in data.tasks(("magic", "mnist10k", "w8a"), ()):
        yield fit(f"learners: PLA, {name}", task, sf.PLAClassifier(max_updates=20_000))
        yield fit(f"learners: SGD, {name}", task, sf.LogisticClassifier(**sgd))
        yield fit(f"learners: logistic, {name}", task, sf.LogisticClassifier())
        yield fit(f"learners: least squares, {name}", task, sf.LeastSquaresRegressor())
    name, task = next(data.tasks(["letters"], ()))
    yield fit(f"learners: logistic, {name}", task, sf.LogisticClassifier())
    task = shapes.gaussians(3000, 10, 2, 2)
    yield fit("learners: pocket", task, sf.PocketClassifier(random_state=0))
    yield fit("learners: kernel ridge", task, sf.LeastSquaresRegressor(kernel="rbf", alpha=1))


def searches() -> Iterator[Case]:
    for name, task in data.for_searches().items():
        gammas = {"gamma": [0.3 / task.X.shape[1], 1 / task.X.shape[1]]}
        yield fit(f"tune: {name}", task, sf.KernelSVCCV(Cs=CS, kernel_grid=gammas, cv=FOLDS))
    X, y = datasets.load_iris(return_X_y=True)
    yield fit("tune: iris", Task(X, y), sf.KernelSVCCV(Cs=CS, cv=FOLDS))
    learners = {"regression": sf.KernelSVR(), "text": sf.LinearSVMClassifier()}
    for kind, named in data.for_pipelines().items():
        name, task = next(iter(named.items()))
        yield fit(f"pipeline: {name}", task, _search(learners.get(kind, sf.KernelSVC()), task.X.shape[1]))


def _search(learner: Any, n_features: int) -> Any:
    step = TfidfTransformer()
    grid = {"svm__C": CS[:3]}
    if hasattr(learner, "gamma"):
        step = StandardScaler()
        grid["svm__gamma"] = [0.3 / n_features, 1 / n_features, 3 / n_features]
    steps = [("scale", step), ("svm", learner)]
    return sf.PathSearchCV(Pipeline(steps), grid, cv=FOLDS)


def memory() -> Iterator[Case]:
    tall = shapes.gaussians(400_000, 50, 2, 12)
    name, wide = next(iter(data.wide_rows()[0].items()))
    yield fit("memory: tall, rbf", tall, sf.KernelSVC(), added_mib)
    yield fit("memory: tall, linear", tall, sf.KernelSVC(kernel="linear"), added_mib)
    yield fit(
        "memory: tall, logistic", shapes.gaussians(400_000, 50, 2, 2), sf.LogisticClassifier(), added_mib
    )
    yield fit(f"memory: {name}", wide, sf.KernelSVC(), added_mib)


def cold_starts() -> Iterator[Case]:
    for work in startup_suite.WORK:
        yield Case(
            f"startup: {work}", lambda work=work: partial(startup_suite.cold_seconds, work), n_rounds=1
        )


def main(pattern: str) -> None:
    # Some cases have a fixed budget, and some searches a short grid.
    warnings.simplefilter("ignore")
    groups = (
        kernel_fits,
        small_fits,
        own_kernels,
        family,
        linear_svms,
        learners,
        searches,
        memory,
        cold_starts,
    )
    for case in (case for group in groups for case in group() if re.search(pattern, case.name)):
        measure = case.prepare()
        print(case.n_rounds, case.name, flush=True)
        while input() == "measure":
            print(measure(), flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
