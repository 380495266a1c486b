"""Data as users hold it, for every estimator."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone, is_classifier
from sklearn.utils.validation import has_fit_parameter

from sklearn_foundations import KernelFeatures, KernelSVC, LogisticClassifier
from sklearn_foundations.kernels import RBF, Pointwise, kernel_distance
from tests.oracles import blobs, gaussian, output

pytestmark = pytest.mark.filterwarnings("ignore:PLA still makes mistakes")

X, y = blobs(0, n=60, d=4)
X = np.round(2 * X)
X[:, 3], X[5] = X[:, 3] > 0, 0
NAMES = list("abcd")


def read_only(array):
    array.flags.writeable = False
    return array


def messy_csr():
    """Each entry is split in two, with a stored zero, in reversed order, on read-only 64-bit indices."""
    data = np.hstack([X - 1, np.ones_like(X), np.zeros_like(X)])[:, ::-1].ravel().astype(np.float32)
    matrix = sparse.csr_array((data, np.tile([3, 2, 1, 0], 180), np.arange(0, 721, 12)), shape=X.shape)
    matrix.indices, matrix.indptr = (
        read_only(part.astype(np.int64)) for part in (matrix.indices, matrix.indptr)
    )
    return matrix


def containers(folder):
    np.save(folder / "X.npy", X)
    frame = pd.DataFrame(X, columns=NAMES, index=np.random.default_rng(0).permutation(60))
    yield frame.astype({"a": "Int64", "b": "Float32", "c": "category", "d": bool})
    yield frame.astype({"a": object, "d": "boolean"})
    yield pl.DataFrame(X, schema=NAMES).cast({"a": pl.Int8, "d": pl.Boolean})
    yield X.tolist()
    yield tuple(map(tuple, X.astype(int)))
    yield np.asfortranarray(X)
    yield np.repeat(np.repeat(X, 2, axis=0), 3, axis=1)[::2, ::3]
    yield X.astype(">f8")
    yield np.load(folder / "X.npy", mmap_mode="r")
    yield from (
        sparse.csr_matrix(X).asformat(name) for name in ("csr", "csc", "coo", "lil", "dok", "dia", "bsr")
    )
    yield messy_csr()


def contents(held):
    return np.array(held).tolist(), str(getattr(held, "dtypes", None)), repr(held)


def test_every_container_gives_the_clean_result_and_is_left_as_it_was(estimator, tmp_path):
    expected = output(clone(estimator).fit(X, y), X)
    for held in containers(tmp_path):
        before = held.copy() if sparse.issparse(held) else contents(held)
        assert_allclose(output(clone(estimator).fit(held, y), held), expected, atol=1e-9, err_msg=type(held))
        if not sparse.issparse(held):
            assert contents(held) == before
        elif held.format == "csr":
            assert_array_equal(np.append(held.data, held.indices), np.append(before.data, before.indices))


@pytest.mark.parametrize(
    ("labels", "classes"),
    [
        (pd.Series(y > 0, dtype="boolean", index=np.arange(60)[::-1]), np.array([False, True])),
        (pd.Series(y, dtype="Int64"), np.array([-1, 1])),
        (
            pd.Series(pd.Categorical(np.where(y > 0, "up", "down"), ["up", "unused", "down"])),
            np.array(["down", "up"], dtype=object),
        ),
        (pd.Series(np.where(y > 0, "up", "down"), dtype="string"), np.array(["down", "up"], dtype=object)),
        (pl.Series(y > 0), np.array([False, True])),
        (np.where(y > 0, "up", "down").tolist(), np.array(["down", "up"])),
    ],
)
def test_labels_of_any_kind_come_back_as_they_were(every_estimator, labels, classes):
    for classifier in filter(is_classifier, every_estimator):
        expected = classes[(classifier.fit(X, y).predict(X) > 0).astype(int)]
        assert_array_equal(classifier.fit(X, labels).predict(X), expected, strict=True)


def test_nothing_is_kept_by_reference(estimator):
    rows, labels = X.copy(), y.copy()
    expected = output(estimator.fit(rows, labels), X)
    rows[:], labels[:] = 7, 7
    assert_array_equal(output(estimator, X), expected)
    assert_array_equal(getattr(estimator, "classes_", [-1, 1]), [-1, 1])


def test_missing_values_and_changed_columns_are_named(estimator):
    frame = pd.DataFrame(X, columns=NAMES)
    estimator.fit(frame, y)
    holes = [frame.astype({"b": dtype}) for dtype in (float, "Int64", object)]
    for hole, value in zip(holes, [np.nan, pd.NA, pd.NA], strict=True):
        hole.loc[9, "b"] = value
    times = frame.astype("int64").astype("datetime64[s]")
    times.loc[9, "b"] = pd.NaT
    for hole in [*holes, times, pl.DataFrame(X, schema=NAMES).with_columns(b=pl.col("b").shift(-51))]:
        for use in (lambda rows: clone(estimator).fit(rows, y), lambda rows: output(estimator, rows)):
            with pytest.raises(ValueError, match=r"missing value in the columns \['b'\], first in row 9"):
                use(hole)
    with pytest.raises(ValueError, match=r"(?s)unseen at fit time:\n- z.*now missing:\n- b"):
        output(estimator, frame.rename(columns={"b": "z"}))


@pytest.mark.parametrize(
    ("weights", "cause"), [(y, "negative"), (0 * y, "zero"), (np.full(60, 1e308), "too large")]
)
def test_weights_without_a_meaning_are_refused(every_estimator, weights, cause):
    for estimator in every_estimator:
        if has_fit_parameter(estimator, "sample_weight"):
            with pytest.raises(ValueError, match=cause):
                estimator.fit(X, y, sample_weight=weights)


class Faulty:
    """A Gaussian kernel until it is told to go wrong."""

    fault = None

    def __call__(self, A, B):
        return gaussian(A, B) if self.fault is None else self.fault(A, B)


def lookup_fails(A, B):
    raise KeyError("no such molecule")


@pytest.mark.parametrize("kind", [KernelSVC, LogisticClassifier, KernelFeatures])
@pytest.mark.parametrize(
    ("fault", "error", "cause"),
    [
        (lambda A, B: np.where(gaussian(A, B) < 1e-3, np.nan, 1), ValueError, "Faulty.*NaN"),
        (lambda A, B: np.full((len(A), len(B)), np.inf), ValueError, "Faulty.*infinite"),
        (lambda A, B: 0.5, ValueError, "Pointwise"),
        (lookup_fails, KeyError, "no such molecule"),
    ],
)
def test_a_kernel_that_goes_wrong_is_reported_and_leaves_the_model_whole(kind, fault, error, cause):
    kernel = Faulty()
    model = kind(kernel=kernel).fit(X, y)
    expected, kernel.fault = output(model, X), fault
    for use in (lambda: output(model, X), lambda: model.fit(X[:, :2], y)):
        with pytest.raises(error, match=f"(?s){cause}"):
            use()
    kernel.fault = None
    assert_array_equal(output(model, X), expected)


def test_an_asymmetric_kernel_gives_the_optimum_of_its_symmetric_part():
    with pytest.warns(UserWarning, match="not symmetric"):
        model = KernelSVC(
            kernel=lambda A, B: gaussian(A, B) + A[:, :1] * B[:, 1] - A[:, 1:2] * B[:, 0], tol=1e-8
        ).fit(X, y)
    assert_allclose(
        model.decision_function(X), KernelSVC(gamma=0.5, tol=1e-8).fit(X, y).decision_function(X), atol=1e-6
    )


@pytest.mark.parametrize(
    ("step", "alternative"),
    [
        (lambda rows: RBF(gamma=1)(rows, rows), "KernelSVC or KernelFeatures"),
        (lambda rows: Pointwise(np.dot)(rows, rows), "KernelSVC or KernelFeatures"),
        (lambda rows: kernel_distance(gaussian, rows, rows), "in parts"),
        (lambda rows: KernelFeatures(max_rank=10**5).fit(rows), "give the kernel itself"),
        (lambda rows: LogisticClassifier(solver="newton").fit(rows.T, [0, 1]), "solver='lbfgs'"),
    ],
)
def test_a_square_matrix_past_its_limit_is_refused_with_the_alternative(step, alternative):
    with pytest.raises(ValueError, match=alternative):
        step(blobs(0, n=100_000)[0])
