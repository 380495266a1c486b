"""Writing an ONNX graph as formulas. All arithmetic is in float64, which data far from the origin needs."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from sklearn_foundations._core.types import Indices

#: Protocol buffers hold no more.
MAX_BYTES = 2**31


def _operator(name: str, is_reflected: bool = False) -> Callable[["Tensor", Any], "Tensor"]:
    return lambda self, other: self.graph.apply(name, *((other, self) if is_reflected else (self, other)))


@dataclass(frozen=True)
class Tensor:
    """A value in a graph. It mixes with numbers and arrays, and broadcasts, as an array does."""

    graph: "Graph"
    name: str

    __add__, __sub__, __rsub__ = _operator("Add"), _operator("Sub"), _operator("Sub", is_reflected=True)
    __mul__, __truediv__, __matmul__ = _operator("Mul"), _operator("Div"), _operator("MatMul")
    __gt__, __lt__ = _operator("Greater"), _operator("Less")
    # Makes an array on the left leave the operation to the tensor.
    __array_ufunc__ = None

    def apply(self, operator: str, *others: Any, **attributes: Any) -> "Tensor":
        return self.graph.apply(operator, self, *others, **attributes)

    def take(self, positions: Any, axis: int = 1) -> "Tensor":
        return self.apply("Gather", np.asarray(positions, dtype=np.int64), axis=axis)

    def reshape(self, *shape: int) -> "Tensor":
        return self.apply("Reshape", np.array(shape, dtype=np.int64))

    def sum(self, length: int, keepdims: bool = False) -> "Tensor":
        """Sum the last axis. A product is written alike in every operator set, and ReduceSum is not."""
        return self @ np.ones((length, 1) if keepdims else length)

    def as_numbers(self) -> "Tensor":
        return self.apply("Cast", to=TensorProto.DOUBLE)

    def by_row(self, function: Callable[["Tensor"], "Tensor"]) -> "Tensor":
        """Apply a function to one row after another, so that only one row's terms are held at a time."""
        body = Graph(self.graph.new_name)
        row = Tensor(body, body.new_name())
        ends = (
            [helper.make_tensor_value_info(end.name, TensorProto.DOUBLE, [None])]
            for end in (row, function(row))
        )
        inputs, outputs = ends
        loop = helper.make_graph(body.nodes, row.name, inputs, outputs, body.constants)
        return self.apply("Scan", body=loop, num_scan_inputs=1)


class Graph:
    """Collects nodes and constants."""

    def __init__(self, new_name: Callable[[], str]) -> None:
        self.new_name = new_name
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def apply(self, operator: str, *inputs: Any, **attributes: Any) -> Tensor:
        names = [(one if isinstance(one, Tensor) else self.constant(one)).name for one in inputs]
        self.nodes.append(helper.make_node(operator, names, [name := self.new_name()], **attributes))
        return Tensor(self, name)

    def constant(self, values: Any) -> Tensor:
        self.constants.append(numpy_helper.from_array(np.asarray(values), name := self.new_name()))
        return Tensor(self, name)


class OperatorGraph(Graph):
    """The graph of one estimator, between the variables that skl2onnx gives it."""

    def __init__(self, scope: Any, operator: Any, model: Any) -> None:
        numbers, prefix = count(), scope.get_unique_variable_name(operator.full_name)
        super().__init__(lambda: f"{prefix}_{next(numbers)}")
        self._inputs, self._outputs = list(operator.inputs), operator.outputs
        self.width: int = getattr(model, "n_features_in_", 0)
        names = [one.raw_name for one in self._inputs]
        expected = list(getattr(model, "feature_names_in_", []))
        if len(names) > 1 and sorted(names) == sorted(expected):
            self._inputs = [self._inputs[names.index(name)] for name in expected]
        shapes = [one.type.shape for one in self._inputs]
        if self.width and not (len(shapes) in (1, self.width) and all(self._fits(shape) for shape in shapes)):
            raise ValueError(
                f"{type(model).__name__} was fitted on {self.width} columns, but the input is {shapes}. "
                f"Declare one input of shape [None, {self.width}], or one of shape [None, 1] for each column."
            )

    def _fits(self, shape: list[int | None]) -> bool:
        return not shape or shape[1:] in ([None], [self.width // len(self._inputs)])

    def read(self, columns: Indices) -> Tensor:
        """Return some columns of the samples. A data frame has an input for each."""
        inputs = [Tensor(self, one.full_name) for one in self._inputs]
        if len(inputs) > 1:
            return self.apply("Concat", *(inputs[column].as_numbers() for column in columns), axis=1)
        is_whole = np.array_equal(columns, np.arange(self.width))
        return (inputs[0] if is_whole else inputs[0].take(columns)).as_numbers()

    def zeros(self) -> Tensor:
        """Return a column with a zero for each sample."""
        n_rows = self.apply("Shape", Tensor(self, self._inputs[0].full_name)).take([0], axis=0)
        return n_rows.apply("ConstantOfShape").as_numbers().reshape(-1, 1)

    def write(self, container: Any, results: list[Tensor]) -> None:
        """End the graph with these results, in the outputs' types, and hand it to skl2onnx."""
        for result, output in zip(results, self._outputs, strict=True):
            kind = output.type.to_onnx_type().tensor_type.elem_type
            last = helper.make_node("Cast", [result.name], [output.full_name], to=kind)
            is_text = kind == TensorProto.STRING
            self.nodes.append(helper.make_node("Identity", last.input, last.output) if is_text else last)
        for constant in self.constants:
            content = list(constant.string_data) or constant
            container.add_initializer(constant.name, constant.data_type, list(constant.dims), content)
        for node in self.nodes:
            attributes = {one.name: helper.get_attribute_value(one) for one in node.attribute}
            container.add_node(
                node.op_type, list(node.input), list(node.output), name=node.output[0], **attributes
            )
