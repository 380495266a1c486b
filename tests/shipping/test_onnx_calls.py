"""The options of an export, the size of its file, and calls of every size."""

import json
import tracemalloc
from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnxruntime import InferenceSession, SessionOptions
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.ensemble import BaggingRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import StandardScaler

import sklearn_foundations as sf
from sklearn_foundations import kernels as k
from tests.oracles import gaussian
from tests.shipping.test_onnx import ALGEBRA, ESTIMATORS, KERNELS, NEW, X, Y, assert_agrees, exported, to_onnx
from tests.shipping.test_onnx_wrappers import CLASSIFIERS, NAMES, REGRESSORS

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore:The best candidate"
)


def path_search(model):
    return sf.PathSearchCV(model, {}, cv=2)


def scaled(model):
    return make_pipeline(StandardScaler(), model)


CHAINS = {
    "search": path_search,
    "search of steps": lambda one: path_search(scaled(scaled(one))),
    "steps and search": lambda one: scaled(path_search(one)),
    "two searches": lambda one: GridSearchCV(path_search(one), {}, cv=2),
    "features": lambda one: make_pipeline(sf.KernelFeatures(max_rank=9), one),
}


@pytest.mark.parametrize("chain", CHAINS)
@pytest.mark.parametrize("last", [LogisticRegression(), sf.LogisticClassifier()], ids=repr)
def test_options_reach_the_last_estimator(last, chain):
    model = CHAINS[chain](clone(last)).fit(X, NAMES[Y])

    def outputs(**options):
        return exported(model, X, options=options)(NEW)

    scores = model.decision_function(NEW)
    assert_allclose(outputs(zipmap=False, raw_scores=True)[1], scores, atol=1e-4)
    assert_allclose([row["a"] for row in outputs(raw_scores=True)[1]], scores[:, 0], atol=1e-4)
    assert_allclose(np.transpose(outputs(zipmap="columns")[1:]), model.predict_proba(NEW), atol=1e-4)
    assert_array_equal(outputs(zipmap=False, output_class_labels=True)[2], model.classes_)
    assert_array_equal(model.classes_[outputs(nocl=True)[0]], model.predict(NEW))
    with pytest.raises(NameError, match="rough_scores"):
        outputs(rough_scores=True)


def test_a_search_passes_on_the_options_of_a_regressor():
    model = path_search(GaussianProcessRegressor(alpha=0.1)).fit(X.astype(float), X[:, 0])
    deviations = []
    for one in (model, model.best_estimator_):
        graph = to_onnx(one, X.astype(float), options={"return_std": True})
        deviations.append(InferenceSession(graph.SerializeToString()).run(None, {"X": NEW.astype(float)})[1])
    assert_array_equal(*deviations)


def test_options_are_left_as_they_were_given():
    model = path_search(scaled(sf.LogisticClassifier())).fit(X, Y)
    options = {id(model): {"raw_scores": True}}
    before = deepcopy(options)
    to_onnx(model, X[:1].astype(float), options=options)
    assert options == before


def test_a_search_among_the_steps_adds_no_output():
    features = sf.PathSearchCV(sf.KernelFeatures(max_rank=5), {}, scoring=lambda *_: 0.0, cv=2)
    assert len(to_onnx(make_pipeline(features, sf.KernelSVC()).fit(X, Y), X[:1]).graph.output) == 2


@pytest.mark.parametrize(
    "model", [sf.KernelSVC(), sf.LogisticClassifier(), CLASSIFIERS["bagging"](sf.KernelSVC())]
)
def test_nocl_gives_positions_and_keeps_the_labels_out_of_the_file(model):
    model = clone(model).fit(X, np.array(["ham", "spam", "eggs", "toast"])[Y])
    assert_array_equal(model.classes_[exported(model, X, options={"nocl": True})(NEW)[0]], model.predict(NEW))
    assert b"spam" not in to_onnx(model, X[:1], options={"nocl": True}).SerializeToString()


def test_scores_of_pairs_are_not_filed_under_classes():
    model = sf.KernelSVC(probability=True, decision_function_shape="ovo", break_ties=False).fit(X, Y % 3)
    assert_allclose(
        exported(model, X, options={"raw_scores": True})(NEW)[1], model.decision_function(NEW), atol=1e-6
    )


def test_class_labels_need_no_other_option_without_probabilities():
    run = exported(sf.KernelSVC().fit(X, NAMES[Y]), X, options={"output_class_labels": True})
    assert run(NEW)[2].tolist() == sorted(NAMES)


@pytest.mark.parametrize(
    "classes", [np.array([1, 2**63 + 1], dtype=np.uint64), np.array(["2020", "2021"], dtype="datetime64[ns]")]
)
def test_labels_that_onnx_cannot_hold_are_refused(classes):
    model = sf.LogisticClassifier().fit(X, classes[Y % 2])
    with pytest.raises(ValueError, match=r"(?s)strings or 64-bit integers.*astype\(str\)"):
        to_onnx(model, X[:1])


def assert_takes_no_rows(model, rows):
    run = exported(model, rows)
    for empty, full in zip(run(rows[:0]), run(rows), strict=True):
        assert np.shape(empty) == (0, *np.shape(full)[1:])


@pytest.mark.parametrize("model", ESTIMATORS, ids=repr)
def test_every_estimator_takes_an_empty_batch(model):
    for y in (Y % 2, Y) if is_classifier(model) else (Y,):
        assert_takes_no_rows(clone(model).fit(X, y), NEW)


