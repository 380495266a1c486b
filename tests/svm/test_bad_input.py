import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sklearn_foundations import KernelSVC
from sklearn_foundations.kernels import RBF, Laplacian, Polynomial
from tests.oracles import blobs, gaussian, spectrum

X, y = blobs(0)


def replaced(array, value):
    changed = array.astype(float if isinstance(value, float) else object)
    changed[3] = value
    return changed


@pytest.mark.parametrize(
    ("name", "values"),
    {
        "C": [0, -1.0, np.nan, "1", None],
        "tol": [0.0, np.inf, np.nan],
        "gamma": [-1.0, np.nan, np.inf, "large", None],
        "degree": [-1, 2.5],
        "coef0": [np.nan, "0"],
        "cache_size": [0, np.nan],
        "max_iter": [0, -2, 1.5],
        "kernel": ["gauss", None, 3, RBF],
        "solver": ["smo"],
        "mercer": [True],
        "decision_function_shape": ["ova"],
        "shrinking": ["yes"],
        "break_ties": [None],
        "class_weight": ["even", {1: -1.0}, {1: np.nan}, [1, 2], {7: 2.0}],
    }.items(),
)
def test_a_bad_parameter_is_named(name, values):
    for value in values:
        with pytest.raises(ValueError, match=name):
            KernelSVC(**{name: value}).fit(X, y)


@pytest.mark.parametrize(
    ("kernel", "name"),
    [(RBF(gamma=-1), "gamma"), (Polynomial(degree=0.5), "degree"), (Laplacian(metric="l2"), "metric")],
)
def test_a_bad_parameter_of_a_kernel_object_is_named(kernel, name):
    with pytest.raises(ValueError, match=name):
        KernelSVC(kernel=kernel).fit(X, y)


@pytest.mark.parametrize("kernel", ["rbf", gaussian])
@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ((replaced(X, np.nan), y), "NaN"),
        ((replaced(X, np.inf), y), "infinity"),
        ((np.ma.masked_greater(X, 1), y), "missing"),
        ((X[:, 0], y), "Reshape your data"),
        ((X[:0], y[:0]), "0 sample"),
        ((X, y[1:]), "inconsistent numbers of samples"),
        ((X, np.ones(40)), "1 class"),
        ((X, X[:, 0]), "Unknown label type"),
        ((X, replaced(y, np.nan)), "y contains NaN"),
        ((X, replaced(y.astype(str), None)), "y contains NaN or another missing value in row 3"),
        (
            (X, replaced(y.astype(str).astype(object), pd.NA).tolist()),
            "y contains NaN or another missing value in row 3",
        ),
        ((X, y, y), "sample_weight is negative"),
        ((X, y, y > 0), "two classes with positive weight"),
        ((X, y, np.ones(3)), "sample_weight has shape"),
        ((X, y, replaced(np.ones(40), np.nan)), "sample_weight contains NaN"),
    ],
)
def test_bad_data_gets_an_error_that_names_the_cause(kernel, data, cause):
    with pytest.raises(ValueError, match=cause):
        KernelSVC(kernel=kernel).fit(*data)


@pytest.mark.parametrize(
    ("kernel", "samples", "cause"),
    [
        ("rbf", ["ab", "cd"], "needs numbers"),
        (spectrum, ["abc", None], "missing value"),
        ("precomputed", np.ones((2, 3)), "must be square"),
        ("poly", [[1e200], [0.0]], "overflows"),
        (Polynomial(gamma=1.0), [[1e120], [0.0]], "scale the features"),
        ("linear", [[1e100], [0.0]], "Scale the features"),
        (lambda A, B: 1.0, [[0], [1]], r"returned shape \(\)"),
        (lambda A, B: np.ones(len(A)), [[0], [1]], r"returned shape \(2,\)"),
        (lambda A, B: np.full((len(A), len(B)), np.nan), [[0], [1]], "NaN"),
        (lambda A, B: 1j * A @ B.T, [[0], [1]], "real numbers"),
    ],
)
def test_samples_and_kernel_that_do_not_fit_together(kernel, samples, cause):
    with pytest.raises(ValueError, match=cause):
        KernelSVC(kernel=kernel).fit(samples, [0, 1])


def test_a_kernel_that_returns_the_transpose_is_caught():
    with pytest.raises(ValueError, match="returned shape"):
        KernelSVC(kernel=lambda A, B: gaussian(B, A)).fit(X, y).predict(X[:3])


def test_prediction_refuses_what_it_cannot_score():
    frame = pd.DataFrame(X, columns=["a", "b"])
    with pytest.raises(ValueError, match="feature names should match"):
        KernelSVC().fit(frame, y).predict(frame[["b", "a"]])
    with pytest.raises(ValueError, match="expecting 40 features"):
        KernelSVC(kernel="precomputed").fit(X @ X.T, y).predict(X)
    with pytest.raises(ValueError, match="NaN or infinite"):
        KernelSVC(kernel="poly").fit(X, y).predict(1e150 * X)


def test_the_qp_solver_refuses_a_large_problem_and_names_the_other():
    with pytest.raises(ValueError, match=r"at most 10,000 .* solver='decomposition'"):
        KernelSVC(solver="qp").fit(*blobs(0, n=10_002))


def test_a_failed_refit_leaves_the_old_model_whole():
    model = KernelSVC(kernel="linear").fit(pd.DataFrame(X, columns=["a", "b"]), y)
    before = dict(vars(model.set_params(C=np.inf)))
    with pytest.raises(ValueError, match="No hyperplane"):
        model.fit(X[:, :1], y + 5)
    assert vars(model).keys() == before.keys()
    assert all(vars(model)[name] is value for name, value in before.items())


def test_a_refit_on_strings_forgets_the_columns():
    model = KernelSVC().fit(pd.DataFrame(X, columns=["a", "b"]), y)
    model.set_params(kernel=spectrum).fit(["aaa", "bbb"], [0, 1])
    assert not hasattr(model, "n_features_in_")
    assert not hasattr(model, "feature_names_in_")
    assert_array_equal(model.predict(["bbbb"]), [1])
