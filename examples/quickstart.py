"""A tour beside scikit-learn: a large fit, a search over a Pipeline, and a table in one line."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numba.core import event
from sklearn.base import BaseEstimator, clone
from sklearn.datasets import load_diabetes, load_digits, make_classification
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC, LinearSVC

from sklearn_foundations import AutoSVR, KernelSVC, PathSearchCV
from sklearn_foundations.inspection import shapley_values


class CompilationNotice(event.Listener):
    """Says so when Numba starts to compile, which it does only for code that is not yet on disk."""

    has_compiled = False

    def on_start(self, _: event.Event) -> None:
        if not self.has_compiled:
            print("  (Compiling for your processor. Only the first run has to wait for this.)", flush=True)
        self.has_compiled = True

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def section(title: str) -> Iterator[None]:
    print(f"\n{title}", flush=True)
    with event.install_listener("numba:compile", CompilationNotice()):
        yield


def seconds_to_fit(model: BaseEstimator, X: np.ndarray, y: np.ndarray) -> float:
    if type(model).__module__.startswith("sklearn_foundations"):
        # A first fit compiles the machine code or loads it, which is no part of the time.
        clone(model).fit(X, y)
    start = time.perf_counter()
    model.fit(X, y)
    return time.perf_counter() - start


def fit_many_rows() -> None:
    X_all, y_all = make_classification(14_000, n_informative=12, n_clusters_per_class=8, random_state=0)
    X, X_test, y, y_test = train_test_split(X_all, y_all, train_size=12_000, random_state=0)
    ours = KernelSVC()
    for model in (ours, SVC(), LinearSVC()):
        seconds = seconds_to_fit(model, X, y)
        error = 1 - model.score(X_test, y_test)
        print(f"  {type(model).__name__:<10} test error {error:.3f}   {seconds:5.2f} s", flush=True)
    certificate = ours.certificate_
    print(
        f"  KernelSVC proves that the optimal objective lies between {certificate.dual:.3f} and "
        f"{certificate.primal:.3f} (converged: {certificate.converged})."
    )


def tune_a_pipeline() -> None:
    X_all, y_all = load_digits(return_X_y=True)
    X, X_test, y, y_test = train_test_split(X_all, y_all, stratify=y_all, random_state=0)
    Cs = {"svm__C": [0.3, 3, 30]}
    gammas = {"svm__gamma": [0.03, 0.1, 0.3]}
    for tool, svm, grid in (
        (PathSearchCV, KernelSVC(), Cs | gammas),
        (GridSearchCV, SVC(break_ties=True), Cs | gammas),
        (GridSearchCV, LinearSVC(), Cs),
    ):
        search = tool(Pipeline([("scale", MinMaxScaler()), ("svm", svm)]), grid, cv=3)
        seconds = seconds_to_fit(search, X, y)
        name = f"{tool.__name__} of {type(svm).__name__}"
        best = ", ".join(f"{key.removeprefix('svm__')}={value}" for key, value in search.best_params_.items())
        accuracy = search.score(X_test, y_test)
        print(f"  {name:<26} accuracy {accuracy:.4f}   {seconds:5.2f} s   {best}", flush=True)


def model_a_table() -> None:
    diabetes = load_diabetes(scaled=False)
    X, X_test, y, y_test = train_test_split(diabetes.data, diabetes.target, random_state=0)
    model = AutoSVR().fit(X, y)
    explanation = shapley_values(model, X_test[:1], background=X[:100])
    for each in (model, HistGradientBoostingRegressor().fit(X, y)):
        error = root_mean_squared_error(y_test, each.predict(X_test))
        print(f"  {type(each).__name__:<30} test RMSE {error:.1f}")
    lower, upper = model.predict_interval(X_test, coverage=0.9).T
    is_inside = (lower <= y_test) & (y_test <= upper)
    print(f"  AutoSVR's 90% intervals hold {is_inside.mean():.0%} of the test targets.")
    prediction = model.predict(X_test[:1])[0]
    print(
        f"  For the first test patient it predicts {prediction:.0f}, within {lower[0]:.0f} to {upper[0]:.0f}."
    )
    strongest = np.argsort(-np.abs(explanation.values[0]))[:3]
    names = ", ".join(diabetes.feature_names[column] for column in strongest)
    print(f"  By their exact Shapley values, the columns that count most in that are {names}.")


with section("1. The model of SVC, sooner: 12,000 generated rows of 20 features"):
    fit_many_rows()
with section("2. A search over a Pipeline: 1,797 handwritten digits"):
    tune_a_pipeline()
with section("3. A table in one line: the progress of diabetes in 442 patients"):
    model_a_table()
print("\nTo choose an estimator for your own data, read docs/choosing.rst.")
