"""The `shapes` suite: problems of every shape, beside SVC and LogisticRegression. The worst case counts."""

import multiprocessing
import warnings
from functools import partial
from itertools import chain
from typing import Any

from sklearn import svm
from sklearn.linear_model import LogisticRegression

import sklearn_foundations as sf
from benchmarks import shapes
from benchmarks.contenders import OURS, RUN, contenders
from benchmarks.data import Task
from benchmarks.measure import (
    LONG_RUN_SECONDS,
    Measurement,
    Table,
    describe_methods,
    measure_each,
    seconds_for,
)
from benchmarks.objectives import cross_entropy, svm_dual

SEEDS = range(60)
PEER_LIMIT_SECONDS = 60.0
#: The rest of the family is searched only for losses, so a peer stops at this many times our time.
FAMILY_PATIENCE = 3.0
PREDICTED_ROWS = (1, 8, 500)
#: A fit, or a prediction, is a loss only if it is slower by more than this.
FIT_MARGIN, PREDICT_MARGIN = 2e-3, 1e-4


def svms(chosen: tuple[str, ...]) -> None:
    fits = Table("shapes", "dual", "accuracy", margin=FIT_MARGIN)
    predictions = {
        n: Table(f"shapes, predict {n}", margin=PREDICT_MARGIN, is_shown=False) for n in PREDICTED_ROWS
    }
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The kernel Sigmoid")
        for problem in chain(shapes.named(), map(shapes.drawn, SEEDS)):
            task, name = problem.task, f"{problem.name}, {problem.parameters['kernel']}"
            print(f"{name}: {task.X.shape[0]:,} × {task.X.shape[1]:,}, {len(set(task.y))} classes")
            models, took = _fit(problem)
            describe_methods(models[OURS])
            results = {label: (seconds, ["stopped"]) for label, seconds in took.items()}
            for label, model in models.items():
                figures = [f"{svm_dual(model, task):.6g}", f"{model.score(task.X_test, task.y_test):.3f}"]
                results[label] = took[label], figures
            fits.add(name, problem.parameters.get("C", 1), results)
            for n_rows, table in predictions.items():
                calls = {
                    label: partial(model.predict, task.X_test[:n_rows]) for label, model in models.items()
                }
                times = measure_each(calls)
                table.add(name, None, {label: (seconds, []) for label, seconds in times.items()})
                print(
                    f"  predict {n_rows}, ms:",
                    *(f"{who} {1e3 * one.seconds:.3f}" for who, one in times.items()),
                )
    for title, table in {"fit": fits, **{f"predict {n}": table for n, table in predictions.items()}}.items():
        print(f"\n{title}")
        table.summarise()


def family(chosen: tuple[str, ...]) -> None:
    """The same problems for the other four estimators. A regressor's target is the standardised label."""
    for peer in ("SVR", "NuSVR", "NuSVC", "OneClassSVM"):
        print(f"\n{peer}")
        table = Table(f"shapes, {peer}", "vectors", margin=FIT_MARGIN)
        for problem in chain(shapes.named(), map(shapes.drawn, SEEDS)):
            with warnings.catch_warnings():
                # The sigmoid is no Mercer kernel, and some classes overlap by more than ν allows.
                warnings.filterwarnings("ignore", "The kernel Sigmoid|.* found w = 0")
                models, took = _fit(shapes.adapted(problem, peer), peer)
            sizes = {label: [str(len(model.support_))] for label, model in models.items()}
            results = {label: (one, sizes.get(label, ["stopped"])) for label, one in took.items()}
            table.add(f"{problem.name}, {problem.parameters['kernel']}", None, results)
        table.summarise()


def _fit(problem: shapes.Problem, peer: str = "SVC") -> tuple[dict[str, Any], dict[str, Measurement]]:
    """Return the models that were fitted, and everyone's time. A peer that is stopped counts as the limit."""
    task, long_runs = problem.task, {}
    name = f"Kernel{peer}"
    models = contenders(getattr(sf, name)(**problem.parameters))
    limit = PEER_LIMIT_SECONDS
    for model in models.values():
        seconds = _timed_fit(model, task)[1]
        limit = limit if peer == "SVC" else min(limit, max(FAMILY_PATIENCE * seconds, 0.5))
        for n_rows in PREDICTED_ROWS:
            model.predict(task.X_test[:n_rows])
    if RUN.has_peers:
        # LIBSVM cannot be interrupted, so its first run is in a process of its own.
        with multiprocessing.Pool(1) as pool:
            try:
                job = pool.apply_async(_timed_fit, (getattr(svm, peer)(**problem.parameters), task))
                models[peer], seconds = job.get(limit)
            except multiprocessing.TimeoutError:
                seconds = limit
        if seconds > LONG_RUN_SECONDS or peer not in models:
            long_runs = {peer: Measurement(seconds, float("nan"))}
    calls = {
        label: partial(model.fit, task.X, task.y) for label, model in models.items() if label not in long_runs
    }
    return models, measure_each(calls) | long_runs


def _timed_fit(model: Any, task: Task) -> tuple[Any, float]:
    return model, seconds_for(partial(model.fit, task.X, task.y))


def logistic(chosen: tuple[str, ...]) -> None:
    table, solvers = Table("shapes, logistic", "objective", "accuracy"), ("lbfgs", "newton-cg")
    for name, task in shapes.for_logistic():
        peers = {solver: LogisticRegression(solver=solver, tol=1e-6, max_iter=10_000) for solver in solvers}
        models = contenders(sf.LogisticClassifier(), peers)
        models[OURS].fit(task.X, task.y)
        took = measure_each({label: partial(model.fit, task.X, task.y) for label, model in models.items()})
        labels = {OURS: OURS}
        if RUN.has_peers:
            labels["LogisticRegr."] = min(solvers, key=lambda solver: took[solver].seconds)
        results = {}
        for shown, label in labels.items():
            model = models[label]
            figures = [f"{cross_entropy(model, task):.7f}", f"{model.score(task.X_test, task.y_test):.3f}"]
            results[shown] = took[label], figures
        table.add(name, 1, results)
    table.summarise()


def all_shapes(chosen: tuple[str, ...]) -> None:
    svms(chosen)
    print("\nLogistic regression")
    logistic(chosen)
