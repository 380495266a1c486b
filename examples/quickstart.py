"""Tune a Pipeline on handwritten digits, beside scikit-learn's search over SVC and over LinearSVC."""

import time

from sklearn.base import BaseEstimator
from sklearn.datasets import load_digits
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC, LinearSVC

from sklearn_foundations import KernelSVC, PathSearchCV

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)


def search_and_report(tool: type, svm: BaseEstimator, grid: dict[str, list[float]]) -> BaseEstimator:
    pipeline = Pipeline([("scale", MinMaxScaler()), ("svm", svm)])
    # A small search beforehand keeps the compilation, which is paid once, out of the timing.
    tool(pipeline, grid, cv=3).fit(X_train[:300], y_train[:300])
    start = time.perf_counter()
    search = tool(pipeline, grid, cv=3).fit(X_train, y_train)
    seconds = time.perf_counter() - start
    best = ", ".join(f"{name.removeprefix('svm__')}={value}" for name, value in search.best_params_.items())
    accuracy = search.score(X_test, y_test)
    print(f"{tool.__name__} of {type(svm).__name__:<10} accuracy {accuracy:.4f}   {seconds:5.2f} s   {best}")
    return search.best_estimator_["svm"]


print(f"Digits: {len(X_train)} rows to train on and {len(X_test)} to test. The first run compiles.\n")
Cs = {"svm__C": [0.3, 3, 30]}
gammas = {"svm__gamma": [0.03, 0.1, 0.3]}
model = search_and_report(PathSearchCV, KernelSVC(), Cs | gammas)
search_and_report(GridSearchCV, SVC(break_ties=True), Cs | gammas)
search_and_report(GridSearchCV, LinearSVC(), Cs)

certificate = model.certificate_
print(
    f"\nKernelSVC's certificate, over all {len(model.intercept_)} pairs of digits:\n"
    f"  the optimum lies between {certificate.dual:.4f} (dual) and {certificate.primal:.4f} (primal)\n"
    f"  gap {certificate.gap:.2g}, worst KKT violation {certificate.kkt_violation:.2g}, "
    f"converged: {certificate.converged}"
)
