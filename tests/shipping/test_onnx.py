"""Exported models run under onnxruntime, and agree with the estimators."""

import numpy as np
import onnx
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import InferenceSession
from scipy import sparse
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sklearn_foundations as sf
import sklearn_foundations.onnx
from sklearn_foundations import kernels as k
from sklearn_foundations.auto._tuning import Tuning
from tests.oracles import clusters, gaussian

# isort: split
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore:The best candidate"
)

ALL, LABELS = clusters(0, n=160, d=4, n_classes=4)
ALL = ALL.astype(np.float32)
X, NEW, Y = ALL[:120], ALL[120:], LABELS[:120]
ESTIMATORS = [
    sf.KernelSVC(),
    sf.KernelSVC(probability=True, random_state=0),
    sf.KernelSVC(break_ties=False, decision_function_shape="ovo"),
    sf.KernelSVC(break_ties=False, kernel="linear"),
    sf.KernelNuSVC(nu=0.3, probability=True, random_state=0),
    sf.KernelSVR(),
    sf.KernelSVR(epsilon=99.0),
    sf.KernelNuSVR(kernel="linear"),
    sf.KernelOneClassSVM(),
    sf.LinearSVMClassifier(),
    sf.LinearSVMRegressor(),
    sf.LogisticClassifier(),
    sf.LogisticClassifier(kernel="rbf"),
    sf.PLAClassifier(max_updates=50),
    sf.PocketClassifier(kernel="linear", max_updates=50, random_state=0),
    sf.LeastSquaresClassifier(kernel="poly", alpha=1.0),
    sf.LeastSquaresRegressor(),
    sf.LeastSquaresRegressor(kernel="laplacian", alpha=0.1),
    sf.KernelFeatures(max_rank=20),
    sf.KernelFeatures("sigmoid", negative="flip", max_rank=9),
    sf.KernelSVCCV(Cs=2, cv=2),
    sf.KernelSVCCV(Cs=2, cv=2, probability=True, random_state=0),
    sf.PathSearchCV(sf.KernelSVR(), {"C": [1, 9]}, cv=2),
    sf.PathSearchCV(LogisticRegression(), {"tol": [0.1, 0.01]}, cv=2),
]
AUTOMATIC = [sf.AutoSVC(), sf.AutoSVR()]
KERNELS = [
    k.Linear(),
    k.Polynomial(degree=2, coef0=1.0),
    k.Polynomial(degree=0),
    k.RBF(),
    k.RBF(gamma=1e7),
    k.Sigmoid(gamma=0.02, coef0=0.1),
    k.Laplacian(),
    k.Laplacian(metric="euclidean"),
    k.Chi2(gamma=0.3),
    k.Intersection(),
    k.Tanimoto(),
]
ALGEBRA = [
    *(k.Normalized(kernel + 0.0) for kernel in KERNELS),
    k.RBF() * k.Linear() + 2,
    k.Sum("rbf", "laplacian"),
    k.OnColumns(k.RBF(), [2, 0]) + 0.5 * k.OnColumns(k.Linear(), 1),
    k.OnColumns(k.OnColumns(k.Chi2(), [-1]), slice(1, 3)) * k.Normalized(k.Normalized(k.Linear())),
    k.Normalized((k.Linear() + k.RBF()) ** 3),
    k.RBF(gamma=[0.1, 0.0, 0.3, 1.0]),
    k.Laplacian(gamma=np.array([0.1, 0.0, 0.3, 1.0])),
    k.Laplacian(gamma=[0.1, 0.0, 0.3, 1.0], metric="euclidean"),
    k.Normalized(k.OnColumns(k.Intersection(), [True, False, True, True])),
]


def exported(model, sample, **settings):
    graph = to_onnx(model, sample[:1], **settings)
    onnx.checker.check_model(graph, full_check=True)
    session = InferenceSession(graph.SerializeToString())

    def run(rows):
        is_frame = hasattr(rows, "columns")
        return session.run(
            None, {name: rows[[name]].to_numpy() for name in rows} if is_frame else {"X": rows}
        )

    return run


