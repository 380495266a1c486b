"""Problems that take many steps, and their objectives by naive NumPy."""

import warnings
from itertools import combinations

import numpy as np
from sklearn.base import clone, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

import sklearn_foundations as sf

_rng = np.random.default_rng(0)
X = _rng.normal(size=(5000, 6))
TARGETS = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.5 * _rng.normal(size=len(X))
LABELS = (TARGETS > 0).astype(int)
THREE = np.digitize(TARGETS, [-0.6, 0.6])
WIDE = _rng.normal(size=(300, 400)) * np.geomspace(1, 0.01, 400)
GAMMA = 0.2


def gaussian(A, B):
    return rbf_kernel(A, B, gamma=GAMMA)


CASES = {
    "C": (sf.KernelSVC(C=30, gamma=GAMMA), X, LABELS),
    "three classes": (sf.KernelSVC(C=30, gamma=GAMMA, decision_function_shape="ovo"), X[:3000], THREE[:3000]),
    "small pairs": (sf.KernelSVC(cache_size=0.1), X[:1500], np.arange(1500) % 20),
    "function": (sf.KernelSVC(C=30, kernel=gaussian), X[:1700], LABELS[:1700]),
    "huge C": (sf.KernelSVC(C=1e6, gamma=2.0), X[:1600], LABELS[:1600]),
    "linear kernel": (sf.KernelSVC(C=30, kernel="linear"), X, LABELS),
    "nu": (sf.KernelNuSVC(nu=0.4, gamma=GAMMA), X[:3000], LABELS[:3000]),
    "SVR": (sf.KernelSVR(C=3, gamma=GAMMA), X[:1300], 7 + 3 * TARGETS[:1300]),
    "nu SVR": (sf.KernelNuSVR(C=3, gamma=GAMMA), X[:1300], TARGETS[:1300]),
    "one class": (sf.KernelOneClassSVM(nu=0.2, gamma=1.0), X[:3000], None),
    "squared hinge": (sf.LinearSVMClassifier(C=100), WIDE, THREE[:300]),
    "hinge": (sf.LinearSVMClassifier(loss="hinge"), X, LABELS),
    "L1": (sf.LinearSVMClassifier(penalty="l1"), WIDE, LABELS[:300]),
    "linear SVR": (sf.LinearSVMRegressor(), X, 7 + TARGETS),
    "logistic": (sf.LogisticClassifier(C=100), WIDE, LABELS[:300]),
    "kernel logistic": (sf.LogisticClassifier(C=30, kernel="rbf", gamma=GAMMA), X[:400], LABELS[:400]),
}


def fit_quietly(model, *given):
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return model.fit(*given)


def case(name, **params):
    model, samples, y = CASES[name]
    return clone(model).set_params(**params), samples, y


def primal_of(model, samples, y, shift=0.0):
    """Return None for a task whose objective has a variable that the model does not show."""
    if isinstance(model, sf.KernelNuSVC) or (hasattr(model, "n_support_") and len(model.n_support_) > 3):
        return None
    if isinstance(model, sf.KernelOneClassSVM):
        offset = model.offset_[0] + shift
        losses = np.maximum(offset - model.score_samples(samples), 0)
        return _half_norms(model) - model.nu * len(samples) * offset + losses.sum()
    if not is_classifier(model):
        epsilon = getattr(model, "epsilon_", None) or model.epsilon
        losses = np.maximum(np.abs(y - model.predict(samples) - shift) - epsilon, 0).sum()
        return _half_norms(model) + model.C * (losses + getattr(model, "nu", 0) * len(y) * epsilon)
    scores = model.decision_function(samples).reshape(len(y), -1) + shift
    signs = 2.0 * (y[:, None] == model.classes_[-scores.shape[1] :]) - 1.0
    if isinstance(model, sf.LogisticClassifier):
        return _half_norms(model) + model.C * np.logaddexp(0, -signs * scores).sum()
    if isinstance(model, sf.KernelSVC) and scores.shape[1] > 1:
        signs = np.column_stack([1.0 * (y == i) - (y == j) for i, j in combinations(range(3), 2)])
    hinges = np.maximum(np.abs(signs) - signs * scores, 0)
    return (
        _half_norms(model) + model.C * (hinges ** (1 + (getattr(model, "loss", "") == "squared_hinge"))).sum()
    )


def _half_norms(model):
    if hasattr(model, "coef_"):
        return (
            np.abs(model.coef_).sum() if getattr(model, "penalty", "") == "l1" else (model.coef_**2).sum() / 2
        )
    if len(model.support_) == 0:
        return 0.0
    K = rbf_kernel(model.support_vectors_, gamma=getattr(model.kernel_, "gamma", GAMMA))
    if len(model.dual_coef_) == 1:
        return model.dual_coef_[0] @ K @ model.dual_coef_[0] / 2
    labels = np.repeat(range(3), model.n_support_)
    coef = model.dual_coef_
    betas = [coef[j - 1] * (labels == i) + coef[i] * (labels == j) for i, j in combinations(range(3), 2)]
    return sum(beta @ K @ beta for beta in betas) / 2
