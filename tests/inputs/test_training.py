import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from sklearn_foundations._inputs import merging
from sklearn_foundations._inputs.training import training_rows


def crowded(seed=0):
    rng = np.random.default_rng(seed)
    return rng.integers(-1, 2, (200, 3)) * 1.0, rng.integers(0, 2, 200), rng.integers(0, 3, 200)


def test_merging_equals_a_naive_grouping():
    X, y, weights = crowded()
    rows = training_rows(X, y, weights, "test")
    expected = pd.DataFrame(X).assign(y=y, w=weights).query("w > 0").groupby([0, 1, 2, "y"])["w"].sum()
    keys = [(*X[row], y[row]) for row in rows.originals]
    assert len(keys) == len(expected)
    assert dict(zip(keys, rows.weights, strict=True)) == expected.to_dict()
    assert_allclose(rows.weights[rows.merged_row] * rows.shares, weights)
    assert_array_equal(X[rows.originals][rows.merged_row][weights > 0], X[weights > 0])


@pytest.mark.parametrize(
    "convert", [np.asarray, sparse.csr_array, pd.DataFrame, lambda X: np.where(X, X, -0.0)]
)
def test_the_order_depends_only_on_the_values(convert):
    X, y, weights = crowded()
    shuffle = np.random.default_rng(1).permutation(len(y))
    plain = training_rows(X, y, weights, "test")
    shuffled = training_rows(convert(X[shuffle]), y[shuffle], weights[shuffle], "test")
    assert_array_equal(X[shuffle][shuffled.originals], X[plain.originals])
    assert_array_equal(shuffled.weights, plain.weights)


def test_very_wide_rows_get_the_same_order_sparse_as_dense():
    X = sparse.random_array((20, 200_000), density=1e-4, format="csr", random_state=0)
    orders = [training_rows(rows, np.arange(20) % 2, None, "test").originals for rows in (X, X.toarray())]
    assert_array_equal(*orders)


def test_rows_whose_hashes_collide_are_not_merged(monkeypatch):
    monkeypatch.setattr(merging, "_hashes", lambda table: np.zeros(len(table), dtype=np.uint64))
    X, y, _ = crowded()
    rows = training_rows(X, y, None, "test")
    assert_array_equal(X[rows.originals][rows.merged_row], X)


def test_integers_that_float64_cannot_tell_apart_are_not_merged():
    identifiers = np.array([2**60, 2**60 + 1, 5])
    for samples in (identifiers[:, None], pd.DataFrame({"id": identifiers, "x": 0.5})):
        assert len(training_rows(samples, [0, 0, 1], None, "test").weights) == 3


def test_equal_strings_merge_within_a_class():
    rows = training_rows(["b", "a", "b", "b"], [0, 0, 0, 1], None, "test")
    assert_array_equal(rows.weights, [1, 2, 1])
