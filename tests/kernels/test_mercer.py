from functools import partial

import numpy as np
import pytest
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel, sigmoid_kernel
from sklearn.preprocessing import KernelCenterer

from sklearn_foundations import (
    KernelFeatures,
    KernelNuSVC,
    KernelNuSVR,
    KernelOneClassSVM,
    KernelSVC,
    KernelSVCCV,
    KernelSVR,
)
from sklearn_foundations.kernels import RBF, Normalized, OnColumns, Sigmoid, check_mercer
from tests.oracles import blobs, dot, gaussian, spectrum

both_precisions = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def quadratic_form(K, witness):
    return witness.coefficients @ K[np.ix_(witness.rows, witness.rows)] @ witness.coefficients


@both_precisions
def test_a_sigmoid_is_refuted_by_a_few_rows(dtype):
    X, _ = blobs(15)
    K = np.tanh(X @ X.T - 1.0)
    for report in (check_mercer(Sigmoid(gamma=1, coef0=-1), X), check_mercer("precomputed", K.astype(dtype))):
        assert not report.passed
        assert not report
        assert report.symmetric
        assert report.min_eigenvalue == pytest.approx(np.linalg.eigvalsh(K)[0])
        assert len(report.witness.rows) <= 5
        assert quadratic_form(K, report.witness) < 0
        assert "not positive semi-definite" in str(report)


@both_precisions
def test_an_asymmetric_form_is_refuted(dtype):
    form = np.array([[1.0, 0.5], [0.0, 1.0]], dtype=dtype)
    report = check_mercer(lambda A, B: A @ form @ B.T, blobs(0)[0].astype(dtype))
    assert (report.passed, report.symmetric, report.witness) == (False, False, None)
    assert "not symmetric" in str(report)


@both_precisions
@pytest.mark.parametrize(
    "kernel",
    [dot, rbf_kernel, lambda A, B: (1 + (300 + 40 * A) @ (300 + 40 * B).T) ** 3, lambda A, B: 0 * dot(A, B)],
)
@pytest.mark.parametrize("n", [1, 40, 600])
def test_valid_kernels_pass_at_any_scale_and_rank(kernel, dtype, n):
    report = check_mercer(kernel, blobs(1, n=n)[0].astype(dtype))
    assert report.passed
    assert report.witness is None
    assert "evidence" in str(report)


def test_a_centred_matrix_and_a_string_kernel_pass():
    X = np.vstack([np.eye(3), -np.eye(3), np.zeros(3)]) + 0.1
    assert check_mercer("precomputed", KernelCenterer().fit_transform(X @ X.T)).passed
    assert check_mercer(spectrum, ["banana", "bandana", "x"]).passed


def test_a_large_sample_does_not_hide_a_fault_among_small_ones():
    K = np.array([[1e9, 0, 0], [0, 1, 1.1], [0, 1.1, 1]])
    assert check_mercer("precomputed", K).witness.rows.tolist() == [1, 2]


def test_values_that_are_not_finite_fail():
    report = check_mercer("precomputed", [[1.0, np.nan], [np.nan, 1.0]])
    assert not report.passed
    assert "NaN" in str(report)


def test_a_large_input_is_sampled_and_the_witness_names_its_rows():
    X, shapes = blobs(2, n=100_000)[0], []

    def kernel(A, B):
        shapes.append((len(A), len(B)))
        return np.tanh(A @ B.T)

    witness = check_mercer(kernel, X).witness
    assert shapes[0] == (1000, 1000)
    assert sum(height * width for height, width in shapes[1:]) < 1000
    assert witness.coefficients @ kernel(X[witness.rows], X[witness.rows]) @ witness.coefficients < 0


def test_rounding_in_a_users_kernel_passes_or_is_named_as_a_suspect():
    X = blobs(3, n=200)[0]
    assert check_mercer(rbf_kernel, X + 1000).passed
    assert check_mercer("precomputed", rbf_kernel(X).round(8)).passed
    assert check_mercer("precomputed", rbf_kernel(X).astype(np.float32).astype(np.float64)).passed
    assert "may come from rounding" in str(check_mercer("precomputed", rbf_kernel(X).round(6)))


def mirrored(A, B, gamma=0.5):
    """Right only where A and B are the same samples."""
    K = np.zeros((len(A), len(B)))
    for i in range(len(A)):
        K[i, i:] = K[i:, i] = gaussian(A[[i]], B[i:], gamma)[0]
    return K


BLOCK_DEPENDENT = {
    "mirrored": mirrored,
    "mirrored and flat": lambda A, B: mirrored(A, B, 1e-6),
    "mirrored and narrow": lambda A, B: mirrored(A, B, 1e6),
    "mirrored if square": lambda A, B: (mirrored if len(A) == len(B) else gaussian)(A, B),
    "ridge if square": lambda A, B: gaussian(A, B) + (np.eye(len(A)) if len(A) == len(B) else 0.0),
    "ridge if equal": lambda A, B: gaussian(A, B) + (np.eye(len(A)) if np.array_equal(A, B) else 0.0),
    "scaled by the block": lambda A, B: gaussian(A, B, 1 / np.vstack([A, B]).var()),
    "centred on the block": lambda A, B: (A - A.mean(axis=0)) @ (B - B.mean(axis=0)).T,
    "in a sum": RBF() + mirrored,
}


