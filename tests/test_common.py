import inspect
import re

import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import check_estimator

import sklearn_foundations
from sklearn_foundations import KernelSVC, kernels

ESTIMATORS = [
    KernelSVC(),
    KernelSVC(solver="qp"),
    KernelSVC(kernel="linear"),
    KernelSVC(kernel="precomputed"),
    KernelSVC(kernel=kernels.Laplacian()),
    KernelSVC(kernel=rbf_kernel),
]
PUBLIC = [getattr(module, name) for module in (sklearn_foundations, kernels) for name in module.__all__]


# Two of the checks shift a Gram matrix until it is indefinite.
@pytest.mark.filterwarnings("ignore:The kernel 'precomputed' is not a Mercer kernel")
@pytest.mark.parametrize(
    "estimator", ESTIMATORS, ids=lambda estimator: re.sub(" at 0x.*", "", repr(estimator))
)
def test_every_estimator_check_passes_and_none_is_skipped(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert len(results) > 40
    assert {
        result["check_name"]: result["exception"] for result in results if result["status"] != "passed"
    } == {}


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__name__)
def test_docstring_describes_every_parameter(public):
    documented = re.findall(r"^(\w+) : ", inspect.getdoc(public), flags=re.MULTILINE)
    assert set(inspect.signature(public).parameters) <= set(documented)
