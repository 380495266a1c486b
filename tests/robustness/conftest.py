import pytest
from sklearn.base import clone

from sklearn_foundations import (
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
    PLAClassifier,
    PocketClassifier,
)
from sklearn_foundations.kernels import RBF, Linear

ESTIMATORS = {
    "svm": KernelSVC(),
    "svm-linear-qp": KernelSVC(kernel="linear", solver="qp"),
    "svm-sum": KernelSVC(kernel=RBF() + Linear()),
    "svm-probability": KernelSVC(probability=True, random_state=0),
    "nu-svm": KernelNuSVC(),
    "svr": KernelSVR(),
    "nu-svr": KernelNuSVR(),
    "one-class": KernelOneClassSVM(),
    "search": KernelSVCCV(Cs=[1.0], cv=2),
    "linear-svm": LinearSVMClassifier(),
    "linear-svm-l1": LinearSVMClassifier(penalty="l1"),
    "linear-svr": LinearSVMRegressor(),
    "logistic-l1": LogisticClassifier(l1_ratio=0.5),
    "pla": PLAClassifier(max_updates=200),
    "pocket": PocketClassifier(max_updates=100, random_state=0),
    "logistic": LogisticClassifier(),
    "sgd": LogisticClassifier(solver="sgd", max_iter=5, tol=0, random_state=0),
    "kernel-logistic": LogisticClassifier(kernel="rbf"),
    "least-squares": LeastSquaresClassifier(),
    "regressor": LeastSquaresRegressor(),
    "features": KernelFeatures(max_rank=10),
}


@pytest.fixture(params=ESTIMATORS)
def estimator(request):
    return clone(ESTIMATORS[request.param])


@pytest.fixture
def every_estimator():
    return clone(list(ESTIMATORS.values()))
