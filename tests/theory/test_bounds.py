import math
from decimal import Decimal
from fractions import Fraction
from functools import cache
from itertools import combinations_with_replacement

import numpy as np
import pytest

from sklearn_foundations.theory import (
    bounding_function,
    hoeffding_bound,
    polynomial_dimension,
    sample_complexity,
    vc_bound,
    vc_penalty,
)
from sklearn_foundations.theory._counting import log_sauer_sum


def exact_growth(n, d, growth):
    return n**d if growth == "polynomial" else sum(math.comb(n, i) for i in range(d + 1))


def test_the_published_figures_are_reproduced():
    assert sample_complexity(0.05, 10, 0.05, growth="polynomial") == 452_957
    assert vc_penalty(10_000, 50, 0.05, growth="polynomial") == pytest.approx(0.632175, abs=5e-7)


@pytest.mark.parametrize(
    ("n", "d_vc", "polynomial", "sauer"),
    [(10_000, 5, 0.20765252591, 0.19821548413), (1_000_000, 100, 0.10789801854, 0.09344542792)],
)
@pytest.mark.parametrize("integer", [int, np.int32, np.uint64, float])
def test_the_penalty_is_right_where_machine_integers_overflow(n, d_vc, polynomial, sauer, integer):
    assert vc_penalty(integer(n), integer(d_vc), 0.05, "polynomial") == pytest.approx(polynomial, abs=1e-11)
    assert vc_penalty(integer(n), integer(d_vc), 0.05) == pytest.approx(sauer, abs=1e-11)


@pytest.mark.parametrize("growth", ["sauer", "polynomial"])
@pytest.mark.parametrize("integer", [int, np.int32, np.int64])
def test_the_bounds_match_exact_arithmetic_at_a_billion_rows(growth, integer):
    n, d = 10**9, 400
    factor = Decimal(4 * exact_growth(2 * n, d, growth))
    penalty = float((8 * (factor / Decimal("0.05")).ln() / n).sqrt())
    assert vc_penalty(integer(n), integer(d), 0.05, growth) == pytest.approx(penalty, rel=1e-14)
    epsilon = 1.01 * penalty
    bound = float(factor * (-(Decimal(epsilon) ** 2) * n / 8).exp())
    assert vc_bound(integer(n), epsilon, integer(d), growth) == pytest.approx(bound, rel=1e-10, abs=0)
    assert sample_complexity(penalty * (1 + 1e-12), integer(d), 0.05, growth) == n
    assert bounding_function(integer(2 * n), integer(d + 1)) == exact_growth(2 * n, d, "sauer")


