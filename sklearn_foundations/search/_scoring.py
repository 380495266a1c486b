"""How a search scores a model on some of the user's rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.metrics import check_scoring, get_scorer

from sklearn_foundations._core.types import Indices, Samples
from sklearn_foundations._inputs.missing import renumbered
from sklearn_foundations._inputs.samples import take
from sklearn_foundations.linear import LinearSVMClassifier, LogisticClassifier
from sklearn_foundations.search._metadata import Metadata
from sklearn_foundations.svm import KernelNuSVC, KernelSVC

Scorer = Callable[..., Any]

#: Their `score` is the accuracy.
CLASSIFIERS = (KernelSVC, KernelNuSVC, LinearSVMClassifier, LogisticClassifier)
TAKES_NO_WEIGHTS = "unexpected keyword argument 'sample_weight'"


def is_sklearns(scorer: object) -> bool:
    """Say whether it is a name, or from ``make_scorer``: those only ask a model for predictions."""
    return isinstance(scorer, str | type(get_scorer("accuracy")))


@dataclass(frozen=True)
class Scoring:
    """A scorer, with the targets and keyword arguments for all the user's rows."""

    scorer: Scorer
    y: Any
    metadata: Metadata
    #: Whether it only predicts the rows that it is given. It can then do without the Pipeline around them.
    only_predicts: bool
    #: Whether it is a classifier's accuracy, with no metadata but the weights.
    is_accuracy: bool = False
    #: The scorers that it joins, if the user listed several; and whether one that fails ends the search.
    metrics: Mapping[str, Scorer] = field(default_factory=dict)
    raises: bool = False

    def score(self, model: Any, X: Samples, rows: Indices, cautions: list[Warning]) -> Any:
        """Return the score of X, which stands for `rows`. Add to `cautions` what the user should know."""
        metadata = self.metadata.for_rows(rows)
        truth = [] if self.y is None else [take(self.y, rows)]
        call = partial(call_scorer, metadata=metadata, cautions=cautions)
        with renumbered(rows):
            if self.is_accuracy and type(model) in CLASSIFIERS and np.ndim(truth[0]) == 1:
                # scikit-learn's scorer checks the labels anew, which takes as long as a small fit.
                is_right = model.predict(X) == np.asarray(truth[0])
                return np.average(is_right, weights=metadata.get("sample_weight"))
            if self.metrics and metadata and not get_config()["enable_metadata_routing"]:
                # Some of the metrics may take weights, and others not.
                weighted = {name: partial(call, scorer) for name, scorer in self.metrics.items()}
                return check_scoring(scoring=weighted, raise_exc=self.raises)(model, X, *truth)
            return call(self.scorer, model, X, *truth)


def call_scorer(scorer: Scorer, *arguments: Any, metadata: Mapping[str, Any], cautions: list[Warning]) -> Any:
    """A scorer gets the weights unless it refuses them. One that passes on `**kwargs` shows that only so."""
    try:
        return scorer(*arguments, **metadata)
    except TypeError as error:
        if not (TAKES_NO_WEIGHTS in str(error) and "sample_weight" in metadata):
            raise
    cautions.append(
        UserWarning(f"The scorer {scorer!r} takes no sample_weight, so its scores are unweighted.")
    )
    return scorer(*arguments, **{name: value for name, value in metadata.items() if name != "sample_weight"})


def as_number(score: Any) -> float:
    score = score.item() if hasattr(score, "item") and np.size(score) == 1 else score
    if not hasattr(score, "__float__") or np.ndim(score) > 0:
        raise ValueError(f"scoring must return a number; got {score!r}.")
    return float(score)
