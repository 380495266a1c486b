"""The models that are stored for each release. Those pickles name the kernels that are defined here."""

from dataclasses import asdict, is_dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.gaussian_process.kernels import Matern
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_foundations import (
    AutoSVC,
    AutoSVR,
    KernelFeatures,
    KernelNuSVC,
    KernelNuSVR,
    KernelOneClassSVM,
    KernelSVC,
    KernelSVCCV,
    KernelSVR,
    LeastSquaresClassifier,
    LeastSquaresRegressor,
    LinearSVMClassifier,
    LinearSVMRegressor,
    LogisticClassifier,
    PathSearchCV,
    PLAClassifier,
    PocketClassifier,
)
from sklearn_foundations import kernels as k
from tests.oracles import clusters

METHODS = ("decision_function", "predict", "predict_proba", "predict_log_proba", "transform")


def cauchy(A, B):
    return 1.0 / (1.0 + ((A[:, None] - B[None]) ** 2).sum(axis=2))


def skewed(A, B):
    return cauchy(A, B) + 0.1 * (A[:, :1] - B[:, 0])


def shared_items(a, b):
    return len(set(a) & set(b))


class Power(k.Kernel):
    requires_numeric = True

    def __init__(self, power=1):
        self.power = power

    def __call__(self, X, Y):
        return cauchy(X, Y) ** self.power


