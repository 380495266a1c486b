"""What differs between classes and real targets: the SVM, and the loss of its held-out scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from sklearn_foundations._core.types import Indices, Matrix, Table, Vector
from sklearn_foundations.kernels import Kernel
from sklearn_foundations.svm import KernelSVC, KernelSVR
from sklearn_foundations.svm._one_vs_one import all_pairs
from sklearn_foundations.svm._platt import ClassSizes, HeldOutScores, platt_sigmoids
from sklearn_foundations.svm._probability import class_probabilities

#: Candidates are compared at this tolerance. The last fit has the default one.
LOOSE_TOL = 0.01


@dataclass(frozen=True)
class Classes:
    #: Positions among the classes.
    y: Indices

    def options(self) -> dict[str, list[Any]]:
        return {}

    def model(self, kernel: Kernel, parameters: dict[str, Any], tol: float = LOOSE_TOL) -> KernelSVC:
        return KernelSVC(kernel=kernel, C=parameters["C"], tol=tol, decision_function_shape="ovo")

    def scores(self, model: KernelSVC, features: Table) -> Matrix:
        """Return a column for each pair, which is positive for its first class."""
        decisions = model.decision_function(features)
        return -decisions[:, None] if decisions.ndim == 1 else decisions

    def loss(self, scores: Matrix, rows: Indices) -> float:
        """Return the Brier score after Platt's scaling. It is less noisy than the share of errors."""
        labels = self.y[rows]
        n_classes = int(self.y.max()) + 1
        pairs = all_pairs(n_classes)
        which, own = np.nonzero((labels == pairs[:, :1]) | (labels == pairs[:, 1:]))
        is_seen = np.bincount(which, minlength=len(pairs)) > 0
        ends = np.append(0, np.cumsum(np.bincount(which, minlength=len(pairs))[is_seen]))
        ones = np.ones(len(own))
        held_out = HeldOutScores(scores[own, which], labels[own] == pairs[which, 0], ones, ones, ends)
        counts = np.maximum(np.bincount(labels, minlength=n_classes), 1.0)
        sizes = ClassSizes(counts, counts, counts).of(pairs[is_seen])
        sigmoids = np.zeros((2, len(pairs)))
        sigmoids[:, is_seen] = platt_sigmoids(held_out, sizes, np.full(len(ends) - 1, LOOSE_TOL))
        errors = class_probabilities(scores, sigmoids, n_classes)
        errors[np.arange(len(labels)), labels] -= 1.0
        return float((errors**2).sum(axis=1).mean())


@dataclass(frozen=True)
class RealTargets:
    y: Vector

    def options(self) -> dict[str, list[Any]]:
        """The first of each is the start. ε is in standard deviations of the scaled target."""
        return {
            "target": ["linear", "log"] if self.y.min() > 0.0 else ["linear"],
            "epsilon": [0.1, 0.03, 0.4],
        }

    def model(self, kernel: Kernel, parameters: dict[str, Any], tol: float = LOOSE_TOL) -> Any:
        from sklearn.compose import TransformedTargetRegressor

        scaler = StandardScaler()
        if parameters["target"] == "log":
            logarithm = FunctionTransformer(np.log, np.exp, check_inverse=False)
            scaler = Pipeline([("log", logarithm), ("scale", scaler)])
        svm = KernelSVR(kernel=kernel, C=parameters["C"], epsilon=parameters["epsilon"], tol=tol)
        return TransformedTargetRegressor(svm, transformer=scaler, check_inverse=False)

    def scores(self, model: Any, features: Table) -> Vector:
        return model.predict(features)

    def loss(self, scores: Vector, rows: Indices) -> float:
        """Return the mean squared error, as a share of the variance."""
        return float((((scores - self.y[rows]) / (self.y.std() or 1.0)) ** 2).mean())


def svm_within(model: Any) -> Any:
    """A fitted model of real targets holds its SVM within their transform."""
    return getattr(model, "regressor_", model)
