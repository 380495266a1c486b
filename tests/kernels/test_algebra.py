import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.compose import make_column_selector
from sklearn.gaussian_process import kernels as process
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.svm import SVC

from sklearn_foundations import KernelSVC, kernels
from sklearn_foundations.kernels import (
    RBF,
    Chi2,
    Constant,
    Intersection,
    Laplacian,
    Linear,
    Normalized,
    OnColumns,
    Pointwise,
    Polynomial,
    Sigmoid,
    Spectrum,
    Sum,
    Tanimoto,
    _mercer,
    as_kernel,
)
from tests.oracles import blobs, dot, gaussian, spectrum

LEAVES = [
    Linear(),
    RBF(gamma=0.5),
    Laplacian(gamma=1),
    Polynomial(gamma=1, coef0=1),
    Chi2(),
    Intersection(),
    Tanimoto(),
]


def random_kernel(rng, depth):
    """Return a random construction, and a function that computes its Gram matrix naively."""
    if depth == 0:
        leaf = LEAVES[rng.integers(len(LEAVES))]
        return leaf, lambda X: leaf(X, X)
    (first, f), (second, g) = random_kernel(rng, depth - 1), random_kernel(rng, depth - 1)
    number, columns = rng.uniform(0, 3), rng.integers(3, size=3)
    return [
        (first + second, lambda X: f(X) + g(X)),
        (first * second, lambda X: f(X) * g(X)),
        (np.float64(number) * first + 1, lambda X: number * f(X) + 1),
        (Normalized(first), lambda X: f(X) / np.sqrt(np.outer(f(X).diagonal(), f(X).diagonal()))),
        (OnColumns(first, columns), lambda X: f(X[:, columns])),
    ][rng.integers(5)]


@pytest.mark.parametrize("seed", range(40))
def test_constructions_match_their_definitions_and_keep_mercers_property(seed):
    rng = np.random.default_rng(seed)
    (kernel, naive), X = random_kernel(rng, depth=3), rng.random((25, 3))
    expected = naive(X)
    copied = pickle.loads(pickle.dumps(clone(kernel)))
    assert_allclose(copied(X[:7], sparse.csr_array(X)), expected[:7], rtol=1e-10)
    assert_allclose(kernel.diag(X), expected.diagonal(), rtol=1e-10)
    assert np.linalg.eigvalsh(expected)[0] > -1e-12 * expected.max()
    assert kernels.check_mercer(kernel, X).passed
    assert repr(
        eval(kernel.__repr__(N_CHAR_MAX=10**6), vars(kernels) | {"array": np.array, "np": np})
    ) == repr(kernel)


def test_only_a_combination_with_an_unknown_part_is_checked_in_fit(monkeypatch):
    checked, examine = [], _mercer.examine
    monkeypatch.setattr(_mercer, "examine", lambda *given: checked.append(True) or examine(*given))
    KernelSVC(kernel=Normalized(2 * RBF() + OnColumns("linear", [0]) * Tanimoto())).fit(*blobs(0))
    assert not checked
    KernelSVC(kernel=RBF() + dot).fit(*blobs(0))
    assert checked
    with pytest.warns(UserWarning, match="not a Mercer kernel"):
        KernelSVC(kernel=Linear() * Sigmoid(gamma=1, coef0=-1)).fit(*blobs(0))


def test_operators_refuse_what_would_break_mercers_property():
    for build in (
        lambda: -1 * RBF(),
        lambda: RBF() + -0.5,
        lambda: KernelSVC(kernel=Constant(-1)).fit(*blobs(0)),
    ):
        with pytest.raises(ValueError, match="must not be negative"):
            build()
    with pytest.raises(TypeError):
        RBF() + "linear"
    with pytest.raises(ValueError, match=r"Normalized needs K\(x, x\) ≥ 0"):
        Normalized(Sigmoid(gamma=1, coef0=-9))(np.eye(2), np.eye(2))


def test_each_part_resolves_gamma_on_its_own_columns():
    X = np.random.default_rng(0).normal(size=(30, 3)) * [1, 10, 10]
    resolved = Sum(OnColumns("rbf", 0), OnColumns(RBF(), slice(1, 3))).resolve(X)
    assert resolved.k1.kernel.gamma == pytest.approx(1 / X[:, 0].var())
    assert resolved.k2.kernel.gamma == pytest.approx(1 / (2 * X[:, 1:].var()))


@pytest.fixture
def mixed():
    rng = np.random.default_rng(0)
    X, y = blobs(0, n=90)
    text = ["".join(rng.choice(list("abcd"), 12, p=[0.4, 0.2, 0.2, 0.2][::sign])) for sign in y]
    return {"text": text, "u": X[:, 0], "v": X[:, 1], "unused": [None] * 90}, X, y


@pytest.mark.parametrize("frame", [lambda data: pd.DataFrame(data, index=np.arange(90)[::-1]), pl.DataFrame])
def test_a_search_over_strings_and_numbers_scores_as_svc_on_the_gram_matrix(mixed, frame):
    data, X, y = mixed
    kernel = OnColumns(Spectrum(), "text") + OnColumns(RBF(gamma=0.5), ["u", "v"])
    search = GridSearchCV(KernelSVC(kernel=kernel, tol=1e-6), {"kernel__k1__kernel__k": [1, 2]}).fit(
        frame(data), y
    )
    grams = [spectrum(data["text"], data["text"], k) + gaussian(X, X) for k in (1, 2)]
    expected = [cross_val_score(SVC(kernel="precomputed", tol=1e-6), K, y).mean() for K in grams]
    assert_allclose(search.cv_results_["mean_test_score"], expected)


