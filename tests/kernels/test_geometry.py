from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import euclidean_distances

from sklearn_foundations.kernels import (
    RBF,
    KernelExpansion,
    Linear,
    Sigmoid,
    Spectrum,
    check_metric,
    kernel_distance,
)
from tests.oracles import blobs, gaussian

X = blobs(0, d=3)[0]


@pytest.mark.parametrize(
    "distance",
    [cdist, euclidean_distances, partial(cdist, metric="cityblock"), partial(kernel_distance, RBF())],
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_metrics_pass_even_with_equal_and_collinear_samples(distance, dtype):
    samples = np.vstack([X, X[:3], np.outer(np.arange(5), X[0])]).astype(dtype)
    report = check_metric(distance, samples)
    assert report.passed
    assert report.witness is None
    assert "evidence" in str(report)


def test_squared_distance_is_refuted_by_a_triangle():
    many = blobs(1, n=5000)[0]
    report = check_metric(partial(cdist, metric="sqeuclidean"), many)
    assert (report.passed, report.witness.axiom) == (False, "triangle")
    a, b, c = many[report.witness.rows]
    assert ((a - b) ** 2).sum() > ((a - c) ** 2).sum() + ((c - b) ** 2).sum()


@pytest.mark.parametrize(
    ("distance", "axiom", "rows"),
    [
        (lambda A, B: np.where(A == B.T, 0, np.nan), "finiteness", [0, 1]),
        (lambda A, B: A - B.T, "non-negativity", [0, 1]),
        (lambda A, B: 1 + np.abs(A - B.T), "identity", [0, 0]),
        (lambda A, B: np.abs(A**2 - B.T**2), "identity", [0, 2]),
        (lambda A, B: np.maximum(A - B.T, 2 * (B.T - A)), "symmetry", [0, 1]),
    ],
)
def test_each_axiom_is_named_with_the_points_that_break_it(distance, axiom, rows):
    report = check_metric(distance, [[-1], [0], [1]])
    assert (report.witness.axiom, report.witness.rows.tolist()) == (axiom, rows)
    assert axiom in str(report)


def test_a_spectrum_distance_cannot_tell_anagrams_apart():
    assert check_metric(
        partial(kernel_distance, Spectrum(k=1)), ["ab", "cd", "ba"]
    ).witness.rows.tolist() == [0, 2]


def test_kernel_distance_is_the_distance_of_the_features():
    assert_allclose(kernel_distance(Linear(), X[:9] + 1e6, X + 1e6), cdist(X[:9], X), atol=1e-7)
    assert_allclose(kernel_distance(gaussian, X[:9], X), np.sqrt(2 - 2 * gaussian(X[:9], X)))
    with pytest.raises(ValueError, match="not a Mercer kernel"):
        kernel_distance(Sigmoid(gamma=1, coef0=-1), X, X)


@pytest.mark.parametrize("kernel", [RBF(gamma=0.5), gaussian])
def test_an_expansion_has_the_reproducing_property(kernel):
    a = np.random.default_rng(0).normal(size=30)
    f = KernelExpansion(kernel, X[:30], a)
    values = gaussian(X[30:], X[:30]) @ a
    assert_allclose(f(X[30:]), values)
    assert_allclose([f.inner(KernelExpansion(kernel, [x], [1.0])) for x in X[30:]], values)
    assert f.norm() == pytest.approx(np.sqrt(a @ gaussian(X[:30], X[:30]) @ a))


def test_an_expansion_refuses_what_has_no_meaning():
    with pytest.raises(ValueError, match="one value for each of the 40 centers"):
        KernelExpansion("rbf", X, [1.0])
    with pytest.raises(ValueError, match="different spaces"):
        KernelExpansion(RBF(gamma=1), X[:1], [1]).inner(KernelExpansion(RBF(gamma=2), X[:1], [1]))
    with pytest.raises(ValueError, match="not a Mercer kernel"):
        KernelExpansion(Sigmoid(gamma=1, coef0=-1), [[0.0]], [1]).norm()


def test_one_far_sample_hides_no_fault_and_causes_none():
    assert not check_metric(lambda A, B: (A - B.T) ** 2, np.float32([[0], [1], [2], [5000]])).passed
    assert check_metric(partial(kernel_distance, "linear"), np.vstack([X, X + 1e8])).passed
    assert_allclose(kernel_distance("linear", [[0], [1e9], [1e9 + 1]], [[1e9 + 5]]), [[1e9 + 5], [5], [4]])


def test_frames_with_columns_in_another_order_are_refused():
    frame = pd.DataFrame({"a": [1.0], "b": [0.0]})
    for use in (
        KernelExpansion("linear", frame, [1]),
        partial(kernel_distance, "linear", frame),
        partial(Linear(), frame),
    ):
        with pytest.raises(ValueError, match="same order"):
            use(frame[["b", "a"]])
