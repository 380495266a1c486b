"""What any estimator offers in a graph: its methods of prediction, each applied to the estimator's inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from sklearn_foundations.onnx._graph import Tensor
from sklearn_foundations.onnx._inputs import Inputs


@dataclass
class Predictor:
    """Each method adds to the graph what the estimator's method of that name computes, as a table.

    A binary ``decision_function`` has one column. `member` makes the predictor of an inner estimator.
    """

    model: Any
    inputs: Inputs
    member: Callable[[Any, Inputs], "Predictor"]

    def winners(self) -> Tensor:
        """Return a vector with the position in ``classes_`` of each sample's label."""
        self.refuse("labels")

    def predict(self) -> Tensor:
        """A classifier's labels must be numbers here, as they are for the members of an ensemble."""
        return self.winners().pick_from(self.model.classes_.astype(np.float64)).reshape(-1, 1)

    def decision_function(self) -> Tensor:
        self.refuse("decision_function")

    def predict_proba(self) -> Tensor:
        self.refuse("predict_proba")

    def transform(self) -> Tensor:
        self.refuse("transform")

    def refuse(self, what: str) -> NoReturn:
        raise ValueError(
            f"This export needs the {what} of {type(self.model).__name__}, which cannot be exported to ONNX. "
            "Use one of this package's estimators in its place, or ship the model by pickle or skops."
        )


def is_positive(column: Tensor, threshold: float = 0.0) -> Tensor:
    """Return a binary classifier's winners. A score at the threshold gives the first class."""
    return (column > threshold).as_integers().reshape(-1)


def both_scores(column: Tensor) -> Tensor:
    return column * np.array([-1.0, 1.0])


def both_probabilities(column: Tensor) -> Tensor:
    return both_scores(column) + np.array([1.0, 0.0])


def labels_of(model: Any) -> Any:
    """Return the classes as ONNX holds them: strings, or else 64-bit integers."""
    classes = model.classes_.tolist()
    if all(isinstance(label, str) for label in classes):
        return np.array(classes)
    is_number = model.classes_.dtype.kind not in "mM"
    if is_number and all(map(_is_int64, classes)):
        return np.array([int(label) for label in classes], dtype=np.int64)
    raise ValueError(
        f"ONNX labels are strings or 64-bit integers, which cannot hold the classes of this "
        f"{type(model).__name__}: {model.classes_!r}. Fit it on y.astype(str)."
    )


def _is_int64(label: Any) -> bool:
    return (
        isinstance(label, int | float | np.number) and label == int(label) and -(2**63) <= int(label) < 2**63
    )
