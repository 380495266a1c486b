"""The `linear`, `squared` and `liblinear` suites: the linear SVMs and the L1 penalty, beside LIBLINEAR."""

import pickle
import warnings
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from importlib.util import find_spec
from timeit import repeat
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC, LinearSVR

import sklearn_foundations as sf
from benchmarks import data
from benchmarks.contenders import OURS, contenders
from benchmarks.data import Task, tasks
from benchmarks.measure import Table, describe_methods, held_out_accuracy, measure, measure_each
from benchmarks.multicore import Multicore
from benchmarks.objectives import l1_logistic_primal, linear_primal
from sklearn_foundations import LinearSVMClassifier

#: By label, what makes a model for a C.
Kinds = Mapping[str, Callable[..., Any]]

GROWTH_ROWS = (50_000, 500_000)


def linear(chosen: tuple[str, ...]) -> None:
    peers = {"LinearSVC hinge": partial(LinearSVC, max_iter=20_000, random_state=0)} | _multicore()
    kinds = contenders(sf.LinearSVMClassifier, peers)
    kinds = {label: partial(kind, loss="hinge") for label, kind in kinds.items()}
    kinds[f"{OURS}, kernel"] = partial(sf.KernelSVC, kernel="linear")
    _compare("linear", tasks(data.LINEAR_SETS, chosen), (1, 100), kinds, partial(linear_primal, power=1))


def squared(chosen: tuple[str, ...]) -> None:
    peers = {"LinearSVC": partial(LinearSVC, random_state=0)} | _multicore()
    kinds = contenders(sf.LinearSVMClassifier, peers)
    groups = {"squared, dense": data.DENSE_SETS, "squared, sparse": data.SPARSE_SETS}
    for suite, names in (groups if data.folder() and not chosen else {"squared": ()}).items():
        _compare(suite, tasks(names, chosen), (0.01, 1, 100), kinds, partial(linear_primal, power=2))


def liblinear(chosen: tuple[str, ...]) -> None:
    """The rest of what LIBLINEAR does for scikit-learn."""
    named, Cs = list(tasks(("imdb", "w8a"), chosen)), (0.1, 1, 10)
    kinds = contenders(sf.LinearSVMClassifier, {"LinearSVC": LinearSVC})
    kinds = {label: partial(kind, penalty="l1", random_state=0) for label, kind in kinds.items()}
    _compare("L1 SVM", named, Cs, kinds, partial(linear_primal, power=2, is_l1=True))

    kinds = contenders(partial(sf.LogisticClassifier, l1_ratio=1), {"LogisticRegr.": _l1_logistic})
    _compare(
        "L1 logistic", named, Cs, kinds, lambda model, task: l1_logistic_primal(model, task, _c_of(model))
    )

    for power, loss in enumerate(("epsilon_insensitive", "squared_epsilon_insensitive"), 1):
        kinds = contenders(sf.LinearSVMRegressor, {"LinearSVR": LinearSVR})
        kinds = {
            label: partial(kind, loss=loss, epsilon=0.1, random_state=0) for label, kind in kinds.items()
        }
        suite = "regressor" + ", squared" * (power == 2)
        _compare(suite, data.for_regression().items(), Cs, kinds, partial(linear_primal, power=power))
    _size_and_latency(named[0][1])
    _growth()


def _multicore() -> Kinds:
    return {"multicore": Multicore} if find_spec("liblinear") else {}


def _l1_logistic(C: float) -> Any:
    model = LogisticRegression(solver="liblinear", l1_ratio=1, random_state=0)
    # From scikit-learn 1.10 on, the penalty is given as alpha.
    return model.set_params(**({"alpha": 1 / C} if "alpha" in model.get_params() else {"C": C}))


def _c_of(model: Any) -> float:
    return 1 / model.alpha if hasattr(model, "alpha") else model.C


def _compare(
    suite: str,
    named: Iterable[tuple[str, Task]],
    Cs: Iterable[float],
    kinds: Kinds,
    objective: Callable[[Any, Task], float],
) -> None:
    print(f"\n{suite}")
    table, worst = Table(suite, "objective", "score"), -np.inf
    with warnings.catch_warnings():
        # The objective column shows how far short a fit stopped.
        warnings.filterwarnings("ignore", "Liblinear failed to converge", ConvergenceWarning)
        warnings.filterwarnings("ignore", "The solver 'liblinear' was deprecated", FutureWarning)
        for name, task in named:
            for C in Cs:
                models = {label: kind(C=C) for label, kind in kinds.items()}
                # This compiles, or loads, what the problem needs.
                if hasattr(warm := clone(models[OURS]).fit(task.X, task.y), "certificate_"):
                    describe_methods(warm)
                took = measure_each(
                    {label: partial(one.fit, task.X, task.y) for label, one in models.items()}
                )
                values = {label: objective(model, task) for label, model in models.items()}
                peers = [value for label, value in values.items() if not label.startswith(OURS)]
                worst = max(worst, values[OURS] / min(peers, default=np.inf) - 1.0)
                scores = {label: _score(model, task, took[label].seconds) for label, model in models.items()}
                table.add(
                    name,
                    C,
                    {label: (took[label], [f"{values[label]:.7g}", scores[label]]) for label in models},
                )
    table.summarise()
    print(f"At worst, our objective is {worst:+.1e} relative to the best peer's.")


def _score(model: Any, task: Task, seconds: float) -> str:
    """Test accuracy, unless it would take a second long fit; for a regressor, R² on the training rows."""
    if not hasattr(model, "classes_"):
        return f"{model.score(task.X, task.y):.4f}"
    return held_out_accuracy(model, task) if task.X_test is not None or seconds < 2.0 else ""


def _size_and_latency(task: Task) -> None:
    for model in (LinearSVMClassifier(), LinearSVC()):
        n_bytes = len(pickle.dumps(model.fit(task.X, task.y)))
        seconds = min(repeat(partial(model.predict, task.X[:1]), number=100)) / 100
        print(f"{type(model).__name__:<20} pickle {n_bytes:,} bytes, one row {1e3 * seconds:.3f} ms")


def _growth() -> None:
    print("\nFrom {:,} to {:,} generated rows".format(*GROWTH_ROWS))
    rng, n_rows = np.random.default_rng(0), GROWTH_ROWS[1]
    tables = {
        "dense, 50": rng.normal(size=(n_rows, 50)),
        "sparse, 30 of 20,000": sparse.random_array((n_rows, 20_000), density=0.0015, format="csr", rng=rng)
        / 3,
    }
    for name, X in tables.items():
        scores = X @ rng.normal(size=X.shape[1])
        y = scores + 0.5 * scores.std() * rng.normal(size=n_rows) > 0
        for loss in ("squared_hinge", "hinge"):
            fit = LinearSVMClassifier(loss=loss).fit
            before, after = (measure(partial(fit, X[:n], y[:n])) for n in GROWTH_ROWS)
            print(
                f"{name:<22}{loss:<15}{before.seconds:.3f} to {after.seconds:.3f} s "
                f"({after.seconds / before.seconds:.1f}×), {before.peak_mib:.0f} to {after.peak_mib:.0f} MiB",
                flush=True,
            )
