import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import KernelCenterer

from sklearn_foundations.kernels import Sigmoid, check_mercer
from tests.oracles import blobs, dot, spectrum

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
    assert shapes == [(1000, 1000)]
    assert witness.coefficients @ kernel(X[witness.rows], X[witness.rows]) @ witness.coefficients < 0


def test_rounding_in_a_users_kernel_passes_or_is_named_as_a_suspect():
    X = blobs(3, n=200)[0]
    assert check_mercer(rbf_kernel, X + 1000).passed
    assert check_mercer("precomputed", rbf_kernel(X).round(8)).passed
    assert check_mercer("precomputed", rbf_kernel(X).astype(np.float32).astype(np.float64)).passed
    assert "may come from rounding" in str(check_mercer("precomputed", rbf_kernel(X).round(6)))
