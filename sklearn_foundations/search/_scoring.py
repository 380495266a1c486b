"""How a search scores a model on some of the user's rows."""

from collections.abc import Callable, Mapping
from functools import partial
from threading import Lock
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.metrics import check_scoring, get_scorer
from sklearn.pipeline import Pipeline

from sklearn_foundations._core.types import Indices, Samples
from sklearn_foundations._inputs.samples import take
from sklearn_foundations.linear import LinearSVMClassifier, LogisticClassifier
from sklearn_foundations.search._metadata import Metadata, Params
from sklearn_foundations.svm import KernelNuSVC, KernelSVC

Scorer = Callable[..., Any]

#: Their `score` is the accuracy.
CLASSIFIERS = (KernelSVC, KernelNuSVC, LinearSVMClassifier, LogisticClassifier)
#: A name, or what ``make_scorer`` returns.
SKLEARN_SCORERS = (str, type(get_scorer("accuracy")))
TAKES_NO_WEIGHTS = "unexpected keyword argument 'sample_weight'"


class Scoring:
    """The user's `scoring`, with the targets and the scorer's keyword arguments for all the rows."""

    def __init__(self, estimator: Any, scoring: Any, y: Any, metadata: Metadata, raises: bool) -> None:
        self._y = y
        self._metadata = metadata
        #: Whether a failure ends the search.
        self.raises = raises
        self.scorer = check_scoring(estimator, scoring, raise_exc=raises)
        listed = listed_metrics(scoring)
        self.metrics = {name: check_scoring(estimator, one) for name, one in listed.items()}
        is_routed = bool(metadata.values) and get_config()["enable_metadata_routing"]
        self._is_accuracy = scoring in (None, "accuracy") and y is not None and not is_routed
        #: Whether it only asks for predictions, so that it needs neither the Pipeline nor the real samples.
        self.only_predicts = all(isinstance(one, SKLEARN_SCORERS) for one in listed.values() or [scoring])
        if scoring is None:
            # A Pipeline's own score routes metadata to its steps.
            self.only_predicts = not (is_routed and isinstance(estimator, Pipeline))

    def score(
        self, model: Any, X: Samples, rows: Indices, warn: Callable[[Warning], None], lock: Lock
    ) -> Any:
        """Score X, which stands for `rows`. A scorer need not be thread-safe, so it runs under `lock`."""
        metadata = self._metadata.for_rows(rows)
        truth = [] if self._y is None else [take(self._y, rows)]
        if self._is_accuracy and type(model) in CLASSIFIERS and np.ndim(truth[0]) == 1:
            # scikit-learn's scorer checks the labels anew, which takes as long as a small fit.
            return np.average(model.predict(X) == np.asarray(truth[0]), weights=metadata.get("sample_weight"))
        call = partial(call_scorer, metadata=metadata, warn=warn)
        with lock:
            if self.metrics and metadata and not get_config()["enable_metadata_routing"]:
                # Some of the metrics may take weights, and others not.
                weighted = {name: partial(call, scorer) for name, scorer in self.metrics.items()}
                return check_scoring(scoring=weighted, raise_exc=self.raises)(model, X, *truth)
            return call(self.scorer, model, X, *truth)


def listed_metrics(scoring: Any) -> dict[str, Any]:
    if isinstance(scoring, list | tuple | set):
        return {name: name for name in scoring}
    return dict(scoring) if isinstance(scoring, Mapping) else {}


def call_scorer(scorer: Scorer, *arguments: Any, metadata: Params, warn: Callable[[Warning], None]) -> Any:
    """A scorer gets the weights unless it refuses them. If it takes `**kwargs`, only a call can tell."""
    try:
        return scorer(*arguments, **metadata)
    except TypeError as error:
        if not (TAKES_NO_WEIGHTS in str(error) and "sample_weight" in metadata):
            raise
    warn(UserWarning(f"The scorer {scorer!r} takes no sample_weight, so its scores are unweighted."))
    return scorer(*arguments, **{name: value for name, value in metadata.items() if name != "sample_weight"})


def as_number(score: Any) -> float:
    score = score.item() if hasattr(score, "item") and np.size(score) == 1 else score
    if not hasattr(score, "__float__") or np.ndim(score) > 0:
        raise ValueError(f"scoring must return a number; got {score!r}.")
    return float(score)
