"""The keyword arguments of a search's fits and scorers, and the part of them that a fold or a step gets."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from joblib import parallel_config
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator
from sklearn.model_selection import cross_validate
from sklearn.pipeline import Pipeline
from sklearn.utils import indexable
from sklearn.utils.metadata_routing import process_routing

from sklearn_foundations._core.types import Indices
from sklearn_foundations._inputs.samples import take

Params = Mapping[str, Any]


class Routed(NamedTuple):
    """The keyword arguments of the estimator, the splitter and the scorer."""

    fit: Params
    split: Params
    score: Params


class Metadata:
    """Keyword arguments for all the user's rows."""

    def __init__(self, values: Mapping[str, Any], n_rows: int) -> None:
        self.values = dict(values)
        self._per_row = {name: indexable(values[name])[0] for name in _names_cut_by_fold(values, n_rows)}

    def for_rows(self, rows: Indices) -> dict[str, Any]:
        return self.values | {name: take(value, rows) for name, value in self._per_row.items()}


class _Recipient(BaseEstimator):
    def fit(self, X: Indices, /, **metadata: Any) -> Self:
        self.metadata_ = metadata
        return self

    def score(self, X: Indices) -> float:
        return 0.0


def _names_cut_by_fold(values: Mapping[str, Any], n_rows: int) -> list[str]:
    """Let scikit-learn show which values it cuts. Its rule varies by version: 1.10 leaves ``X_val`` whole."""
    if not values:
        return []
    rows = np.arange(n_rows)
    split = (rows[:1], rows[:1])
    with config_context(enable_metadata_routing=False), parallel_config("threading", n_jobs=1):
        found = cross_validate(_Recipient(), rows, cv=[split], params=dict(values), return_estimator=True)
    received = found["estimator"][0].metadata_
    return [name for name, value in values.items() if received[name] is not value]


def can_fit_step_by_step(estimator: Any, metadata: Mapping[str, Any]) -> bool:
    """Say whether it is a Pipeline whose steps get weights at most, and get them as they are.

    Other metadata, such as validation rows, may have to pass through the steps: only `Pipeline.fit` knows.
    """
    if type(estimator) is not Pipeline or "sample_weight" in (estimator.transform_input or ()):
        return False
    if not get_config()["enable_metadata_routing"]:
        prefixes = tuple(f"{step}__" for step, _ in estimator.steps)
        return all(name.startswith(prefixes) and name.endswith("__sample_weight") for name in metadata)
    if not metadata:
        return True
    routed = process_routing(estimator, "fit", **metadata)
    received = {name for methods in routed.values() for arguments in methods.values() for name in arguments}
    return received <= {"sample_weight"}


def step_weights(pipeline: Pipeline, step: str, weights: Params) -> Mapping[str, Params]:
    """Return the keyword arguments that a Pipeline's `fit` would pass to each method of one step."""
    if weights and get_config()["enable_metadata_routing"]:
        return process_routing(pipeline, "fit", **weights)[step]
    own = without_prefix(weights, f"{step}__")
    return {"fit": own, "fit_transform": own}


def without_prefix(params: Params, prefix: str) -> dict[str, Any]:
    return {name.removeprefix(prefix): value for name, value in params.items() if name.startswith(prefix)}