@pytest.mark.parametrize("kernel", [*KERNELS, *ALGEBRA, k.Constant(1.0)], ids=repr)
def test_every_kernel_takes_an_empty_batch(kernel):
    assert_takes_no_rows(sf.KernelSVC(kernel=kernel, mercer="ignore").fit(abs(X), Y), abs(NEW))


@pytest.mark.parametrize("wrap", [*CLASSIFIERS.values(), *REGRESSORS.values()])
def test_every_wrapper_takes_an_empty_batch(wrap):
    kind = sf.KernelSVC if wrap in CLASSIFIERS.values() else sf.KernelSVR
    assert_takes_no_rows(wrap(kind(C=100, kernel="laplacian")).fit(X, Y), NEW)


def test_sparse_and_precomputed_models_take_an_empty_batch():
    table = wide_table(120, 200_000)
    for kernel in ("rbf", "linear"):
        assert_takes_no_rows(sf.KernelSVC(kernel=kernel).fit(table, Y), table[:2].toarray())
    K = gaussian(X, X).astype(np.float32)
    assert_takes_no_rows(sf.KernelSVC(kernel="precomputed").fit(K, Y), K)


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("model", [sf.KernelSVC(), sf.LogisticClassifier(), sf.KernelOneClassSVM()], ids=repr)
def test_a_missing_value_stops_the_call_as_in_python(model, value):
    rows = NEW.copy()
    rows[3, 1] = value
    with pytest.raises(ValueError, match=r"NaN|infinity"):
        model.fit(X, Y).predict(rows)
    with pytest.raises(Exception, match="contains NaN or infinity"):
        exported(model, X)(rows)


@pytest.mark.parametrize("kernel", [k.Chi2(), k.Intersection() + k.RBF()], ids=repr)
def test_a_negative_count_stops_the_call_as_in_python(kernel):
    model = sf.KernelSVC(kernel=kernel).fit(abs(X), Y)
    with pytest.raises(ValueError, match="Negative values"):
        model.predict(NEW)
    with pytest.raises(Exception, match="Negative values"):
        exported(model, X)(NEW)


@pytest.fixture(scope="module")
def noise():
    """Random labels make nearly every row a support vector."""
    random = np.random.default_rng(0)
    return random.normal(size=(3001, 3)).astype(np.float32), random.integers(0, 3, 500)


def test_batches_that_end_anywhere_in_a_block(noise):
    rows, y = noise
    model = sf.KernelSVC(probability=True, random_state=0).fit(rows[:500], y)
    run = exported(model, rows, options={"zipmap": False})
    expected = model.predict_proba(rows)
    for n_rows in (1, 2, *range(255, 300), 1000, 3001):
        assert_allclose(run(rows[:n_rows])[1], expected[:n_rows], atol=1e-6)


@pytest.mark.parametrize(
    "model",
    [
        sf.KernelSVC(),
        sf.KernelSVR(kernel="laplacian"),
        sf.LeastSquaresRegressor(kernel="laplacian", alpha=1.0),
    ],
    ids=repr,
)
def test_a_call_holds_the_kernel_values_of_few_rows(model, noise, tmp_path):
    rows, y = noise
    model.fit(rows[:500], y)
    settings = SessionOptions()
    settings.enable_profiling = True
    settings.profile_file_prefix = str(tmp_path / "profile")
    session = InferenceSession(to_onnx(model, rows[:1]).SerializeToString(), settings)
    session.run(None, {"X": rows})
    with open(session.end_profiling()) as profile:
        largest = max(int(event["args"].get("output_size", 0)) for event in json.load(profile))
    all_values = 8 * len(rows) * 500
    assert 0 < largest < all_values / 8


def wide_table(n_rows, width):
    """A sparse table with one entry in each row."""
    return sparse.csr_array(sparse.eye_array(n_rows, width, dtype=np.float32))


@pytest.mark.parametrize(
    "model",
    [
        sf.KernelSVR(kernel=k.Laplacian(gamma=0.1) + k.Chi2(gamma=0.1) + k.Intersection(), epsilon=0.0),
        BaggingRegressor(make_pipeline(sf.KernelSVR(kernel=k.Laplacian(gamma=0.1))), 5, random_state=0),
    ],
    ids=["kernels", "members"],
)
@pytest.mark.filterwarnings("ignore:KernelSVR is nearly constant")
def test_parts_that_exceed_2_gib_together_are_refused_before_they_are_built(model):
    # These kernels store the zeros too, which takes less than 1 GB for each.
    table = wide_table(400, 300_000)
    model.fit(table, np.arange(400.0))
    sample = table[:1].toarray()
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="at most 2 GiB"):
            to_onnx(model, sample)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 300e6


def test_the_limit_counts_every_step(monkeypatch):
    first, second = (sf.KernelFeatures(k.RBF(gamma=gamma), max_rank=50) for gamma in (0.5, 1.0))
    union = make_union(first, second).fit(X)
    monkeypatch.setattr("sklearn_foundations.onnx._graph.MAX_BYTES", 1.5 * to_onnx(first, X[:1]).ByteSize())
    assert_agrees(second, NEW)
    with pytest.raises(ValueError, match="at most 2 GiB"):
        to_onnx(union, X[:1])
