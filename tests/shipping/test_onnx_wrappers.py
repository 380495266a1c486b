"""Inside scikit-learn's wrappers, an exported model agrees with Python or is refused by name."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import InferenceSession
from sklearn import ensemble
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.feature_selection import RFE, RFECV, SelectFromModel
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression, RANSACRegressor, Ridge
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV
from sklearn.multiclass import OneVsOneClassifier, OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import sklearn_foundations as sf
from tests.oracles import gaussian
from tests.shipping.test_onnx import ALL, NEW, X, Y, assert_agrees, exported, to_onnx

# isort: split
from skl2onnx import update_registered_converter
from skl2onnx.common.shape_calculator import calculate_linear_classifier_output_shapes
from skl2onnx.operator_converters.one_vs_rest_classifier import convert_one_vs_rest_classifier

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore:The best candidate"
)

# Rows between the clusters, where members disagree and scores are small.
HARD = np.vstack([NEW, (NEW + NEW[::-1]) / 2, 0.2 * NEW])
NAMES = np.array(["é", "b", "c", "a"])
TARGETS = {"binary": 7 - 10 * (Y % 2), "names": NAMES[Y]}
SEVERAL_LABELS = np.column_stack([Y % 2, Y > 1, Y == 0]).astype(int)
MEMBERS = {
    "scores": sf.KernelSVC(),
    "platt": sf.KernelSVC(probability=True, random_state=0),
    "logistic": sf.LogisticClassifier(),
}
TREE = DecisionTreeClassifier(max_depth=2, random_state=0)
CLASSIFIERS = {
    "one-vs-rest": OneVsRestClassifier,
    "one-vs-one": OneVsOneClassifier,
    "bagging": lambda one: ensemble.BaggingClassifier(one, 4, max_features=2, random_state=0),
    "boosting": lambda one: ensemble.AdaBoostClassifier(one, n_estimators=3, random_state=0),
    "hard vote": lambda one: ensemble.VotingClassifier(
        [("a", one), ("b", "drop"), ("c", TREE), ("d", sf.LinearSVMClassifier())], weights=[1, 9, 2, 1]
    ),
    "stacking": lambda one: ensemble.StackingClassifier([("a", one), ("b", TREE), ("c", LinearSVC())], cv=2),
    "stacked on": lambda one: ensemble.StackingClassifier([("a", TREE)], one, cv=2, passthrough=True),
    "sigmoid": lambda one: CalibratedClassifierCV(one, cv=2),
    "isotonic": lambda one: CalibratedClassifierCV(one, cv=2, method="isotonic", ensemble=False),
}
if "temperature" in CalibratedClassifierCV.__doc__:
    CLASSIFIERS["temperature"] = lambda one: CalibratedClassifierCV(one, cv=2, method="temperature")
REGRESSORS = {
    "bagging": lambda one: ensemble.BaggingRegressor(one, 3, max_features=3, random_state=0),
    "boosting": lambda one: ensemble.AdaBoostRegressor(one, n_estimators=5, random_state=0),
    "vote": lambda one: ensemble.VotingRegressor(
        [("a", one), ("b", "drop"), ("c", Ridge())], weights=[1, 5, 2]
    ),
    "stacking": lambda one: ensemble.StackingRegressor([("a", one), ("b", Ridge())], cv=2, passthrough=True),
    "stacked on": lambda one: ensemble.StackingRegressor([("a", Ridge())], one, cv=2),
    "ransac": lambda one: RANSACRegressor(one, min_samples=60, max_trials=2, random_state=0),
}


def assert_classifies_alike(model, rows=HARD, tolerance=1e-5):
    """Check the labels, and then the probabilities and the scores, where the model has them."""
    labels, found = exported(model, rows, options={"zipmap": False})(rows)
    assert_array_equal(labels, model.predict(rows))
    if hasattr(model, "predict_proba"):
        assert_allclose(found, model.predict_proba(rows), atol=tolerance)
    if hasattr(model, "decision_function"):
        scores = model.decision_function(rows)
        expected = np.outer(scores, [-1, 1]) if scores.ndim == 1 else scores
        if hasattr(model, "predict_proba"):
            found = exported(model, rows, options={"zipmap": False, "raw_scores": True})(rows)[1]
        assert_allclose(found, expected, rtol=tolerance, atol=tolerance)


def test_a_small_positive_score_gives_the_second_class():
    model = OneVsRestClassifier(sf.KernelSVC()).fit([[-2], [-1], [1], [2]], [0, 0, 1, 1])
    rows = np.array([[-0.2], [0.2]], dtype=np.float32)
    assert exported(model, rows)(rows)[0].tolist() == [0, 1]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("member", MEMBERS)
@pytest.mark.parametrize("wrapper", CLASSIFIERS)
def test_every_wrapper_of_classifiers(wrapper, member, target):
    # Boosting's weights sum to 1, so its members need a greater C.
    one = clone(MEMBERS[member]).set_params(C=100.0 if wrapper == "boosting" else 1.0)
    assert_classifies_alike(CLASSIFIERS[wrapper](one).fit(X, TARGETS[target]))


@pytest.mark.parametrize("member", [sf.KernelSVR(), sf.LeastSquaresRegressor()], ids=repr)
@pytest.mark.parametrize("wrapper", REGRESSORS)
def test_every_wrapper_of_regressors(wrapper, member):
    assert_agrees(REGRESSORS[wrapper](member).fit(X, np.sin(X[:, 0]) + X[:, 1]), HARD, tolerance=1e-5)


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "model",
    [
        ensemble.VotingClassifier(
            [("a", MEMBERS["platt"]), ("b", GaussianNB())], voting="soft", weights=np.array([1, 3])
        ),
        ensemble.StackingClassifier([("a", sf.KernelSVC()), ("b", TREE)], stack_method="predict", cv=2),
        ensemble.StackingClassifier([("a", MEMBERS["platt"])], stack_method="decision_function", cv=2),
        OneVsRestClassifier(sf.KernelSVR()),
        OneVsRestClassifier(RFE(sf.LinearSVMClassifier())),
        OneVsRestClassifier(make_pipeline(StandardScaler(), "passthrough", sf.KernelSVC())),
        OneVsRestClassifier(make_pipeline(sf.KernelFeatures(max_rank=9), LogisticRegression())),
        OneVsRestClassifier(CalibratedClassifierCV(sf.KernelSVCCV(Cs=2, cv=2), cv=2)),
        OneVsOneClassifier(sf.PathSearchCV(sf.LinearSVMClassifier(), {"C": [1, 9]}, cv=2)),
        CalibratedClassifierCV(
            ensemble.VotingClassifier([("a", sf.LogisticClassifier())], voting="soft"), cv=2
        ),
        make_pipeline(StandardScaler(), OneVsRestClassifier(sf.KernelSVC())),
        GridSearchCV(OneVsOneClassifier(sf.KernelSVC()), {"estimator__C": [1, 9]}, cv=2),
        GridSearchCV(
            make_pipeline(OneVsRestClassifier(SVC())), {"onevsrestclassifier__estimator": [sf.KernelSVC()]}
        ),
    ],
    ids=lambda model: type(model).__name__,
)
def test_other_settings_and_wrappers_within_wrappers(model, target):
    assert_classifies_alike(clone(model).fit(X, TARGETS[target]), tolerance=1e-4)


@pytest.mark.filterwarnings("ignore:Label .* is present in all")
@pytest.mark.parametrize("member", MEMBERS)
def test_several_labels_for_each_sample(member):
    assert_classifies_alike(OneVsRestClassifier(MEMBERS[member]).fit(X, SEVERAL_LABELS))
    one_is_constant = np.column_stack([np.ones(len(X), dtype=int), SEVERAL_LABELS])
    model = OneVsRestClassifier(MEMBERS[member]).fit(X, one_is_constant)
    assert_array_equal(exported(model, X)(HARD)[0], model.predict(HARD))


@pytest.mark.parametrize("member", MEMBERS)
@pytest.mark.parametrize("y", [SEVERAL_LABELS, NAMES[np.column_stack([Y, Y % 2])]], ids=["binary", "names"])
def test_several_targets_of_classes(member, y):
    model = MultiOutputClassifier(MEMBERS[member]).fit(X, y)
    labels, probabilities = exported(model, X, options={"zipmap": False})(HARD)
    assert_array_equal(labels, model.predict(HARD))
    if hasattr(model, "predict_proba"):
        assert_allclose(np.hstack(probabilities), np.hstack(model.predict_proba(HARD)), atol=1e-6)
    positions = exported(model, X, options={"zipmap": False, "nocl": True})(HARD)[0]
    assert_array_equal(model.classes_[1][positions[:, 1]], labels[:, 1])


def test_several_targets_of_numbers():
    assert_agrees(MultiOutputRegressor(sf.KernelSVR()).fit(X, X[:, :2] ** 2), HARD)
    assert_agrees(REGRESSORS["bagging"](sf.LeastSquaresRegressor()).fit(X, X[:, :2] ** 2), HARD)


@pytest.mark.parametrize("select", [RFE, RFECV, SelectFromModel])
def test_selectors_of_features(select):
    model = make_pipeline(select(sf.LinearSVMClassifier()), sf.KernelSVC())
    assert_classifies_alike(model.fit(X[:, ::-1], Y), HARD[:, ::-1].copy())


def test_a_model_that_is_calibrated_after_its_fit():
    frozen = FrozenEstimator(sf.KernelSVC().fit(X[:60], Y[:60]))
    assert_classifies_alike(CalibratedClassifierCV(frozen).fit(X[60:], Y[60:]))


def test_members_of_a_bag_that_missed_a_class():
    model = ensemble.BaggingClassifier(
        make_pipeline(sf.LogisticClassifier()), 6, max_samples=0.5, random_state=0
    )
    model.fit(X, np.where(np.arange(len(X)) == 0, -1, Y))
    assert any(len(one.classes_) == 4 for one in model.estimators_)
    assert_agrees(model, HARD)
    with pytest.raises(ValueError, match="missed a class"):
        to_onnx(model, X[:1], options={"raw_scores": True})


def test_tied_members_give_the_label_that_python_gives():
    model = OneVsRestClassifier(sf.LeastSquaresClassifier(fit_intercept=False)).fit(X, Y)
    assert_classifies_alike(model, np.zeros((1, 4), np.float32))


def test_a_precomputed_kernel_a_frame_and_float64():
    K = gaussian(ALL, X).astype(np.float32)
    for wrapper in (OneVsOneClassifier, OneVsRestClassifier):
        assert_classifies_alike(wrapper(sf.KernelSVC(kernel="precomputed")).fit(K[:120], Y), K[120:])
    frame = pd.DataFrame(ALL, columns=list("abcd"))
    for wrapper in ("stacking", "bagging", "sigmoid"):
        model = CLASSIFIERS[wrapper](sf.KernelSVC()).fit(frame[:120], Y)
        assert_agrees(model, frame.iloc[120:, ::-1], frame[120:], tolerance=1e-5)
    for wrapper in ("one-vs-rest", "bagging", "sigmoid"):
        model = CLASSIFIERS[wrapper](MEMBERS["platt"]).fit(X.astype(float), Y)
        assert_classifies_alike(model, HARD.astype(float), tolerance=1e-10)


class UnknownWrapper(OneVsRestClassifier):
    pass


update_registered_converter(
    UnknownWrapper,
    "UnknownWrapper",
    calculate_linear_classifier_output_shapes,
    convert_one_vs_rest_classifier,
    options={"zipmap": [True, False], "nocl": [False], "raw_scores": [False]},
)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (TunedThresholdClassifierCV(sf.LogisticClassifier(), cv=2), "TunedThresholdClassifierCV cannot"),
        (UnknownWrapper(sf.KernelSVC()), "UnknownWrapper cannot"),
        (UnknownWrapper(make_pipeline(StandardScaler(), sf.KernelSVC())), "UnknownWrapper cannot"),
        (UnknownWrapper(sf.KernelSVCCV(Cs=2, cv=2)), "UnknownWrapper cannot"),
        (ensemble.BaggingClassifier(UnknownWrapper(sf.KernelSVC()), 2), "UnknownWrapper cannot"),
        (ensemble.StackingClassifier([("a", sf.KernelSVC()), ("b", SVC())]), "decision_function of SVC"),
        (sf.PathSearchCV(OneVsRestClassifier(SVC()), {}, cv=2), "decision_function of SVC"),
        (
            make_pipeline(CLASSIFIERS["stacking"](sf.KernelSVC()), GaussianNB()),
            "StackingClassifier .* transformer",
        ),
        (make_union(REGRESSORS["vote"](sf.KernelSVR())), "VotingRegressor .* transformer"),
    ],
)
def test_what_could_be_wrong_is_refused_by_name(model, cause):
    with pytest.raises(ValueError, match=f"{cause}.*pickle or skops"):
        to_onnx(clone(model).fit(X, Y % 2), X[:1])


@pytest.mark.parametrize("wrap", [OneVsRestClassifier, CLASSIFIERS["bagging"]])
def test_a_wrapper_of_other_estimators_after_one_of_ours(wrap):
    model = make_pipeline(sf.KernelFeatures("rbf"), wrap(LinearSVC())).fit(X, Y % 2)
    graph = to_onnx(model, X[:1], options={"zipmap": False})
    assert_array_equal(
        InferenceSession(graph.SerializeToString()).run(None, {"X": HARD})[0], model.predict(HARD)
    )


def test_stacking_with_several_labels_is_refused():
    model = ensemble.StackingClassifier([("a", OneVsRestClassifier(sf.KernelSVC()))], TREE, cv=2)
    with pytest.raises(ValueError, match=r"StackingClassifier .* several labels"):
        to_onnx(model.fit(X, SEVERAL_LABELS), X[:1])


EXPORTS_BEFORE_AND_AFTER = """
import numpy as np
from sklearn import ensemble, linear_model, model_selection, multiclass, pipeline, preprocessing
# skl2onnx 1.20 asks for these, which scikit-learn 1.10 lacks.
for name in ("PassiveAggressiveClassifier", "PassiveAggressiveRegressor"):
    vars(linear_model).setdefault(name, type(name, (), {}))
from skl2onnx import to_onnx

X = np.random.default_rng(0).normal(size=(30, 2)).astype(np.float32)
one = linear_model.LogisticRegression()
models = [
    multiclass.OneVsRestClassifier(one),
    ensemble.BaggingRegressor(n_estimators=2),
    linear_model.RANSACRegressor(),
    model_selection.GridSearchCV(one, {"C": [1]}),
    pipeline.make_pipeline(pipeline.make_union(preprocessing.StandardScaler()), one),
]
models = [model.fit(X, np.arange(30) % 3) for model in models]
before = [to_onnx(model, X) for model in models]
import sklearn_foundations.onnx
assert before == [to_onnx(model, X) for model in models]
"""


def test_models_without_our_estimators_are_exported_as_before():
    subprocess.run([sys.executable, "-c", EXPORTS_BEFORE_AND_AFTER], check=True, timeout=120)
