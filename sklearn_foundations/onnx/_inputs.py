"""The samples that an estimator is given in a graph: one table, or one input for each column of a frame."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from skl2onnx.common.data_types import DoubleTensorType, FloatTensorType

from sklearn_foundations._core.types import Indices
from sklearn_foundations.onnx._graph import OperatorGraph, Tensor, side_by_side


def real_type(variables: Any) -> Any:
    """Results are float64 if an input is, and otherwise float32."""
    is_double = any(isinstance(one.type, DoubleTensorType) for one in variables)
    return DoubleTensorType if is_double else FloatTensorType


@dataclass(frozen=True)
class Inputs:
    """`variables` are skl2onnx's. `exact` holds the same table before it was rounded to their type."""

    graph: OperatorGraph
    variables: list[Any]
    width: int = 0
    exact: Tensor | None = None

    def for_model(self, model: Any) -> "Inputs":
        """Check the number of columns, and put those of a frame in the order that the model was fitted on."""
        variables = self.variables
        width = getattr(model, "n_features_in_", 0)
        names = [one.raw_name for one in variables]
        expected = list(getattr(model, "feature_names_in_", []))
        if len(names) > 1 and sorted(names) == sorted(expected):
            variables = [variables[names.index(name)] for name in expected]
        shapes = [one.type.shape for one in variables]
        do_fit = all(not shape or shape[1:] in ([None], [width // len(shapes)]) for shape in shapes)
        if width and not (len(shapes) in (1, width) and do_fit):
            raise ValueError(
                f"{type(model).__name__} was fitted on {width} columns, but the input is {shapes}. "
                f"Declare one input of shape [None, {width}], or one of shape [None, 1] for each column."
            )
        return Inputs(self.graph, variables, width, self.exact)

    def derived(self, table: Tensor, width: int) -> "Inputs":
        """Return the inputs that consist of a table computed in the graph."""
        kind = real_type(self.graph.operator.inputs)
        variable = self.graph.scope.declare_local_variable("table", kind([None, width]))
        self.graph.assign(variable, table)
        return Inputs(self.graph, [variable], width, table)

    def subset(self, columns: Indices) -> "Inputs":
        return self.derived(self.read(columns), len(columns))

    def table(self) -> Tensor:
        return self.read(np.arange(self.width))

    def zeros(self) -> Tensor:
        """Return a column with a zero for each sample."""
        return self._tensors()[0].n_rows().apply("ConstantOfShape").as_numbers().reshape(-1, 1)

    def read(self, columns: Indices) -> Tensor:
        """Return some columns as numbers. The others may hold anything."""
        tensors = self._tensors()
        if len(tensors) > 1:
            return side_by_side(tensors[column].as_numbers() for column in columns)
        is_whole = np.array_equal(columns, np.arange(self.width))
        return (tensors[0] if is_whole else tensors[0].take(columns)).as_numbers()

    def _tensors(self) -> list[Tensor]:
        if self.exact is not None:
            return [self.exact]
        return [Tensor(self.graph, one.full_name) for one in self.variables]