@pytest.mark.parametrize("n", [0, 1, 2, 7, 60, 2501, 30_000, 10**15])
def test_the_logarithm_of_sauers_sum_is_that_of_the_exact_sum(n):
    wanted = {0, 1, 2, 1000, 1001, 1200, n // 2 - 1, n // 2, n // 2 + 1, n - 1, n}
    total, term = 0, 1
    for d in range(min(n, 30_000 if n < 10**6 else 1200) + 1):
        total, term = total + term, term * (n - d) // (d + 1)
        if d in wanted:
            assert log_sauer_sum(n, d) == pytest.approx(math.log(total), rel=1e-14)


def test_the_bounding_function_obeys_its_recursion():
    @cache
    def recursive(n, k):
        return 1 if k == 1 else 2**n if n < k else recursive(n - 1, k) + recursive(n - 1, k - 1)

    assert all(bounding_function(n, k) == recursive(n, k) for n in range(30) for k in range(1, 33))


def test_polynomial_dimension_counts_the_monomials():
    for degree, d in np.ndindex(5, 5):
        assert polynomial_dimension(degree, d) == len(
            list(combinations_with_replacement(range(d + 1), degree))
        )
    assert polynomial_dimension(np.int8(100), np.int8(100)) == math.comb(200, 100)


def test_the_polynomial_is_never_below_sauers_sum():
    for n in (1, 2, 5, 100):
        for d_vc in (0, 1, 2, 3, 50, math.inf):
            assert vc_bound(n, 0.5, d_vc, "polynomial") >= vc_bound(n, 0.5, d_vc) * (1 - 1e-12)
    assert vc_bound(10, 0.5, 1, "polynomial") == pytest.approx(4 * 21 * math.exp(-10 / 32))


@pytest.mark.parametrize("growth", ["sauer", "polynomial"])
@pytest.mark.parametrize(("epsilon", "d_vc"), [(0.1, 3), (0.9, 0), (10.0, 1), (0.01, 10**5)])
def test_sample_complexity_is_the_least_size_that_suffices(epsilon, d_vc, growth):
    n = sample_complexity(epsilon, d_vc, 0.1, growth)
    assert vc_bound(n, epsilon, d_vc, growth) <= 0.1
    assert n == 1 or vc_bound(n - 1, epsilon, d_vc, growth) > 0.1


def test_extreme_arguments_give_the_limits():
    assert vc_bound(10**9, 1e-3, 400) == math.inf
    assert vc_bound(10**9, 0.5, 400) == hoeffding_bound(10, 1e200) == 0.0
    assert hoeffding_bound(10**4, 0.5, 2**7000) / float(2**7001 * Decimal(-5000).exp()) == pytest.approx(1)
    for d_vc in (math.inf, 10**400, 2 * 10**12):
        assert vc_penalty(10**12, d_vc, 0.5) == pytest.approx(math.sqrt(16 * math.log(2)))


def test_hoeffding_is_above_the_exact_binomial_tail_and_within_a_small_factor_of_it():
    n = 100
    for heads in range(51, 70):
        tail = 2 * Fraction(sum(math.comb(n, k) for k in range(heads, n + 1)), 2**n)
        assert tail < hoeffding_bound(n, heads / n - 0.5) < 15 * tail


def test_the_worst_of_many_coins_breaks_hoeffding_and_obeys_the_union_bound():
    deviations = np.abs(np.random.default_rng(0).binomial(200, 0.3, size=(5000, 20)) / 200 - 0.3)
    for epsilon in (0.06, 0.08, 0.1):
        single, worst = np.mean(deviations[:, 0] > epsilon), np.mean(deviations.max(axis=1) > epsilon)
        assert single <= hoeffding_bound(200, epsilon) < worst <= hoeffding_bound(200, epsilon, 20)


@pytest.mark.parametrize("n", [500, 5000])
def test_no_ray_or_interval_strays_further_than_the_vc_penalty(n):
    """On uniform points labelled −1, the error of a ray or an interval is its share of the points."""
    points = np.sort(np.random.default_rng(0).random((300, n)), axis=1)
    above = (np.arange(1, n + 1) / n - points).max(axis=1)
    below = (points - np.arange(n) / n).max(axis=1)
    for d_vc, worst in ((1, np.maximum(above, below)), (2, above + below)):
        penalty = vc_penalty(n, d_vc, 0.05)
        assert penalty / 20 < np.quantile(worst, 0.95) <= penalty < 1


@pytest.mark.parametrize(
    ("function", "arguments", "name"),
    [
        (hoeffding_bound, (0, 0.1), "n"),
        (hoeffding_bound, (2.5, 0.1), "n"),
        (hoeffding_bound, ([10, 20], 0.1), "n"),
        (hoeffding_bound, (10**400, 0.1), "n"),
        (hoeffding_bound, (10, -0.1), "epsilon"),
        (hoeffding_bound, (10, math.nan), "epsilon"),
        (hoeffding_bound, (10, 0.1, 0), "n_hypotheses"),
        (vc_bound, (math.inf, 0.1, 3), "n"),
        (vc_bound, (10, 0.1, -1), "d_vc"),
        (vc_bound, (10, 0.1, None), "d_vc"),
        (vc_bound, (10, 0.1, 3, "exact"), "growth"),
        (vc_penalty, (10, 3, 0), "delta"),
        (vc_penalty, (10, 3, 5), "delta"),
        (sample_complexity, (0, 3, 0.1), "epsilon"),
        (sample_complexity, (1e-200, 3, 0.1), "epsilon"),
        (sample_complexity, (0.1, math.inf, 0.1), "d_vc"),
        (bounding_function, (-1, 3), "n"),
        (bounding_function, (10**12, 10**9), "n"),
        (bounding_function, (5, 0), "k"),
        (polynomial_dimension, (-1, 3), "degree"),
        (polynomial_dimension, (10**9, 10**9), "degree"),
        (polynomial_dimension, (2, "3"), "n_features"),
    ],
)
def test_an_argument_out_of_range_is_named(function, arguments, name):
    with pytest.raises(ValueError, match=rf"\b{name}\b"):
        function(*arguments)