@pytest.mark.parametrize("n", [8, 60])
@pytest.mark.parametrize("name", BLOCK_DEPENDENT)
def test_an_entry_may_not_depend_on_the_block_that_it_is_asked_in(name, n):
    kernel, (X, y) = BLOCK_DEPENDENT[name], blobs(0, n=n)
    report = check_mercer(kernel, X)
    assert (report.passed, report.symmetric, report.witness) == (False, True, None)
    assert "change with the block" in str(report)
    for model in (KernelSVC(kernel=kernel, mercer="raise"), KernelFeatures(kernel, negative="clip")):
        with pytest.raises(ValueError, match="change with the block"):
            model.fit(X, y)


def mirrored_if_square(kernel, triangle=np.triu):
    def block(A, B):
        K = kernel(A, B)
        return triangle(K) + triangle(K).T - np.diag(K.diagonal()) if len(A) == len(B) else K

    return block


def cubic(A, B):
    return (1 + A @ B.T) ** 3


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("spread", [1.0, 3.0])
def test_large_samples_do_not_hide_a_mirrored_triangle(spread, seed):
    X = np.random.default_rng(seed).lognormal(sigma=spread, size=(300, 3))
    X[seed] *= 30
    assert "change with the block" in str(check_mercer(mirrored_if_square(cubic), X))


@pytest.mark.parametrize("n", [3, 300, 700, 1000])
@pytest.mark.parametrize("triangle", [np.triu, np.tril])
def test_a_mirrored_triangle_shows_even_if_the_gram_matrix_is_the_identity(triangle, n):
    kernel = mirrored_if_square(partial(rbf_kernel, gamma=1), triangle)
    assert "change with the block" in str(check_mercer(kernel, np.random.default_rng(0).normal(size=(n, 30))))


def brownian(A, B):
    return np.linalg.norm(A, axis=1)[:, None] + np.linalg.norm(B, axis=1) - euclidean_distances(A, B)


@both_precisions
@pytest.mark.parametrize(
    "kernel",
    [dot, cubic, brownian, rbf_kernel, sigmoid_kernel, lambda A, B: -euclidean_distances(A, B, squared=True)],
)
@pytest.mark.parametrize("scales", ["rows", "columns", "one column", "mostly zero rows"])
def test_badly_scaled_data_do_not_make_an_honest_kernel_depend_on_the_block(scales, kernel, dtype):
    rng = np.random.default_rng(0)
    factors = {
        "rows": rng.lognormal(sigma=2.0, size=(300, 1)) / 100,
        "columns": np.logspace(-8, 0, 30),
        "one column": np.append(np.full(29, 1e-6), 3.0),
        "mostly zero rows": rng.random((300, 1)) < 0.3,
    }
    X = (rng.normal(size=(300, 30)) * factors[scales]).astype(dtype)
    assert "block" not in str(check_mercer(kernel, X))


@pytest.mark.parametrize("of_square", [lambda D: np.exp(-D), lambda D: np.exp(-np.sqrt(D))])
def test_float32_noise_in_the_distance_of_a_sample_from_itself_is_no_fault(of_square):
    def kernel(A, B):
        return of_square(np.abs((A * A).sum(1)[:, None] + (B * B).sum(1) - 2 * A @ B.T))

    X = 10 * np.random.default_rng(0).normal(size=(300, 100))
    assert check_mercer(kernel, X.astype(np.float32)).passed


@pytest.mark.parametrize("mercer", ["warn", "ignore"])
@pytest.mark.parametrize("kind", [KernelSVC, KernelNuSVC, KernelSVR, KernelNuSVR, KernelOneClassSVM])
def test_a_fit_refuses_a_mirrored_kernel_whatever_its_policy(kind, mercer):
    with pytest.raises(ValueError, match=r"change with the block.*Mend the function"):
        kind(kernel=BLOCK_DEPENDENT["mirrored if square"], mercer=mercer).fit(*blobs(0))


def test_a_search_refuses_a_mirrored_kernel():
    with pytest.raises(ValueError, match="change with the block"):
        KernelSVCCV(kernel=BLOCK_DEPENDENT["mirrored if square"], Cs=2).fit(*blobs(0))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n", [1, 2, 200])
def test_rounding_that_differs_between_blocks_is_no_fault(n, dtype):
    def laplacian(A, B):
        return np.exp(-0.1 * np.sqrt(np.abs((A * A).sum(1)[:, None] + (B * B).sum(1) - 2 * A @ B.T)))

    assert "block" not in str(check_mercer(laplacian, blobs(0, n=n, d=40)[0].astype(dtype)))


def undefined(A, B):
    return np.where(A @ B.T > 1.0, np.nan, 1.0)


@pytest.mark.parametrize(
    "kernel",
    [
        undefined,
        RBF() + undefined,
        Normalized(undefined),
        2 * OnColumns(undefined, [0]),
        Normalized(Sigmoid(coef0=-1)),
    ],
)
def test_a_part_that_gives_nan_fails_the_check_without_an_error(kernel):
    report = check_mercer(kernel, blobs(0)[0])
    assert (report.passed, report.symmetric, np.isnan(report.min_eigenvalue)) == (False, True, True)
