import math
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linprog

from sklearn_foundations.theory import ConvexSets, Perceptrons, PositiveIntervals, PositiveRays


def on_a_circle(n):
    angles = np.linspace(0, 2 * np.pi, n, endpoint=False)
    return np.column_stack([np.cos(angles), np.sin(angles)])


def is_separable(X, y):
    rows = y[:, None] * np.column_stack([X, np.ones(len(X))])
    return linprog(np.zeros(rows.shape[1]), -rows, -np.ones(len(X)), bounds=(None, None)).success


def hull_spares_the_negatives(X, y):
    positives = X[y > 0]
    labels = np.append(np.ones(len(positives)), -1)
    return all(is_separable(np.vstack([positives, point]), labels) for point in X[y < 0])


@pytest.mark.parametrize(
    ("hypotheses", "d", "formula", "d_vc"),
    [
        (PositiveRays(), 1, lambda n: n + 1, 1),
        (PositiveIntervals(), 1, lambda n: math.comb(n + 1, 2) + 1, 2),
        (Perceptrons(1), 1, lambda n: 2 * n, 2),
        (Perceptrons(2), 2, lambda n: n * n - n + 2, 3),
        (Perceptrons(3), 3, lambda n: n * (n * n - 3 * n + 8) // 3, 4),
        (Perceptrons(6), 6, lambda n: 2 * sum(math.comb(n - 1, i) for i in range(7)), 7),
    ],
)
def test_enumeration_equals_the_growth_function_in_general_position(hypotheses, d, formula, d_vc):
    assert (hypotheses.vc_dimension, hypotheses.break_point, hypotheses.growth(0)) == (d_vc, d_vc + 1, 1)
    for n in range(1, 12):
        X = np.random.default_rng(n).normal(size=(n, d))
        assert len(np.unique(hypotheses.dichotomies(X), axis=0)) == hypotheses.growth(n) == formula(n)
        assert hypotheses.shatters(X) is (n <= d_vc)
    assert hypotheses.growth(np.int32(2 * 10**9)) == formula(2 * 10**9)


def test_the_textbook_counts():
    rng = np.random.default_rng(0)
    assert len(Perceptrons(2).dichotomies(rng.normal(size=(4, 2)))) == 14
    assert len(Perceptrons(3).dichotomies(rng.normal(size=(7, 3)))) == 84
    assert len(Perceptrons(2).dichotomies([[0, 0], [1, 1], [2, 2]])) == 6
    # The threshold functions of two, three and four Boolean variables, as Muroga counted them.
    counts = [len(Perceptrons(d).dichotomies(list(product([0, 1], repeat=d)))) for d in (2, 3, 4)]
    assert counts == [14, 104, 1882]


def test_convex_sets_shatter_points_in_convex_position():
    assert (ConvexSets().vc_dimension, ConvexSets().break_point) == (math.inf, None)
    for n in (1, 2, 3, 9, 16):
        assert len(ConvexSets().dichotomies(on_a_circle(n))) == ConvexSets().growth(n) == 2**n
    assert ConvexSets().growth(np.int8(100)) == 2**100


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("hypotheses", "d", "is_possible"),
    [
        (Perceptrons(2), 2, is_separable),
        (Perceptrons(3), 3, is_separable),
        (ConvexSets(), 2, hull_spares_the_negatives),
    ],
)
def test_degenerate_points_get_the_labellings_that_linear_programs_allow(hypotheses, d, is_possible, seed):
    X = np.random.default_rng(seed).integers(3, size=(5 + (d == 3), d))
    expected = [list(y) for y in product([-1, 1], repeat=len(X)) if is_possible(X, np.array(y))]
    assert hypotheses.dichotomies(X).tolist() == expected


def test_equal_points_on_the_line_share_their_label():
    assert PositiveRays().dichotomies([3, 1, 3]).tolist() == [[-1, -1, -1], [1, -1, 1], [1, 1, 1]]
    points = [2, 0, 1, 2]
    inside = {tuple(1 if a <= x <= b else -1 for x in points) for a in range(3) for b in range(3)}
    assert PositiveIntervals().dichotomies(points).tolist() == sorted(map(list, inside))
    assert Perceptrons(2).dichotomies(np.zeros((3, 2))).tolist() == [[-1] * 3, [1] * 3]


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_points_that_are_on_a_line_but_for_rounding_count_as_on_it(dtype):
    rng = np.random.default_rng(0)
    for _ in range(20):
        line = (rng.normal(size=2) + np.outer(np.linspace(0, 1, 7), rng.normal(size=2))).astype(dtype)
        assert len(Perceptrons(2).dichotomies(line)) == 2 * 7
        assert len(ConvexSets().dichotomies(line)) == PositiveIntervals().growth(7)
    assert Perceptrons(2).shatters([[0, 0], [1, 1 + 1e-12], [2, 2]])


def test_units_offsets_and_containers_change_nothing():
    X = np.random.default_rng(1).integers(4, size=(8, 2))
    for hypotheses in (Perceptrons(2), ConvexSets()):
        expected = hypotheses.dichotomies(X)
        moved = (X * [1e-200, 1e200], X + np.array([1.8e9, 0]))
        for other in (*moved, X.tolist(), pd.DataFrame(X), sparse.csr_array(X)):
            np.testing.assert_array_equal(hypotheses.dichotomies(other), expected)
    assert Perceptrons(1000).shatters(np.eye(5, 1000))
    assert (
        len(PositiveRays().dichotomies(pd.Series([1, 2]))) == len(PositiveRays().dichotomies(range(2))) == 3
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Perceptrons(2).dichotomies(on_a_circle(17)), "at most 16"),
        (lambda: ConvexSets().shatters(on_a_circle(10**4)), "at most 16"),
        (lambda: PositiveIntervals().dichotomies(range(201)), "at most 200"),
        (lambda: Perceptrons(3).dichotomies(on_a_circle(4)), "X has 2 features"),
        (lambda: PositiveRays().dichotomies([1, np.nan]), "NaN"),
        (lambda: Perceptrons(0), "d must be"),
        (lambda: PositiveRays().growth(-1), "n must be"),
        (lambda: ConvexSets().growth(10**12), "Lower n"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