def assert_agrees(model, new, given=None, tolerance=2e-7, **settings):
    """The estimator may be `given` the same rows in another container."""
    found, given = exported(model, new, **settings)(new), new if given is None else given
    if hasattr(model, "predict") and not is_regressor(model):
        assert_array_equal(found[0].ravel(), model.predict(given))
    method = next(
        m for m in ("predict_proba", "decision_function", "predict", "transform") if hasattr(model, m)
    )
    expected, values = getattr(model, method)(given), found[-1]
    if isinstance(values, list):
        values = np.array([[row[label] for label in model.classes_] for row in values])
    if expected.ndim == 1:
        expected = np.outer(expected, [-1, 1] if is_classifier(model) else [1])
    assert_allclose(values, np.maximum(expected, -1e38), rtol=tolerance, atol=tolerance)
    assert values.shape == expected.shape


def test_every_estimator_is_listed():
    public = {getattr(sf, name) for name in sf.__all__}
    assert {type(model) for model in ESTIMATORS + AUTOMATIC} == {
        kind for kind in public if issubclass(kind, BaseEstimator)
    }


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("model", ESTIMATORS, ids=repr)
def test_every_estimator_alone_and_in_a_pipeline(model, n_classes):
    y = Y % n_classes
    is_ours = not isinstance(getattr(model, "estimator", None), LogisticRegression)
    assert_agrees(clone(model).fit(X, y), NEW, tolerance=2e-7 if is_ours else 1e-5)
    # The scaler rounds its result to float32, and not quite as scikit-learn does.
    assert_agrees(make_pipeline(StandardScaler(), clone(model)).fit(X, y), NEW, tolerance=1e-4)


