"""2ˣ on lanes. The library's exp is scalar under Numba, and several times slower."""

import math

import numpy as np
from numpy.polynomial import Chebyshev, Polynomial

from sklearn_foundations._native.compilation import compiled_with_fma, inlined
from sklearn_foundations._native.lanes import (
    Lanes,
    lane_count,
    load,
    store,
    times_power_of_two,
    zero_unless_above,
)
from sklearn_foundations._native.types import Reals, Vector

#: Smaller results become zero, so that no later product is slowed by subnormal numbers.
LEAST_EXPONENT = -800.0
LEAST_FLOAT32_EXPONENT = -60.0


def _exp2_series(n_terms: int) -> Vector:
    """Return a polynomial near (2ˣ − 1) / x on |x| ≤ ½, highest power first.

    Cutting the series off in Chebyshev's basis spreads the error evenly, which saves two of Taylor's terms.
    """
    taylor = Polynomial([math.log(2.0) ** k / math.factorial(k) for k in range(1, 2 * n_terms)])
    shortened = taylor.convert(kind=Chebyshev, domain=(-0.5, 0.5)).truncate(n_terms)
    return np.array(shortened.convert(kind=Polynomial).coef[::-1], dtype=np.float64)


SERIES = _exp2_series(n_terms=10)
FLOAT32_SERIES = _exp2_series(n_terms=5)


@inlined
def exp2(x: Lanes) -> Lanes:
    """Return 2^round(x) · 2^fraction, to the precision of x."""
    is_float64 = lane_count(x) == lane_count(SERIES)
    terms = SERIES if is_float64 else FLOAT32_SERIES
    # At this size every float is a whole number, so adding it rounds x.
    whole = 1.5 * 2.0**52 if is_float64 else 1.5 * 2.0**23
    rounded = x + whole
    fraction = x - (rounded - whole)
    series = terms[0] * fraction + terms[1]
    for k in range(2, len(terms)):
        series = series * fraction + terms[k]
    least = LEAST_EXPONENT if is_float64 else LEAST_FLOAT32_EXPONENT
    return zero_unless_above(times_power_of_two(series * fraction + 1.0, rounded), x, least)


@compiled_with_fma
def exp2_in_place(values: Vector) -> None:
    """Replace each x by 2ˣ."""
    width = lane_count(values)
    n_in_lanes = len(values) - len(values) % width
    for start in range(0, n_in_lanes, width):
        store(values, start, exp2(load(values, start)))
    rest = np.zeros(width, values.dtype)
    for i in range(n_in_lanes, len(values)):
        rest[i - n_in_lanes] = values[i]
    store(rest, 0, exp2(load(rest, 0)))
    for i in range(n_in_lanes, len(values)):
        values[i] = rest[i - n_in_lanes]


@compiled_with_fma
def tanh_in_place(values: Vector) -> None:
    """Replace each x by tanh x, several times as quickly as NumPy does."""
    decays = np.empty(len(values))
    for i in range(len(values)):
        decays[i] = -2.0 / math.log(2.0) * abs(values[i])
    exp2_in_place(decays)
    for i in range(len(values)):
        x = values[i]
        square = x * x
        # Near zero, 1 − exp(−2|x|) would lose its digits, and a Padé approximant is exact to rounding.
        is_far = abs(x) > 0.1
        above = math.copysign(1.0 - decays[i], x) if is_far else x * (945.0 + square * (105.0 + square))
        values[i] = above / (1.0 + decays[i] if is_far else 945.0 + square * (420.0 + 15.0 * square))


@compiled_with_fma
def exp2_of_arguments(dots: Reals, scale: float, x_offsets: Reals, y_offsets: Reals) -> None:
    """Replace each dot product by 2 to the power of scale times itself, plus its two offsets."""
    factor = dots.dtype.type(scale)
    for i in range(len(dots)):
        for j in range(dots.shape[1]):
            dots[i, j] = factor * dots[i, j] + (x_offsets[i] + y_offsets[j])
        exp2_in_place(dots[i])