@pytest.mark.parametrize(
    "columns",
    [
        ["u", "v"],
        [1, 2],
        slice("u", "v"),
        [False, True, True, False],
        make_column_selector(dtype_include="number"),
    ],
)
def test_columns_are_selected_as_column_transformer_selects_them(mixed, columns):
    data, X, _ = mixed
    assert_allclose(OnColumns(Linear(), columns)(pd.DataFrame(data), pd.DataFrame(data)), X @ X.T, atol=1e-13)


@pytest.mark.parametrize(
    ("kernel", "cause"),
    [
        (OnColumns(RBF(), "w"), "OnColumns cannot select the columns 'w'"),
        (OnColumns(RBF(), "text"), "RBF needs numbers"),
        (OnColumns(Spectrum(), "u"), "Spectrum needs strings"),
        (OnColumns(Spectrum(), "unused"), "missing value"),
        (OnColumns(Chi2(), ["u"]), "Negative values in data passed to the kernel Chi2"),
        (OnColumns(Intersection(), ["u"]), "Negative values in data passed to the kernel Intersection"),
        (2 * Pointwise(lambda a, b: np.nan), "missing value"),
        (OnColumns(Pointwise(lambda a, b: np.nan), "u") + 1, r"(?s)Pointwise.*NaN"),
        (OnColumns(Pointwise(np.multiply), ["u", "v"]), "must return one number"),
    ],
)
def test_data_outside_a_kernels_domain_names_the_kernel_and_the_cause(mixed, kernel, cause):
    with pytest.raises(ValueError, match=cause):
        KernelSVC(kernel=kernel).fit(pd.DataFrame(mixed[0]), mixed[2])


def product_of_fields(a, b):
    return a["u"] * b["u"] + a["v"] * b["v"]


@pytest.mark.parametrize("container", [list, pd.DataFrame, pl.DataFrame])
def test_pointwise_on_dicts_and_on_the_rows_of_frames(container):
    X, y = blobs(1, n=30)
    samples = container([{"u": u, "v": v} for u, v in X])
    search = GridSearchCV(KernelSVC(kernel=Pointwise(product_of_fields), tol=1e-8), {"C": [1.0]}, cv=2).fit(
        samples, y
    )
    expected = SVC(kernel="linear", tol=1e-8).fit(X, y).decision_function(X)
    assert_allclose(pickle.loads(pickle.dumps(search)).decision_function(samples), expected, atol=1e-5)


def test_pointwise_hides_no_asymmetry():
    assert_array_equal(Pointwise(lambda a, b: a - b)([1, 2], [1, 2]), [[0, -1], [1, 0]])


@pytest.mark.parametrize("container", [np.array, sparse.csr_array])
def test_gaussian_process_kernels_work_and_are_searchable(container):
    X, y = blobs(2, n=60)
    kernel = process.RBF(1.0) + process.WhiteKernel(5.0)
    assert_allclose(as_kernel(kernel).diag(X), 1.0)
    search = GridSearchCV(KernelSVC(kernel=kernel, tol=1e-8), {"kernel__k1__length_scale": [0.5]}).fit(
        container(X), y
    )
    search.best_estimator_.set_params(kernel__k1__length_scale=9.0)
    expected = SVC(gamma=2.0, tol=1e-8).fit(X, y).decision_function(X)
    assert_allclose(search.decision_function(container(X)), expected, atol=1e-5)


@pytest.mark.parametrize("kernel", [0.3 * as_kernel(rbf_kernel), Normalized(dot), RBF(gamma=0.01) + dot])
def test_a_combination_is_judged_by_the_precision_of_its_parts(kernel):
    assert kernels.check_mercer(kernel, blobs(0, n=300)[0].astype(np.float32)).passed


def test_cells_reach_a_kernel_unconverted_and_are_not_kept_by_reference():
    frame = pd.DataFrame({"id": [2**60, 2**60 + 1], "x": 0.5, "tags": [{1}, {2}]})
    same_id = Pointwise(lambda a, b: a["id"] == b["id"])
    assert_array_equal(same_id(frame[["id", "x"]], frame[["id", "x"]]), np.eye(2))
    assert_array_equal(OnColumns(Pointwise(min), 0)(np.eye(2), np.eye(2)), [[1, 0], [0, 0]])
    model = KernelSVC(kernel=OnColumns(Pointwise(lambda a, b: len(a & b)), "tags")).fit(frame, [0, 1])
    frame["tags"][0].clear()
    assert list(model.support_vectors_["tags"]) == [{1}, {2}]


@pytest.mark.parametrize("exponent", [1, 2, np.int64(5)])
def test_a_whole_power_of_a_kernel(exponent):
    rows = np.random.default_rng(0).normal(size=(30, 3))
    kernel, expected = (Linear() + 1) ** exponent, (rows @ rows.T + 1) ** exponent
    assert_allclose(kernel(rows, rows), expected)
    assert_allclose(kernel.diag(rows), expected.diagonal())
    assert kernel._is_mercer_by_construction


@pytest.mark.parametrize("exponent", [0, -1, 0.5, 2.0, Linear()])
def test_any_other_power_is_refused(exponent):
    with pytest.raises(ValueError, match="exponent"):
        Linear() ** exponent
    with pytest.raises(ValueError, match="exponent"):
        KernelSVC(kernel=(Linear() ** 2).set_params(exponent=exponent)).fit([[0], [1]], [0, 1])
