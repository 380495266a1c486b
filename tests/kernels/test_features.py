import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sklearn_foundations import KernelFeatures, KernelSVC
from sklearn_foundations.kernels import RBF, Pointwise, Polynomial, Spectrum, Tanimoto
from tests.oracles import blobs, dot, gaussian, indefinite, spectrum


@pytest.mark.parametrize("scale", [1e-2, 1, 30])
@pytest.mark.parametrize("n", [30, 3000])
def test_a_cubic_kernel_in_the_plane_has_rank_ten(scale, n):
    X, new = scale * blobs(0, n=n)[0], scale * blobs(1)[0]
    kernel = Polynomial(degree=3, coef0=1)
    model = KernelFeatures(kernel).fit(X)
    assert model.rank_ == 10
    assert model.approximation_error_ < 1e-12
    assert_allclose(model.transform(new) @ model.transform(new).T, kernel.resolve(X)(new, new), atol=1e-9)


def test_features_are_exact_against_the_training_samples():
    X, new = blobs(2, n=400, d=3)[0], blobs(3, d=3)[0]
    model = KernelFeatures(gaussian).fit(X)
    assert_allclose(model.transform(X) @ model.transform(X).T, gaussian(X, X), atol=1e-10)
    assert_allclose(model.transform(new) @ model.transform(X).T, gaussian(new, X), atol=1e-6)


def test_a_capped_rank_reports_its_error_and_asks_for_few_entries():
    X, entries = blobs(4, n=5000, d=4)[0], []
    model = KernelFeatures(lambda A, B: entries.append(len(A) * len(B)) or gaussian(A, B), max_rank=150).fit(
        X
    )
    assert sum(entries) < 5000**2 / 10
    assert model.rank_ == 150
    assert model.approximation_error_ == pytest.approx(1 - (model.transform(X) ** 2).sum() / 5000)


def test_rounding_in_a_float32_kernel_adds_no_rank():
    assert KernelFeatures(dot).fit(blobs(5, n=300, d=4)[0].astype(np.float32)).rank_ == 4


def test_strings_give_named_columns():
    words = ["banana", "bandana", "x", "banana"]
    frame = (
        KernelFeatures(Spectrum())
        .set_output(transform="pandas")
        .fit_transform(pd.Series(words, index=list("abcd")))
    )
    assert list(frame.columns) == ["kernelfeatures0", "kernelfeatures1"]
    assert_allclose(frame @ frame.T, spectrum(words, words), atol=1e-12)


def test_an_invalid_kernel_is_refused_with_the_repair_named():
    with pytest.raises(ValueError, match=r"not a Mercer kernel.*negative='clip'"):
        KernelFeatures(indefinite).fit(blobs(0)[0])
    with pytest.raises(ValueError, match="no positive part"):
        KernelFeatures(lambda A, B: -dot(A, B), negative="clip").fit(blobs(0)[0])


@pytest.mark.parametrize(
    ("negative", "repair"), [("clip", lambda values: np.maximum(values, 0)), ("flip", np.abs)]
)
@pytest.mark.parametrize("skew", [0.0, 0.3])
def test_a_repair_changes_the_spectrum_of_the_whole_gram_matrix(negative, repair, skew):
    def kernel(A, B):
        return indefinite(A, B) + skew * (A[:, :1] - B[:, :1].T)

    X = blobs(6)[0][np.arange(50) % 40]
    values, vectors = np.linalg.eigh(indefinite(X, X))
    model = KernelFeatures(kernel, negative=negative).fit(X)
    features = model.transform(X)
    assert_allclose(features @ features.T, (vectors * repair(values)) @ vectors.T, atol=1e-8)
    assert_allclose(model.transform(X[:1]), features[:1], atol=1e-9)
    assert model.approximation_error_ < 1e-10


@pytest.mark.parametrize("negative", ["clip", "flip"])
def test_a_repair_does_not_depend_on_the_order_of_the_rows(negative):
    X, new = blobs(7, n=60)[0], blobs(8)[0]
    forward, backward = (
        KernelFeatures(indefinite, negative=negative, max_rank=15).fit(rows) for rows in (X, X[::-1])
    )
    assert_allclose(forward.transform(new), backward.transform(new), atol=0)
    assert 0 < forward.approximation_error_ < 1

    kernel = Pointwise(lambda a, b: np.tanh(a["x"] @ b["x"] - 1))
    samples, new = [{"x": x} for x in X], [{"x": x} for x in new]
    forward, backward = (
        KernelFeatures(kernel, negative=negative).fit(rows) for rows in (samples, samples[::-1])
    )
    assert_allclose(forward.transform(new), backward.transform(new), atol=1e-5)


@pytest.mark.parametrize(
    ("name", "value"), [("max_rank", 0), ("tol", -1), ("negative", "shift"), ("kernel", RBF)]
)
def test_a_bad_parameter_is_named(name, value):
    with pytest.raises(ValueError, match=name):
        KernelFeatures(**{name: value}).fit(np.eye(2))


@pytest.mark.parametrize(
    "container", [list, np.array, lambda steps: pd.DataFrame({"step": steps, "name": "x"})]
)
def test_a_repair_on_a_subset_ignores_the_order_of_any_numbers_and_strings(container):
    def near(a, b):
        return abs(np.ravel(a)[0] - np.ravel(b)[0]) <= 3

    steps = list(range(30))
    model = KernelFeatures(Pointwise(near), negative="clip", max_rank=12)
    forward = model.fit(container(steps)).transform(container(steps))
    assert_allclose(model.fit(container(steps[::-1])).transform(container(steps)), forward, atol=0)


@pytest.mark.parametrize("kind", [KernelFeatures, KernelSVC])
def test_a_kernel_that_overflows_off_its_diagonal_is_refused(kind):
    with pytest.raises(ValueError, match=r"Tanimoto.*overflows"):
        kind(kernel=Tanimoto()).fit([[1e200, 1.0], [1.0, 2.0]], [0, 1])
