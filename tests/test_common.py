import inspect
import re

import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import sklearn_foundations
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
    PathSearchCV,
    PLAClassifier,
    PocketClassifier,
    kernels,
)

ESTIMATORS = [
    sklearn_foundations.AutoSVC(),
    sklearn_foundations.AutoSVR(),
    KernelSVC(),
    KernelSVC(solver="qp"),
    KernelSVC(kernel="linear"),
    KernelSVC(kernel="precomputed"),
    KernelSVC(kernel=kernels.Laplacian()),
    KernelSVC(kernel=rbf_kernel),
    KernelSVC(warm_start=True),
    KernelSVR(),
    KernelSVR(kernel="linear", warm_start=True),
    KernelSVR(kernel="precomputed"),
    KernelNuSVR(),
    KernelOneClassSVM(),
    KernelOneClassSVM(kernel="laplacian", warm_start=True),
    KernelSVCCV(),
    KernelSVCCV(kernel="precomputed", Cs=2, cv=3),
    PathSearchCV(KernelSVC(), {"C": [1, 10]}, cv=2),
    PathSearchCV(KernelSVC(kernel="precomputed"), {"C": [1, 10]}, cv=2),
    PathSearchCV(KernelSVR(), {"C": [1, 10]}, cv=2),
    PathSearchCV(LogisticClassifier(), {"C": [1, 10]}, cv=2, error_score="raise"),
    PathSearchCV(make_pipeline(StandardScaler(), KernelSVC()), {"kernelsvc__C": [1, 10]}, cv=2),
    PathSearchCV(Ridge(), {"alpha": [0.1, 1]}, cv=2),
    LinearSVMClassifier(),
    LinearSVMClassifier(loss="hinge"),
    LinearSVMClassifier(penalty="l1"),
    LinearSVMClassifier(warm_start=True, intercept_scaling=1),
    LinearSVMRegressor(),
    LinearSVMRegressor(loss="squared_epsilon_insensitive"),
    LogisticClassifier(l1_ratio=1.0),
    LogisticClassifier(l1_ratio=0.5, warm_start=True),
    PLAClassifier(),
    PocketClassifier(),
    LogisticClassifier(),
    LogisticClassifier(solver="lbfgs"),
    LogisticClassifier(solver="sgd"),
    LeastSquaresClassifier(),
    LeastSquaresRegressor(),
    LeastSquaresRegressor(kernel="rbf", alpha=0.1),
    LeastSquaresRegressor(kernel="rbf"),
    LeastSquaresClassifier(kernel="rbf"),
    PocketClassifier(kernel="rbf"),
    PLAClassifier(kernel="rbf", max_updates=2000),
    LogisticClassifier(kernel="rbf"),
    KernelFeatures(),
    KernelFeatures("sigmoid", negative="clip"),
    KernelFeatures(kernels.Chi2()),
]
PUBLIC = [getattr(module, name) for module in (sklearn_foundations, kernels) for name in module.__all__]


# The checks use inseparable and unscaled data, and two of them shift a Gram matrix until it is indefinite.
@pytest.mark.filterwarnings("ignore:PLA still makes mistakes", "ignore:.* by 'sgd' did not converge")
@pytest.mark.filterwarnings(
    "ignore:The kernel 'precomputed' is not a Mercer kernel",
    "ignore:The best candidate lies on",
    "ignore:The least populated class",
)
@pytest.mark.parametrize(
    "estimator", ESTIMATORS, ids=lambda estimator: re.sub(" at 0x.*", "", repr(estimator))
)
def test_every_estimator_check_passes_and_none_is_skipped(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert {
        result["check_name"]: result["exception"] for result in results if result["status"] != "passed"
    } == {}


# In the sparse checks, equal rows have different labels.
@pytest.mark.filterwarnings("ignore:KernelNuSVC found w = 0")
def test_the_nu_classifier_passes_every_check_but_the_one_whose_weights_make_nu_infeasible():
    results = check_estimator(KernelNuSVC(nu=0.3), on_fail=None, on_skip=None)
    (failed,) = [result for result in results if result["status"] != "passed"]
    assert failed["check_name"] == "check_class_weight_classifiers"
    assert "nu=0.3 is infeasible" in str(failed["exception"])


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__name__)
def test_docstring_describes_every_parameter(public):
    documented = re.findall(r"^(\w+) : ", inspect.getdoc(public), flags=re.MULTILINE)
    assert {name for name in inspect.signature(public).parameters if not name.startswith("_")} <= set(
        documented
    )


@pytest.mark.parametrize("kernel", [kernels.RBF(), kernels.Polynomial(), kernels.RBF() + kernels.Sigmoid()])
def test_the_attributes_of_an_unresolved_kernel_can_be_listed(kernel):
    assert "resolve" in dir(kernel)
