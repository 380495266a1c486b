"""A model keeps only what its kernel reads, and an edit of what it keeps is seen or refused."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_selector
from skops import io

import sklearn_foundations as sf
from sklearn_foundations.kernels import RBF, KernelExpansion, Normalized, OnColumns, Polynomial, Spectrum
from tests.oracles import blobs, gaussian, output, spectrum

X, y = blobs(0, n=30)
WORDS = ["".join(row) for row in np.random.default_rng(0).choice(list("ACGT"), (30, 6))]
SECRETS = [f"secret {row}" for row in range(30)]
COLUMNS = {"name": SECRETS, "a": X[:, 0], "word": WORDS, "b": X[:, 1], "note": SECRETS}
FRAME = pd.DataFrame(COLUMNS, index=SECRETS).astype({"note": "category"})
TABLES = {
    "pandas": FRAME,
    "polars": pl.DataFrame(COLUMNS).cast({"note": pl.Enum(SECRETS)}),
    "array": FRAME.to_numpy(),
    "lists": FRAME.to_numpy().tolist(),
}
BY_POSITION = OnColumns(RBF(gamma=0.5), [1, -2]) + 2.0 * OnColumns(Spectrum(k=2), 2)
EXPECTED = gaussian(X, X) + 2.0 * spectrum(WORDS, WORDS, k=2)
LEARNERS = [
    sf.KernelSVC(),
    sf.KernelSVR(),
    sf.KernelOneClassSVM(),
    sf.KernelSVCCV(Cs=[1.0], cv=2),
    sf.LogisticClassifier(),
    sf.PLAClassifier(),
    sf.LeastSquaresRegressor(alpha=0.1),
    sf.KernelFeatures(),
]


def through_skops(model):
    stored = io.dumps(model)
    types = io.get_untrusted_types(data=stored)
    assert not [name for name in types if name.startswith("pandas")]
    return io.loads(stored, trusted=types)


@pytest.mark.parametrize("kind", TABLES)
@pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: type(learner).__name__)
def test_a_stored_model_holds_no_column_that_its_kernel_never_read(learner, kind):
    model = clone(learner).set_params(kernel=BY_POSITION).fit(TABLES[kind], y)
    stored = pickle.dumps(model)
    assert b"secret" not in stored
    for loaded in (pickle.loads(stored), through_skops(model)):
        assert_array_equal(output(loaded, TABLES[kind]), output(model, TABLES[kind]))


@pytest.mark.parametrize(
    "numbers",
    [
        OnColumns(RBF(gamma=0.5), ["b", "a"]),
        OnColumns(RBF(gamma=0.5), [False, True, False, True, False]),
        OnColumns(RBF(gamma=0.5), slice(1, None, 2)),
        OnColumns(RBF(gamma=0.5), make_column_selector(dtype_include="number")),
        OnColumns(OnColumns(RBF(gamma=0.5), [1, 2]), ["note", "b", "a"]),
        OnColumns(Normalized(OnColumns(RBF(gamma=0.5), ["a", "b"])), slice("name", "b")),
        OnColumns(lambda A, B: gaussian(A[["a", "b"]].to_numpy(), B[["a", "b"]].to_numpy()), ["a", "b"]),
    ],
    ids=["names", "mask", "slice", "callable", "nested positions", "nested names", "function of frames"],
)
def test_every_way_to_choose_columns_keeps_just_those(numbers):
    model = sf.KernelSVC(kernel=numbers + 2.0 * OnColumns(Spectrum(k=2), "word")).fit(FRAME, y)
    kept = model.support_vectors_
    assert kept.columns[kept.notna().any()].tolist() == ["a", "word", "b"]
    assert_allclose(model.kernel_(FRAME, kept), EXPECTED[:, model.support_])


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
def test_unread_numbers_are_not_kept_either(store):
    table = np.column_stack([X, np.full(30, 123456.789)])
    kernel = OnColumns(RBF(gamma=0.5), [0, 1])
    for owner in (sf.KernelSVC(kernel=kernel).fit(store(table), y), KernelExpansion(kernel, store(table), y)):
        assert table[0, 2].tobytes() not in pickle.dumps(owner)


def test_a_model_without_support_vectors_keeps_no_category():
    model = sf.KernelSVR(kernel=BY_POSITION, epsilon=9.0)
    for table in TABLES.values():
        assert b"secret" not in pickle.dumps(model.fit(table, y))
        assert_allclose(model.predict(table), 0.0)


def on_a(A, B):
    return gaussian(A[["a"]].to_numpy(), B[["a"]].to_numpy())


def test_a_frame_that_a_function_reads_comes_back_with_its_types():
    holes = [None, *range(29)]
    frame = pd.DataFrame(
        {
            "a": X[:, 0],
            "small": X[:, 1].astype(np.float32),
            "text": pd.array([None, *WORDS[1:]], dtype="string"),
            "words": WORDS,
            "objects": pd.Series(WORDS, dtype=object),
            "count": pd.array(holes, dtype="Int16"),
            "flag": pd.array([None, *(y[1:] > 0)], dtype="boolean"),
            "level": pd.Categorical(np.where(y > 0, "low", None), ["low", "high"], ordered=True),
            "day": pd.date_range("2020-01-01", periods=30),
        }
    )
    model = sf.KernelSVC(kernel=on_a, C=0.01).fit(frame, y)
    expected = frame.iloc[model.support_].reset_index(drop=True)
    for loaded in (pickle.loads(pickle.dumps(model)), through_skops(model)):
        assert_frame_equal(loaded.support_vectors_, expected)
    frame["day"] = expected["day"] = frame["day"].dt.tz_localize("Europe/Paris")
    loaded = pickle.loads(pickle.dumps(model.fit(frame, y)))
    assert_frame_equal(loaded.support_vectors_, frame.iloc[model.support_].reset_index(drop=True))


def dense(table):
    return table.toarray() if sparse.issparse(table) else table


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_rows", [1, 50])
def test_a_swap_of_two_support_vectors_is_refused_or_in_an_array_of_the_users_is_seen(store, n_rows):
    rng = np.random.default_rng(0)
    table = np.zeros((200, 12))
    table[:, :3] = rng.integers(1, 9, (200, 3)) / 4
    model = sf.KernelSVC(gamma=0.5).fit(store(table), rng.integers(0, 2, 200))
    for one in (pickle.loads(pickle.dumps(model)), model):
        with pytest.raises(ValueError, match="read-only"):
            one.support_vectors_[[0, 1], :3] = dense(one.support_vectors_)[[1, 0], :3]
    model.support_vectors_ = model.support_vectors_.copy()
    for _ in range(30):
        rows = rng.choice(len(model.support_), 2, replace=False)
        model.decision_function(table[:n_rows])
        model.support_vectors_[rows, :3] = dense(model.support_vectors_)[rows[::-1], :3]
        expected = gaussian(table[:n_rows], dense(model.support_vectors_)) @ model.dual_coef_[0]
        assert_allclose(model.decision_function(table[:n_rows]), expected + model.intercept_, atol=1e-10)


def test_prediction_sees_a_sparse_entry_that_moves_to_another_column():
    table = np.hstack([X, np.zeros((30, 10))])
    model = sf.KernelSVC(gamma=0.5).fit(sparse.csr_array(table), y)
    with pytest.raises(ValueError, match="read-only"):
        model.support_vectors_.indices[1] = 7
    model.support_vectors_ = model.support_vectors_.copy()
    model.predict(table)
    model.support_vectors_.indices[1] = 7
    expected = gaussian(table, model.support_vectors_.toarray()) @ model.dual_coef_[0]
    assert_allclose(model.decision_function(table), expected + model.intercept_, atol=1e-10)


@pytest.mark.parametrize("kind", [sf.KernelSVC, sf.KernelNuSVC, sf.KernelSVR, sf.KernelOneClassSVM])
@pytest.mark.parametrize("name", ["dual_coef_", "support_vectors_"])
def test_a_model_of_one_function_that_was_pruned_in_part_is_refused(kind, name):
    model = kind().fit(X, y)
    setattr(model, name, np.delete(getattr(model, name), 0, axis=int(name == "dual_coef_")))
    with pytest.raises(ValueError, match="disagree in size"):
        model.predict(X)


@pytest.mark.parametrize("name", ["dual_coef_", "support_vectors_"])
def test_a_linear_kernels_model_refuses_an_edit_that_it_would_not_read(name):
    model = sf.KernelSVC(kernel="linear", tol=1e-8).fit(X, y)
    for one in (model, pickle.loads(pickle.dumps(model))):
        with pytest.raises(ValueError, match="read-only"):
            getattr(one, name)[0] *= 2.0
        with pytest.raises(AttributeError, match=r"Polynomial\(degree=1, gamma=1\)"):
            setattr(one, name, 2.0 * getattr(one, name))
    other = sf.KernelSVC(kernel=Polynomial(degree=1, gamma=1), tol=1e-8).fit(X, y)
    assert_allclose(other.decision_function(X), model.decision_function(X), atol=1e-6)


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_intercepts_that_were_pruned_are_refused(kernel):
    model = sf.KernelSVC(kernel=kernel).fit(X, np.arange(30) % 3)
    model.intercept_ = model.intercept_[:1]
    with pytest.raises(ValueError, match="disagree in size"):
        model.predict(X)


@pytest.mark.parametrize("kind", ["category", pl.Categorical, pl.Enum(sorted(WORDS))], ids=str)
def test_a_categorical_column_keeps_only_the_values_of_the_support_vectors(kind):
    columns = {"word": WORDS, "a": X[:, 0] + 3.0 * y}
    frame = (
        pd.DataFrame(columns).astype({"word": kind})
        if kind == "category"
        else pl.DataFrame(columns).cast({"word": kind})
    )
    model = sf.KernelSVC(kernel=OnColumns(Spectrum(k=1), "word") + OnColumns("linear", ["a"])).fit(frame, y)
    stored = pickle.dumps(model)
    assert len(model.support_) < 20
    assert {word for word in WORDS if word.encode() in stored} == {WORDS[row] for row in model.support_}
    assert_array_equal(pickle.loads(stored).predict(frame), y)


def test_a_function_may_rely_on_the_codes_of_a_categorical_column():
    def same_code(A, B):
        return np.equal.outer(A["word"].cat.codes.to_numpy(), B["word"].cat.codes.to_numpy())

    frame = pd.DataFrame({"word": WORDS, "a": X[:, 0] + 3.0 * y}).astype({"word": "category"})
    model = sf.KernelSVC(kernel=OnColumns(same_code, ["word"]) + OnColumns("linear", ["a"])).fit(frame, y)
    assert_array_equal(model.support_vectors_["word"].cat.codes, frame["word"].cat.codes[model.support_])


@pytest.mark.parametrize("kind", [sf.LogisticClassifier, sf.LeastSquaresClassifier])
def test_a_learner_on_exact_features_stores_no_pandas_object(kind):
    def of_rank_one(A, B):
        return np.outer(A["a"], B["a"])

    generator = np.random.default_rng(0)
    frame = pd.DataFrame({"a": generator.normal(size=2500), "word": "any"})
    model = kind(kernel=of_rank_one).fit(frame, frame["a"] > 0.3)
    state = model.__getstate__()
    assert "_dual" in state
    del state["kernel"], state["kernel_"]
    assert b"DataFrame" not in pickle.dumps(state)
