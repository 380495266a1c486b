"""Searching through a ``TransformedTargetRegressor``.

Its transform is fitted once a fold. The candidates are then those of the regressor within it, which can share
their work, and a copy of it maps their predictions back.
"""

import copy
from dataclasses import dataclass
from typing import Any, Self

from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.pipeline import Pipeline

from sklearn_foundations._core.callbacks import callbacks_of
from sklearn_foundations.search._metadata import Params


class _Recipient(RegressorMixin, BaseEstimator):
    def fit(self, X: Any, y: Any) -> Self:
        self.y_ = y
        return self

    def predict(self, X: Any) -> Any:
        return self.y_


@dataclass(frozen=True)
class FittedTransform:
    """A wrapper that has been fitted to a fold's targets, with no real regressor in it."""

    wrapper: Any
    #: Whether a Pipeline's steps lie within it too, and so get the transformed targets.
    holds_steps: bool

    @property
    def targets(self) -> Any:
        return self.wrapper.regressor_.y_

    def around(self, regressor: Any) -> Any:
        wrapper = copy.copy(self.wrapper)
        wrapper.regressor_ = regressor
        return wrapper


@dataclass(frozen=True)
class Unwrapped:
    """A search's estimator and candidates, with the wrapper taken out."""

    estimator: Any
    candidates: list[dict[str, Any]]
    wrapper: Any
    holds_steps: bool

    def fitted_to(self, y: Any) -> FittedTransform:
        return FittedTransform(
            clone(self.wrapper).set_params(regressor=_Recipient()).fit(None, y), self.holds_steps
        )


def unwrapped(estimator: Any, candidates: list[dict[str, Any]]) -> Unwrapped | None:
    """Return None unless it is the estimator or its last step, and no candidate changes its transform."""
    # This loads much of scikit-learn, which would slow every import of the package.
    from sklearn.compose import TransformedTargetRegressor

    is_last_step = type(estimator) is Pipeline and len(estimator.steps) > 0
    name, wrapper = estimator.steps[-1] if is_last_step else ("", estimator)
    if (
        type(wrapper) is not TransformedTargetRegressor
        or wrapper.regressor is None
        or callbacks_of(estimator)
    ):
        return None
    prefix = f"{name}__" if is_last_step else ""
    inner = f"{prefix}regressor__"
    others = tuple(f"{step}__" for step, _ in estimator.steps[:-1]) if is_last_step else ()
    if not all(key.startswith(inner) or f"{key}__".startswith(others) for one in candidates for key in one):
        return None

    def renamed(params: Params) -> dict[str, Any]:
        return {
            prefix + key[len(inner) :] if key.startswith(inner) else key: one for key, one in params.items()
        }

    plain = clone(estimator).set_params(**{name: wrapper.regressor}) if is_last_step else wrapper.regressor
    return Unwrapped(plain, list(map(renamed, candidates)), wrapper, holds_steps=not is_last_step)