@pytest.mark.parametrize("search", [GridSearchCV, sf.PathSearchCV])
@pytest.mark.parametrize("model", [sf.KernelSVC(), sf.LogisticClassifier(), sf.KernelSVR()], ids=repr)
def test_searches_of_estimators_and_of_pipelines(model, search):
    assert_agrees(search(model, {"C": [1, 9]}, cv=2).fit(X, Y), NEW)
    steps = make_pipeline(StandardScaler(), sf.KernelFeatures(max_rank=9), model)
    grid = {f"{steps.steps[-1][0]}__C": [1, 9]}
    assert_agrees(search(steps, grid, cv=2).fit(X, Y), NEW, tolerance=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", KERNELS + ALGEBRA, ids=repr)
def test_every_kernel_and_their_algebra(kernel, form):
    # Some rows are all zero.
    counts = np.maximum(ALL - 0.3, 0.0)
    assert not counts[120:].any(axis=1).all()
    model = sf.KernelSVC(kernel=kernel, mercer="ignore", decision_function_shape="ovo")
    graph = exported(model.fit(form(counts[:120]), Y), counts)
    assert_allclose(graph(counts)[1], model.decision_function(counts), rtol=2e-7, atol=1e-7)


@pytest.mark.parametrize("kernel", ["rbf", "linear", "laplacian", k.Laplacian(metric="euclidean")], ids=repr)
@pytest.mark.parametrize(("dtype", "shift", "tolerance"), [(np.float32, 1e5, 2e-7), (np.float64, 1e9, 1e-5)])
def test_data_far_from_the_origin(kernel, dtype, shift, tolerance):
    far = ALL.astype(dtype) + dtype(shift)
    for model in (sf.KernelSVC(kernel=kernel), sf.KernelSVR(kernel=kernel), sf.LogisticClassifier()):
        assert_agrees(model.fit(far[:120], Y), far[120:], tolerance=tolerance)


@pytest.mark.parametrize("kernel", ["rbf", "poly", "laplacian", 0.3 * k.Normalized(k.Polynomial())], ids=repr)
def test_double_input_gives_double_results(kernel):
    model = sf.KernelSVC(kernel=kernel, probability=True, random_state=0).fit(X, Y)
    assert_agrees(model, NEW.astype(np.float64), tolerance=1e-11, options={"zipmap": False})


@pytest.mark.parametrize("break_ties", [True, False])
def test_ties_are_broken_as_by_predict(break_ties):
    model = sf.KernelSVC(kernel="linear", break_ties=break_ties).fit(X, np.arange(120) % 7)
    wide = 30 * np.random.default_rng(0).normal(size=(2000, 4)).astype(np.float32)
    assert (model.predict(wide) != model.set_params(break_ties=not break_ties).predict(wide)).any()
    assert_agrees(model, wide)
    # At the origin every decision is now exactly 0.
    model.intercept_[:] = 0.0
    assert_agrees(model, np.zeros((1, 4), np.float32))


@pytest.mark.parametrize("model", [sf.KernelSVC(kernel="linear"), sf.LogisticClassifier()], ids=repr)
def test_a_binary_score_of_zero_gives_the_first_class(model):
    model.fit(X, np.where(Y > 1, "b", "a")).intercept_[:] = 0.0
    assert exported(model, X)(np.zeros((1, 4), np.float32))[0].tolist() == ["a"]


@pytest.mark.parametrize(
    "labels",
    [
        np.array(["é", "b", "c", "a"]),
        np.array([7, -1, 3, 9], dtype=object),
        [True, False] * 2,
        [2.0, 5.0] * 2,
    ],
)
@pytest.mark.parametrize("model", [sf.KernelSVC(), sf.LogisticClassifier()], ids=repr)
def test_labels_of_any_type(model, labels):
    assert_agrees(model.fit(X, np.array(list(labels))[Y]), NEW)


@pytest.mark.parametrize(
    "model",
    [sf.KernelSVC(), sf.KernelSVC(probability=True), sf.LinearSVMClassifier(), sf.LogisticClassifier()],
    ids=repr,
)
def test_a_class_without_weight_is_never_predicted(model):
    assert_agrees(model.fit(X, Y, 1.0 * (Y != 1)), NEW)


def test_options_choose_the_second_output():
    model = sf.KernelSVC(probability=True).fit(X, Y)
    assert isinstance(exported(model, X)(NEW)[1][0], dict)
    for wrapped in (model, sf.PathSearchCV(model, {"C": [1.0]}, cv=2).fit(X, Y)):
        scores = exported(wrapped, X, options={"zipmap": False, "raw_scores": True})(NEW)[1]
        assert_allclose(scores, model.decision_function(NEW), atol=1e-6)
    plain = sf.KernelSVC().fit(X, Y + 5)
    assert exported(plain, X, options={"zipmap": False, "output_class_labels": True})(NEW)[2].tolist() == [
        5,
        6,
        7,
        8,
    ]


def test_several_targets_a_sparse_coef_and_a_precomputed_kernel():
    assert_agrees(sf.LeastSquaresRegressor().fit(X, X[:, :3] ** 2), NEW)
    assert_agrees(sf.LeastSquaresRegressor(kernel="rbf", alpha=1).fit(X, X[:, :3] ** 2), NEW)
    assert_agrees(sf.LinearSVMClassifier(penalty="l1").fit(X, Y).sparsify(), NEW)
    K = gaussian(ALL, X).astype(np.float32)
    assert_agrees(sf.KernelSVC(kernel="precomputed").fit(K[:120], Y), K[120:])


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_wide_sparse_models_stay_small(kernel):
    table = sparse.random_array((160, 200_000), density=1e-4, format="csr", random_state=0, dtype=np.float32)
    model = sf.KernelSVC(kernel=kernel).fit(table[:120], Y)
    assert to_onnx(model, table[:1].toarray()).ByteSize() < 0.1 * 120 * 200_000 * 8
    assert_agrees(model, table[115:125].toarray())


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_gives_an_input_for_each_column(library):
    columns = {
        "word": ["w"] * 160,
        "a": ALL[:, 0],
        "b": ALL[:, 1].astype(float),
        "c": ALL[:, 2].astype(np.int64),
    }
    kernel = k.OnColumns(k.RBF(), ["c", "a"]) + 2.0 * k.OnColumns(k.Linear(), "b")
    model = sf.KernelSVC(kernel=kernel).fit(library.DataFrame(columns)[:120], Y)
    assert_agrees(model, pd.DataFrame(columns).iloc[120:, ::-1], library.DataFrame(columns)[120:])


def test_after_a_column_transformer():
    frame = pd.DataFrame(ALL, columns=list("abcd"))
    columns = make_column_transformer(
        (StandardScaler(), ["a", "c"]), (sf.KernelFeatures(max_rank=5), ["b", "d"])
    )
    assert_agrees(make_pipeline(columns, sf.KernelSVC()).fit(frame[:120], Y), frame[120:], tolerance=1e-4)


@pytest.mark.parametrize("opset", [11, 13, 15, 18])
def test_older_operator_sets(opset):
    model = sf.KernelSVC(kernel=k.Normalized(k.Laplacian() + k.RBF() + 1), probability=True).fit(X, Y)
    assert_agrees(model, NEW, target_opset=opset)


class Doubled(k.RBF):
    def __call__(self, X, Y):
        return 2 * super().__call__(X, Y)


@pytest.mark.parametrize("make", [sf.KernelSVC, sf.LogisticClassifier, sf.KernelFeatures])
@pytest.mark.parametrize(
    ("kernel", "name"),
    [(gaussian, "gaussian"), (k.RBF() + k.Pointwise(np.dot), "Pointwise"), (Doubled(), "Doubled")],
)
def test_a_kernel_that_cannot_be_exported_is_refused_by_name(kernel, name, make):
    with pytest.raises(ValueError, match=f"(?s)kernel .*{name}.* cannot be exported"):
        to_onnx(make(kernel=kernel).fit(X[:30], Y[:30]), X[:1])


def test_other_refusals_name_their_cause():
    with pytest.raises(ValueError, match="Spectrum"):
        to_onnx(sf.KernelSVC(kernel=k.Spectrum()).fit(["abcd", "bcde"], [0, 1]), np.array([["abcd"]]))
    with pytest.raises(NotFittedError):
        to_onnx(sf.KernelSVC(), X[:1])
    with pytest.raises(ValueError, match="fitted on 4 columns"):
        to_onnx(sf.KernelSVC().fit(X, Y), initial_types=[("X", FloatTensorType([None, 3]))])
    with pytest.raises(ValueError, match="target_opset=11"):
        to_onnx(sf.KernelSVC().fit(X, Y), X[:1], target_opset=10)
    with pytest.raises(NotFittedError, match="probability=False"):
        to_onnx(sf.KernelSVC().fit(X, Y).set_params(probability=True), X[:1])
    with pytest.raises(AttributeError, match="refit"):
        to_onnx(sf.PathSearchCV(sf.KernelSVC(), {"C": [1]}, refit=False).fit(X, Y), X[:1])


def awkward_columns():
    """Skewed, tied, binary, constant and partly missing ones. New rows go past the range of the old."""
    rng = np.random.default_rng(0)
    rows = np.column_stack([np.exp(2 * ALL), ALL[:, 1].round(), ALL[:, 2] > 0, np.ones(160)]).astype(float)
    rows[rng.random(160) < 0.2, 1] = np.nan
    rows[120:123] += [[-99.0], [0.5], [1e6]]
    rows[123] = np.nan
    return rows


@pytest.mark.parametrize("model", AUTOMATIC, ids=repr)
def test_an_automatic_model_of_numbers(model):
    for rows, real in ((ALL, ALL[:120, 0]), (awkward_columns(), np.exp(ALL[:120, 0]))):
        model = clone(model).fit(rows[:120], Y if is_classifier(model) else real)
        assert_agrees(model, rows[120:])
    with pytest.raises(Exception, match="NaN or infinity"):
        exported(model, rows)(np.full((1, 7), np.inf))


@pytest.mark.parametrize("numbers", ["quantiles", "standardised", "as given", "unit length"])
def test_each_encoding_that_an_automatic_model_can_choose(monkeypatch, numbers):
    options = {"kernel": ["rbf"], "numbers": [numbers], "categories": ["levels"]}
    monkeypatch.setattr(Tuning, "_options", lambda tuning: options | tuning.targets.options())
    monkeypatch.setattr(Tuning, "_searched", lambda tuning, start, _: start)
    rows = awkward_columns() if numbers in ("quantiles", "standardised") else np.vstack([ALL, np.zeros(4)])
    assert_agrees(sf.AutoSVR().fit(rows[:120], ALL[:120, 0]), rows[100:], tolerance=1e-9)


def test_an_automatic_model_of_a_frame_is_refused():
    frame = pd.DataFrame(X, columns=list("abcd"))
    with pytest.raises(ValueError, match="Fit it on an array"):
        to_onnx(sf.AutoSVC().fit(frame, Y), frame[:1])
