"""The arguments of the formulas, as Python's own numbers. NumPy's integers would overflow in silence."""

import math
from numbers import Real

from sklearn_foundations._inputs.parameters import check_positive

#: Far beyond any data set, and small enough that products of counts stay within float64.
GREATEST_COUNT = 10**100


def as_count(value: float, name: str, least: int, most: float = GREATEST_COUNT) -> int:
    """Return a whole number, which may be written as a float such as 1e9."""
    if not (isinstance(value, Real) and least <= value < math.inf and value == int(value)):
        raise ValueError(f"{name} must be a whole number of at least {least}; got {value!r}.")
    if int(value) > most:
        raise ValueError(f"{name} must be at most {most:g}.")
    return int(value)


def as_vc_dimension(d_vc: float) -> float:
    """Return a whole number or infinity. A dimension that dwarfs every count acts as an infinite one."""
    if isinstance(d_vc, Real) and d_vc == math.inf:
        return math.inf
    whole = as_count(d_vc, "d_vc", least=0, most=math.inf)
    return whole if whole < GREATEST_COUNT**2 else math.inf


def as_tolerance(epsilon: float) -> float:
    check_positive(epsilon, "epsilon")
    return float(epsilon)


def as_risk(delta: float) -> float:
    if not (isinstance(delta, Real) and 0.0 < delta < 1.0):
        raise ValueError(f"delta must be a probability strictly between 0 and 1; got {delta!r}.")
    return float(delta)
