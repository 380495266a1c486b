"""Checks of constructor parameters, with errors that name the parameter and what it takes."""

import math
from collections.abc import Collection
from numbers import Integral, Real

import numpy as np
from sklearn.utils import check_scalar


def check_choice(value: object, name: str, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")


def check_flags(estimator: object, *names: str) -> None:
    for name in names:
        if not isinstance(value := getattr(estimator, name), bool | np.bool_ | Integral):
            raise ValueError(f"{name} must be True or False; got {value!r}.")


def check_count(value: object, name: str, least: int) -> None:
    if not isinstance(value, Integral):
        raise ValueError(f"{name} must be a whole number; got {value!r}.")
    check_scalar(value, name, Integral, min_val=least)


def check_finite(value: object, name: str, least: float | None = None) -> None:
    if not (isinstance(value, Real) and math.isfinite(value)):
        raise ValueError(f"{name} must be a finite number; got {value!r}.")
    check_scalar(value, name, Real, min_val=least)


def check_share(value: object, name: str) -> None:
    if not (isinstance(value, Real) and 0.0 < float(value) <= 1.0):
        raise ValueError(f"{name} must be above 0 and at most 1; got {value!r}.")


def check_positive(value: object, name: str, allow_infinity: bool = False) -> None:
    if not (isinstance(value, Real) and float(value) > 0.0 and (allow_infinity or math.isfinite(value))):
        raise ValueError(
            f"{name} must be a positive{'' if allow_infinity else ', finite'} number; got {value!r}."
        )
