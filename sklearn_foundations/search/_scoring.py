"""How a search scores a model on some of the user's rows."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.metrics import get_scorer

from sklearn_foundations._core.types import Indices, Samples
from sklearn_foundations._inputs.missing import renumbered
from sklearn_foundations._inputs.samples import count, take
from sklearn_foundations.linear import LinearSVMClassifier, LogisticClassifier
from sklearn_foundations.svm import KernelNuSVC, KernelSVC

Scorer = Callable[..., Any]

#: Their `score` is the accuracy.
CLASSIFIERS = (KernelSVC, KernelNuSVC, LinearSVMClassifier, LogisticClassifier)
TAKES_NO_WEIGHTS = "unexpected keyword argument 'sample_weight'"


def is_sklearns(scorer: object) -> bool:
    """Say whether it is a name, or from ``make_scorer``: those only ask a model for predictions."""
    return isinstance(scorer, str | type(get_scorer("accuracy")))


def unweighted(scorer: object) -> Warning:
    return UserWarning(f"The scorer {scorer!r} takes no sample_weight, so its scores are unweighted.")


@dataclass(frozen=True)
class Scoring:
    """A scorer, with the targets and keyword arguments for all the user's rows."""

    #: Or one for each metric.
    scorer: Scorer | dict[str, Scorer]
    y: Any
    n_rows: int
    metadata: Mapping[str, Any]
    #: Whether it only predicts the rows that it is given. It can then do without the Pipeline around them.
    only_predicts: bool
    #: Whether it is a classifier's accuracy, with no metadata but the weights.
    is_accuracy: bool = False

    def score(self, model: Any, X: Samples, rows: Indices | slice, cautions: list[Warning]) -> Any:
        """Return the score of X, which stands for `rows`. Add to `cautions` what the user should know."""
        metadata = for_rows(self.metadata, rows, self.n_rows)
        truth = [] if self.y is None else [take(self.y, rows)]
        with renumbered(None if isinstance(rows, slice) else rows):
            if self.is_accuracy and type(model) in CLASSIFIERS and np.ndim(truth[0]) == 1:
                # scikit-learn's scorer checks the labels anew, which takes as long as a small fit.
                is_right = model.predict(X) == np.asarray(truth[0])
                return np.average(is_right, weights=metadata.get("sample_weight"))
            call = partial(_call, arguments=(model, X, *truth), metadata=metadata, cautions=cautions)
            if isinstance(self.scorer, dict):
                return {name: call(scorer) for name, scorer in self.scorer.items()}
            return call(self.scorer)


def _call(
    scorer: Scorer, arguments: tuple[Any, ...], metadata: dict[str, Any], cautions: list[Warning]
) -> Any:
    try:
        return scorer(*arguments, **metadata)
    except TypeError as error:
        if not (TAKES_NO_WEIGHTS in str(error) and "sample_weight" in metadata):
            raise
    cautions.append(unweighted(scorer))
    return scorer(*arguments, **{name: value for name, value in metadata.items() if name != "sample_weight"})


def as_number(score: Any) -> float:
    score = score.item() if hasattr(score, "item") and np.size(score) == 1 else score
    if not hasattr(score, "__float__") or np.ndim(score) > 0:
        raise ValueError(f"scoring must return a number; got {score!r}.")
    return float(score)


def for_rows(metadata: Mapping[str, Any], rows: Indices | slice, n_rows: int) -> dict[str, Any]:
    """As in scikit-learn, a sequence that is as long as the data has an entry for each row."""

    def part(value: Any) -> Any:
        value = np.asarray(value) if hasattr(value, "__array__") and not hasattr(value, "shape") else value
        is_sequence = isinstance(value, list | tuple | range) or len(getattr(value, "shape", ())) > 0
        return take(value, rows) if is_sequence and count(value) == n_rows else value

    return {name: part(value) for name, value in metadata.items()}
