"""What a pickle holds. A change of its attributes calls for a new format and a migration."""

import inspect
import io
import pickle
import pickletools
import re
import subprocess
import sys

import pytest
from numpy.testing import assert_array_equal

import sklearn_foundations
from sklearn_foundations import KernelSVC, kernels
from sklearn_foundations._core import persistence
from tests.oracles import blobs, output

pytestmark = pytest.mark.filterwarnings("ignore:PLA still makes mistakes")

X, y = blobs(0, n=400, shift=4.0)
LINEAR = "_format_version intercept_ n_features_in_"
FUNCTION = (
    "_coef _format_version certificate_ dual_coef_ fit_status_ intercept_ kernel_ n_features_in_ n_iter_ "
    "n_support_ shape_fit_ support_ support_vectors_"
)
LAYOUT = {
    "KernelSVR": FUNCTION,
    "KernelNuSVR": f"{FUNCTION} epsilon_",
    "KernelOneClassSVM": f"{FUNCTION} offset_",
    "KernelNuSVC": f"{FUNCTION} class_weight_ classes_ margin_",
    "KernelSVC": "_coef _format_version certificate_ class_weight_ classes_ dual_coef_ fit_status_ "
    "intercept_ kernel_ margin_ n_features_in_ n_iter_ n_support_ shape_fit_ support_ support_vectors_",
    "KernelSVCCV": "_format_version best_estimator_ best_params_ best_score_ classes_ cv_results_ "
    "n_features_in_ n_iter_",
    "LinearSVMClassifier": f"{LINEAR} _betas certificate_ classes_ n_iter_",
    "LinearSVMRegressor": f"{LINEAR} _betas certificate_ n_iter_",
    "PLAClassifier": f"{LINEAR} classes_ converged_ n_updates_",
    "PocketClassifier": f"{LINEAR} classes_ n_updates_ training_error_",
    "LogisticClassifier": f"{LINEAR} _experience certificate_ classes_ converged_ loss_curve_ n_iter_",
    "LeastSquaresClassifier": f"{LINEAR} alpha_ classes_ rank_",
    "LeastSquaresRegressor": f"{LINEAR} alpha_ rank_",
    "KernelFeatures": "_format_version _kernel _landmarks _projection approximation_error_ "
    "n_features_in_ rank_",
}
HOMES = {
    "kernels._adapters": "FunctionKernel Pointwise Symmetrised",
    "kernels._algebra": "Constant Normalized OnColumns Product Sum",
    "kernels._distance": "Laplacian RBF",
    "kernels._dot_product": "Linear Polynomial Sigmoid",
    "kernels._features": "KernelFeatures",
    "kernels._histogram": "Chi2 Intersection Tanimoto",
    "kernels._rkhs": "KernelExpansion",
    "kernels._strings": "Spectrum",
    "linear._least_squares": "LeastSquaresClassifier LeastSquaresRegressor",
    "linear._logistic": "LogisticClassifier",
    "linear._pla": "PLAClassifier",
    "linear._pocket": "PocketClassifier",
    "svm._certificate": "Certificate",
    "svm._classifier": "KernelSVC",
    "svm._search": "KernelSVCCV",
}


def test_a_fresh_process_predicts_the_same(every_estimator):
    models = [estimator.fit(X, y) for estimator in every_estimator]
    program = """
import pickle, sys
from tests.oracles import output
models, X = pickle.load(sys.stdin.buffer)
pickle.dump([output(model, X) for model in models], sys.stdout.buffer)
"""
    root = __file__.rpartition("tests")[0]
    result = subprocess.run(
        [sys.executable, "-c", program],
        input=pickle.dumps((models, X)),
        stdout=subprocess.PIPE,
        cwd=root,
        check=True,
    )
    for model, values in zip(models, pickle.loads(result.stdout), strict=True):
        assert_array_equal(values, output(model, X))


def test_a_pickle_holds_no_training_row_that_prediction_does_not_need(estimator):
    stored = pickle.dumps(estimator.fit(X, y))
    n_rows_inside = sum(row.tobytes() in stored for row in X)
    estimator = getattr(estimator, "best_estimator_", estimator)
    landmarks = getattr(getattr(estimator, "_expansion", None), "centres", [])
    needed = getattr(estimator, "support_", getattr(estimator, "_landmarks", landmarks))
    assert n_rows_inside <= len(needed)
    assert len(stored) < 2000 + 1000 * len(needed)


def test_a_model_from_a_later_format_is_refused():
    model = KernelSVC(kernel=kernels.RBF()).fit(X, y)
    model._format_version += 1
    with pytest.raises(ValueError, match="Upgrade sklearn-foundations"):
        pickle.loads(pickle.dumps(model))


def test_the_fitted_attributes_are_those_of_the_current_format(estimator):
    fitted = estimator.fit(X, y).__getstate__().keys() - estimator.get_params().keys() - {"coef_"}
    if getattr(estimator, "probability", False):
        fitted.remove("_sigmoids")
    if type(estimator).__name__ == "LogisticClassifier" and estimator.kernel is not None:
        own = {"dual_coef_", "kernel_", "support_", "support_vectors_"}
        assert own <= fitted
        fitted -= own
    assert (estimator._format_version, fitted) == (2, set(LAYOUT[type(estimator).__name__].split()))


@pytest.mark.parametrize("module", HOMES)
def test_classes_stay_where_pickles_look_for_them(module):
    for name in HOMES[module].split():
        assert (
            pickle.Unpickler(io.BytesIO()).find_class(f"sklearn_foundations.{module}", name).__name__ == name
        )


def test_an_old_module_is_made_anew_once_its_file_has_moved(monkeypatch):
    monkeypatch.delitem(sys.modules, "sklearn_foundations.svm._classifier")
    monkeypatch.setattr(persistence, "OLD_MODULES", {"svm._classifier": ("KernelSVC",)})
    persistence.register_old_modules("sklearn_foundations", {"KernelSVC": KernelSVC})
    assert pickle.loads(b"csklearn_foundations.svm._classifier\nKernelSVC\n.") is KernelSVC
    assert not hasattr(sys.modules["sklearn_foundations.svm._classifier"], "__file__")


def test_the_svm_package_has_no_alias_of_the_search():
    assert not hasattr(sklearn_foundations.svm, "KernelSVCCV")


def modules_named_in(stored):
    texts = (text for _, text, _ in pickletools.genops(stored) if isinstance(text, str))
    return {text.split()[0] for text in texts if text.startswith("sklearn_foundations")}


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_a_new_pickle_names_only_public_modules(estimator, protocol):
    stored = pickle.dumps([estimator.fit(X, y), kernels.KernelExpansion("rbf", X, y)], protocol)
    assert modules_named_in(stored) == {"sklearn_foundations", "sklearn_foundations.kernels"}


class Subclass(kernels.RBF):
    pass


def test_a_subclass_and_a_cycle_of_references_survive_a_pickle():
    kernel = kernels.Normalized(Subclass(gamma=2))
    kernel.kernel.owner = kernel
    loaded = pickle.loads(pickle.dumps(kernel))
    assert (type(loaded.kernel), loaded.kernel.gamma, loaded.kernel.owner) == (Subclass, 2, loaded)


@pytest.mark.parametrize("module", [sklearn_foundations, kernels])
def test_the_source_of_every_public_name_can_be_shown(module):
    for name in module.__all__:
        assert re.search(rf"^(class|def) {name}\b", inspect.getsource(getattr(module, name)), re.MULTILINE)
