"""Finding this package's estimators within others."""

from collections.abc import Iterator
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.ensemble import StackingClassifier, StackingRegressor, VotingClassifier, VotingRegressor
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import RANSACRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

import sklearn_foundations as sf
from sklearn_foundations.search._delegation import require_refit

PUBLIC = [getattr(sf, name) for name in sf.__all__]
OURS: tuple[Any, ...] = tuple(
    kind for kind in PUBLIC if isinstance(kind, type) and issubclass(kind, BaseEstimator)
)
#: Each of these predicts by the estimator in this attribute.
DELEGATES = {
    sf.KernelSVCCV: "best_estimator_",
    sf.PathSearchCV: "best_estimator_",
    GridSearchCV: "best_estimator_",
    RANSACRegressor: "estimator_",
    FrozenEstimator: "estimator",
}
#: skl2onnx takes the predictions of these even where their ``transform`` is meant.
PREDICT_AND_TRANSFORM = (StackingClassifier, StackingRegressor, VotingClassifier, VotingRegressor)


def is_chain(model: Any) -> bool:
    """Tell whether a model does no more than pass its input through some others, in turn."""
    return isinstance(model, Pipeline) or type(model) in DELEGATES


def steps_of(chain: Any) -> list[Any]:
    if isinstance(chain, Pipeline):
        return [step for _, step in chain.steps if step not in (None, "passthrough")]
    check_is_fitted(chain)
    if isinstance(chain, sf.PathSearchCV):
        require_refit(chain, "best_estimator_")
    return [getattr(chain, DELEGATES[type(chain)])]


def holds_ours(model: Any) -> bool:
    return any(isinstance(part, OURS) for part in _estimators_in(model))


def require_transformer(step: Any) -> None:
    for part in _estimators_in(step):
        if isinstance(part, PREDICT_AND_TRANSFORM):
            raise ValueError(
                f"{type(part).__name__} cannot be exported to ONNX as a transformer. Make it the last step, "
                "or ship the model by pickle or skops."
            )


def _estimators_in(model: Any) -> Iterator[Any]:
    """Yield a model and every estimator among its parameters and fitted attributes, at any depth."""
    waiting = [model]
    seen = set()
    while waiting:
        part = waiting.pop()
        if id(part) in seen:
            continue
        if isinstance(part, BaseEstimator):
            yield part
            inner = list(vars(part).values())
        elif isinstance(part, dict | list | tuple):
            inner = list(part.values() if isinstance(part, dict) else part)
        else:
            continue
        seen.add(id(part))
        waiting += inner
