"""Everyday work drawn at random: any estimator, kernel, balance of classes, weights and container."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn import svm
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import laplacian_kernel, rbf_kernel
from sklearn.preprocessing import scale

import sklearn_foundations as sf
from benchmarks import shapes

#: Each peer's name, and its share of the draws.
PEERS = {"SVC": 3, "NuSVC": 1, "SVR": 2, "NuSVR": 1, "OneClassSVM": 1, "LinearSVC": 2, "LinearSVR": 1}
PEERS |= {"LogisticRegression": 1, "KernelRidge": 1}
KERNELS = ("rbf", "rbf", "rbf", "linear", "poly", "laplacian", "function", "precomputed")
CONTAINERS = ("array", "array", "frame", "float32", "collinear", "wide", "sparse")


@dataclass(frozen=True)
class Workload:
    name: str
    ours: Any
    peer: Any
    #: The arguments of `fit`.
    given: tuple[Any, Any, Any]


def drawn(seed: int) -> Workload:
    rng = np.random.default_rng([seed, 2])
    peer = str(rng.choice(np.repeat(list(PEERS), list(PEERS.values()))))
    container = str(rng.choice(CONTAINERS))
    has_classes = peer.endswith("SVC") or peer == "LogisticRegression"
    X, y = _table(rng, container, int(rng.choice([2, 2, 3, 10, 40])) if has_classes else 3)
    is_nu = peer in ("NuSVC", "OneClassSVM")
    parameters: dict[str, Any] = {}
    if not has_classes:
        trend = scale(X @ rng.normal(size=X.shape[1]))
        y = rng.choice([1, 1, 30]) * scale(y + trend + np.cos(2.0 * trend) + rng.normal(0.0, 0.3, len(y)))
    elif not is_nu and rng.uniform() < 0.35:
        is_kept = (y == 0) | (np.arange(len(y)) < max(len(y) // 20, 4 * (y.max() + 1)))
        X, y = X[is_kept], y[is_kept]
        parameters["class_weight"] = "balanced" if rng.uniform() < 0.5 else None
    weights = rng.uniform(0.2, 3.0, len(y)) if not is_nu and rng.uniform() < 0.25 else None
    if is_nu or peer == "NuSVR":
        parameters["nu"] = float(rng.choice([0.05, 0.3, 0.6]))
    if not is_nu and peer != "KernelRidge":
        parameters["C"] = float(rng.choice([0.01, 1, 1, 10, 100]))
    kernel = str(rng.choice(KERNELS)) if peer.endswith(("SVC", "SVR", "SVM")) and "Linear" not in peer else ""
    gamma = float(rng.choice([0.05, 1, 1, 10])) / (1 if container == "sparse" else X.shape[1])
    name = f"{peer} {kernel} on {container} {X.shape}"
    if kernel == "precomputed":
        X = rbf_kernel(X, gamma=gamma)
    elif container in ("frame", "float32"):
        X = pd.DataFrame(X).add_prefix("x") if container == "frame" else X.astype(np.float32)
    kernel = "function" if (kernel, container) == ("laplacian", "sparse") else kernel
    return Workload(name, *_models(rng, peer, parameters, kernel, gamma), (X, y, weights))


def _table(rng: np.random.Generator, container: str, n_classes: int) -> tuple[Any, Any]:
    n_rows = max(
        int(np.exp(rng.uniform(np.log(50), np.log(300 if container == "wide" else 6000)))), 8 * n_classes
    )
    seed = int(rng.integers(2**31))
    if container == "sparse":
        task = shapes.texts(n_rows, int(10 ** rng.uniform(3, 5)), n_classes, rng.choice([2, 6]), seed)
        return task.X, task.y
    n_features = 10_000 if container == "wide" else int(np.exp(rng.uniform(np.log(2), np.log(300))))
    task = shapes.gaussians(n_rows, n_features, n_classes, rng.choice([2, 5, 12]), seed)
    if container == "collinear":
        return scale(task.X + 3.0 * task.X[:, :2] @ rng.normal(size=(2, n_features))), task.y
    return task.X, task.y


def _models(
    rng: np.random.Generator, peer: str, parameters: dict[str, Any], kernel: str, gamma: float
) -> tuple[Any, Any]:
    if peer == "LinearSVC":
        parameters |= [{}, {}, {"loss": "hinge"}, {"penalty": "l1"}][rng.integers(4)]
        return sf.LinearSVMClassifier(**parameters), svm.LinearSVC(**parameters)
    if peer == "LinearSVR":
        return sf.LinearSVMRegressor(**parameters), svm.LinearSVR(**parameters)
    if peer == "LogisticRegression":
        return sf.LogisticClassifier(**parameters), LogisticRegression(**parameters, tol=1e-6, max_iter=5000)
    if peer == "KernelRidge":
        parameters = {"kernel": "rbf", "alpha": float(rng.choice([0.01, 1]))}
        return sf.LeastSquaresRegressor(**parameters), KernelRidge(**parameters)
    parameters |= {
        "coef0": float(rng.integers(2)),
        "gamma": gamma if kernel in ("rbf", "laplacian") else "scale",
    }
    functions = {
        "function": partial(rbf_kernel, gamma=gamma),
        "laplacian": partial(laplacian_kernel, gamma=gamma),
    }
    ours = getattr(sf, f"Kernel{peer}")(
        **parameters, kernel=functions[kernel] if kernel == "function" else kernel
    )
    return ours, getattr(svm, peer)(**parameters, kernel=functions.get(kernel, kernel))