def cases():
    """Return, by name: a model, the arguments of its `fit`, and new samples."""
    X, labels = clusters(0, n=30, d=3, n_classes=3)
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("ACGT"), 8)) + ("GGT", "TTC", "")[label] for label in labels]
    holders = {
        "dense": X,
        "sparse": sparse.csr_matrix(np.hstack([X * (X > 0.0), np.zeros((30, 5))])),
        "counts": np.abs(np.round(2 * X)),
        "precomputed": cauchy(X, X[:24]),
        "strings": words,
        "aligned": [word[-8:] for word in words],
        "frame": pd.DataFrame({"word": pd.Series(words, dtype=object), "a": X[:, 0], "b": X[:, 1]}),
    }
    holders["notes"] = holders["frame"].assign(note=pd.Series([f"row {i}" for i in range(30)], dtype=object))
    two, three, weights = np.where(labels == 0, "yes", "no")[:24], labels[:24], np.arange(24) % 4
    mixed = k.OnColumns(k.Normalized(k.Spectrum(k=2)), "word") + 0.5 * k.OnColumns(k.RBF(), ["a", "b"])
    kernels = {
        "linear": ("linear", "dense"),
        "sparse linear": ("linear", "sparse"),
        "rbf": ("rbf", "dense"),
        "sparse rbf": ("rbf", "sparse"),
        "poly": (k.Polynomial(degree=2, coef0=1.0), "dense"),
        "laplacian": ("laplacian", "sparse"),
        "euclidean laplacian": (k.Laplacian(metric="euclidean"), "dense"),
        "chi2": (k.Chi2(gamma=0.2), "counts"),
        "intersection": (k.Intersection(), "counts"),
        "tanimoto": (k.Tanimoto(), "counts"),
        "spectrum": (k.Spectrum(k=2), "strings"),
        "weighted degree": (k.WeightedDegree(degree=2) ** 2, "aligned"),
        "algebra": (k.RBF() * k.Linear() + 2.0, "dense"),
        "columns": (mixed, "frame"),
        "function": (cauchy, "dense"),
        "pointwise": (k.Pointwise(shared_items), "strings"),
        "subclass": (Power(2), "dense"),
        "gaussian process": (Matern(), "dense"),
    }
    listed = {}
    for name, (kernel, data) in kernels.items():
        listed[f"svm, {name}"] = KernelSVC(kernel=kernel, tol=1e-8), data, three
        listed[f"least squares, {name}"] = LeastSquaresClassifier(kernel=kernel, alpha=0.5), data, two
    for data in ("dense", "sparse"):
        for y, count in ((two, "two"), (three, "three")):
            learners = {
                "pla": PLAClassifier(max_updates=20, keep_path=True),
                "pocket": PocketClassifier(max_updates=20, keep_path=True, random_state=0),
                "logistic": LogisticClassifier(tol=1e-10, keep_path=True),
                "sgd": LogisticClassifier(solver="sgd", max_iter=5, tol=0, random_state=0),
                "least squares": LeastSquaresClassifier(diagnostics=True),
            }
            listed |= {f"{name}, {data}, {count} classes": (one, data, y) for name, one in learners.items()}
        listed[f"regressor, {data}"] = LeastSquaresRegressor(diagnostics=True), data, three, weights
        listed[f"features, {data}"] = KernelFeatures(max_rank=5), data, None
    search = {"Cs": [1.0, 10.0], "cv": 2, "tol": 1e-8}
    repaired = KernelFeatures("sigmoid", negative="flip")
    listed |= {
        "automatic classifier": (AutoSVC(), "dense", three),
        "automatic regressor": (AutoSVR(), "dense", X[:24, 0]),
        "svm, weighted": (KernelSVC(tol=1e-8, class_weight="balanced"), "dense", two, weights),
        "svm, qp": (KernelSVC(tol=1e-8, solver="qp", kernel="poly"), "dense", two),
        "svm, hard margin": (KernelSVC(tol=1e-8, C=np.inf, warm_start=True), "dense", two),
        "svm, votes": (KernelSVC(tol=1e-8, break_ties=False, decision_function_shape="ovo"), "dense", three),
        "svm, sigmoid": (KernelSVC(tol=1e-8, kernel="sigmoid", gamma=0.05, mercer="ignore"), "dense", two),
        "svm, asymmetric": (KernelSVC(tol=1e-8, kernel=skewed, mercer="ignore"), "dense", two),
        "svm, precomputed": (KernelSVC(tol=1e-8, kernel="precomputed"), "precomputed", three),
        "search, dense": (KernelSVCCV(kernel_grid={"gamma": [0.1, 1.0]}, **search), "dense", three),
        "search, sparse": (KernelSVCCV(scoring="roc_auc", **search), "sparse", two),
        "search, precomputed": (KernelSVCCV(kernel="precomputed", **search), "precomputed", two),
        "search, strings": (KernelSVCCV(kernel=k.Spectrum(), **search), "strings", two),
        "pla, kernel": (PLAClassifier(kernel="rbf"), "dense", two),
        "pocket, kernel": (PocketClassifier(kernel=k.Spectrum(), random_state=0), "strings", three),
        "logistic, repaired": (LogisticClassifier(kernel=repaired, tol=1e-10), "dense", three),
        "regressor, kernel": (LeastSquaresRegressor(kernel="rbf", alpha=0.1), "dense", X[:24, :2]),
        "features, strings": (KernelFeatures(k.Spectrum()), "strings", None),
        "features, repaired": (KernelFeatures(skewed, negative="clip"), "dense", None),
    }
    product = X[:24, 0] * X[:24, 1]
    calibrated = {"tol": 1e-8, "probability": True, "random_state": 0}
    pipeline = make_pipeline(StandardScaler(), KernelSVC(tol=1e-8))
    metrics = {"scoring": ["accuracy", "f1_macro"], "refit": "accuracy", "cv": 2}
    by_position = k.OnColumns(k.RBF(), [0, 2])
    listed |= {
        "linear svm": (LinearSVMClassifier(tol=1e-14), "dense", three),
        "linear svm, warm": (LinearSVMClassifier(loss="hinge", warm_start=True, tol=1e-12), "dense", two),
        "linear svm, l1": (LinearSVMClassifier(penalty="l1", tol=1e-12), "sparse", two),
        "linear svr": (LinearSVMRegressor(tol=1e-12), "dense", product),
        "logistic, l1": (LogisticClassifier(l1_ratio=0.5, tol=1e-10), "dense", three),
        "svr": (KernelSVR(tol=1e-8), "dense", product),
        "nu svr": (KernelNuSVR(tol=1e-8, kernel="linear"), "sparse", X[:24, 0], weights),
        "nu svm": (KernelNuSVC(**calibrated), "dense", three),
        "one class": (KernelOneClassSVM(tol=1e-8, kernel=k.Spectrum(k=2)), "strings", None),
        "svm, probability": (KernelSVC(**calibrated), "dense", two),
        "search, probability": (KernelSVCCV(Cs=[1.0, 10.0], cv=2, **calibrated), "dense", three),
        "search, pipeline": (PathSearchCV(pipeline, {"kernelsvc__C": [1, 9]}, cv=2), "dense", two),
        "search, metrics": (PathSearchCV(KernelSVC(tol=1e-8), {"C": [1, 9]}, **metrics), "dense", three),
        "svm, unread columns": (KernelSVC(tol=1e-8, kernel=mixed), "notes", two),
        "svr, unread positions": (KernelSVR(tol=1e-8, kernel=by_position), "dense", product),
        "logistic, unread columns": (LogisticClassifier(tol=1e-10, kernel=mixed), "notes", two),
        "features, unread columns": (KernelFeatures(mixed), "notes", None),
    }
    return {
        name: (model, (holders[data][:24], *others), holders[data][24:])
        for name, (model, data, *others) in listed.items()
    }


def observe(model, X):
    """Return all that a program can learn from a fitted model, in types that need none of our classes."""
    outputs = {name: getattr(model, name)(X) for name in METHODS if hasattr(model, name)}
    return {"outputs": outputs, "state": plain(model)}


def plain(value):
    if isinstance(value, BaseEstimator):
        fitted = (name for name in dir(value) if name.endswith("_") and not name.startswith("_"))
        state = {name: getattr(value, name) for name in fitted if hasattr(value, name)}
        return plain({"class": type(value).__name__, **value.get_params(deep=False), **state})
    if isinstance(value, dict) or is_dataclass(value):
        items = (asdict(value) if is_dataclass(value) else value).items()
        return {name: plain(item) for name, item in items}
    is_step = isinstance(value, tuple) and any(isinstance(item, BaseEstimator) for item in value)
    if isinstance(value, list) or is_step:
        return list(map(plain, value))
    if isinstance(value, pd.DataFrame):
        return value.to_dict("list")
    if sparse.issparse(value):
        return value.toarray()
    if type(value).__module__.startswith("sklearn.metrics"):
        # How a scorer prints itself changes with scikit-learn's version.
        return type(value).__name__
    return getattr(value, "__name__", repr(value)) if callable(value) else value
