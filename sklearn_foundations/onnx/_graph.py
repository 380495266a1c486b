"""Writing an ONNX graph as formulas. All arithmetic is in float64, which data far from the origin needs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import count
from math import prod
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper
from scipy.sparse import issparse

#: A protocol buffer holds 2 GiB. The rest is left for the nodes.
MAX_BYTES = 2**31 - 2**24
#: A block of rows holds about this many numbers at each step, so that it stays in the processor's cache.
BLOCK_NUMBERS = 2**17
#: With fewer rows, a matrix product spends its time reading the other factor.
LEAST_BLOCK_ROWS = 128
#: Earlier operator sets cannot pad a table by a computed number of rows.
LEAST_OPSET = 11


def integers(values: Any) -> Any:
    return np.asarray(values, dtype=np.int64)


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
        return self.apply("Gather", integers(positions), axis=axis)

    def pick_from(self, values: Any) -> "Tensor":
        """Return ``values[self]``."""
        return self.graph.apply("Gather", values, self)

    def reshape(self, *shape: int) -> "Tensor":
        return self.apply("Reshape", integers(shape))

    def sum(self, length: int, keepdims: bool = False) -> "Tensor":
        """Sum the last axis. A product is written alike in every operator set, and ReduceSum is not."""
        return self @ np.ones((length, 1) if keepdims else length)

    def argmax(self) -> "Tensor":
        """Of equal values, the first wins."""
        return self.apply("ArgMax", axis=1, keepdims=0)

    def as_numbers(self) -> "Tensor":
        return self.apply("Cast", to=TensorProto.DOUBLE)

    def as_integers(self) -> "Tensor":
        return self.apply("Cast", to=TensorProto.INT64)

    def n_rows(self) -> "Tensor":
        return self.apply("Shape").take([0], axis=0)

    def unless(self, is_bad: "Tensor", cause: str) -> "Tensor":
        """Return this tensor, or stop the call.

        ONNX has no assertion, but an index out of range is an error, and its message names the node.
        """
        zero = self.graph.apply("Gather", np.zeros(1), is_bad.as_integers(), label=cause)
        return self + zero

    def unless_nan_in(self, table: "Tensor") -> "Tensor":
        total = table.apply("ReduceSum", keepdims=0)
        # The difference is NaN if the total is NaN or infinite.
        is_finite = (total - total) < 1.0
        return self.unless(is_finite.apply("Not"), "The input contains NaN or infinity")

    def in_blocks(self, function: Callable[["Tensor"], "Tensor"], numbers_per_row: int) -> "Tensor":
        """Apply a function of a table to a few rows at a time, which bounds the memory that it needs.

        Scan takes one or more blocks of one size, so rows of zeros are added, and their results dropped.
        """
        most_rows = max(BLOCK_NUMBERS // max(numbers_per_row, 1), LEAST_BLOCK_ROWS)
        n_rows = self.n_rows()
        # An empty table is treated as one of two rows.
        last_row = (n_rows - integers(1)).apply("Abs")
        n_blocks = last_row / integers(most_rows) + integers(1)
        block_rows = last_row / n_blocks + integers(1)
        padded = self.apply("Pad", (n_blocks * block_rows - n_rows) * integers([0, 0, 1, 0]))
        blocks = padded.apply("Reshape", n_blocks.apply("Concat", block_rows, integers([-1]), axis=0))
        results = blocks._scan(function, rank=2).apply("Flatten", axis=2)
        return results.apply("Slice", integers([0]), n_rows)

    def by_row(self, function: Callable[["Tensor"], "Tensor"]) -> "Tensor":
        """Apply a function to one row of a block after another, so that only one row's terms are held."""
        return self._scan(function, rank=1)

    def _scan(self, function: Callable[["Tensor"], "Tensor"], rank: int) -> "Tensor":
        return self.apply("Scan", body=_Body(self.graph.file, function, rank), num_scan_inputs=1)


def side_by_side(tables: Iterable[Tensor]) -> Tensor:
    first, *others = tables
    return first.apply("Concat", *others, axis=1)


def logistic(log_odds: Tensor) -> Tensor:
    """Runtimes approximate their own Sigmoid, and lose small probabilities."""
    return ((log_odds * -1.0).apply("Exp") + 1.0).apply("Reciprocal")


class File:
    """What a graph shares with the bodies of its loops: the names and the bytes that are taken."""

    def __init__(self, prefix: str, n_bytes: int) -> None:
        self._names = (f"{prefix}_{number}" for number in count())
        self.n_bytes = n_bytes

    def new_name(self) -> str:
        return next(self._names)

    def require_room(self, n_bytes: int) -> None:
        if self.n_bytes + n_bytes > MAX_BYTES:
            raise ValueError(
                f"An ONNX file holds at most 2 GiB, and this model needs {self.n_bytes + n_bytes:,} bytes "
                "or more. Use fewer features, support vectors or kernels, or ship it by pickle or skops."
            )


@dataclass(frozen=True)
class _Node:
    operator: str
    inputs: list[str]
    outputs: list[str]
    name: str
    attributes: dict[str, Any]

    def written_attributes(self) -> dict[str, Any]:
        return {key: one.written() if isinstance(one, _Body) else one for key, one in self.attributes.items()}


class Graph:
    """Collects nodes and constants. It copies no constant until all are known to fit in the file."""

    def __init__(self, file: File) -> None:
        self.file = file
        self._nodes: list[_Node] = []
        self._constants: dict[str, Any] = {}

    def apply(self, operator: str, *inputs: Any, label: str = "", **attributes: Any) -> Tensor:
        names = [(one if isinstance(one, Tensor) else self.constant(one)).name for one in inputs]
        output = self.file.new_name()
        name = f"{label} ({output})" if label else output
        self._nodes.append(_Node(operator, names, [output], name, attributes))
        return Tensor(self, output)

    def constant(self, values: Any) -> Tensor:
        """A sparse table is stored with its zeros."""
        values = values if issparse(values) else np.asarray(values)
        n_bytes = prod(values.shape) * values.dtype.itemsize
        self.file.require_room(n_bytes)
        self.file.n_bytes += n_bytes
        name = self.file.new_name()
        self._constants[name] = values
        return Tensor(self, name)

    def _written_constants(self) -> Iterator[tuple[str, Any]]:
        for name, values in self._constants.items():
            yield name, numpy_helper.from_array(values.toarray() if issparse(values) else values)


class _Body(Graph):
    """The body of a loop: a function from one tensor to another of the same rank."""

    def __init__(self, file: File, function: Callable[[Tensor], Tensor], rank: int) -> None:
        super().__init__(file)
        self._argument = Tensor(self, file.new_name())
        self._result = function(self._argument)
        self._shape = [None] * rank

    def written(self) -> Any:
        nodes = []
        constants = []
        # The parts of a kernel often read the same support vectors, which are stored once.
        name_by_content: dict[bytes, str] = {}
        for name, constant in self._written_constants():
            first = name_by_content.setdefault(constant.SerializeToString(), name)
            if first == name:
                constant.name = name
                constants.append(constant)
            else:
                nodes.append(helper.make_node("Identity", [first], [name], name))
        for node in self._nodes:
            attributes = node.written_attributes()
            nodes.append(helper.make_node(node.operator, node.inputs, node.outputs, node.name, **attributes))
        argument = helper.make_tensor_value_info(self._argument.name, TensorProto.DOUBLE, self._shape)
        result = helper.make_tensor_value_info(self._result.name, TensorProto.DOUBLE, self._shape)
        return helper.make_graph(nodes, argument.name, [argument], [result], constants)


class OperatorGraph(Graph):
    """The graph of one of skl2onnx's operators. The container holds the rest of the model."""

    def __init__(self, scope: Any, operator: Any, container: Any) -> None:
        if container.target_opset_onnx < LEAST_OPSET:
            raise ValueError(f"This model needs target_opset={LEAST_OPSET} or later.")
        n_bytes = sum(part.ByteSize() for part in [*container.initializers, *container.nodes])
        super().__init__(File(scope.get_unique_variable_name(operator.full_name), n_bytes))
        self.scope = scope
        self.operator = operator
        self.container = container

    def assign(self, variable: Any, value: Tensor) -> None:
        """Give one of skl2onnx's variables its value. Numbers take the variable's type."""
        kind = variable.type.to_onnx_type().tensor_type.elem_type
        if kind in (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64):
            value = value.apply("Cast", to=kind)
        self._nodes.append(_Node("Identity", [value.name], [variable.full_name], self.file.new_name(), {}))

    def write(self) -> None:
        """Hand the graph to skl2onnx."""
        for name, constant in self._written_constants():
            content = list(constant.string_data) or constant
            self.container.add_initializer(name, constant.data_type, list(constant.dims), content)
        for node in self._nodes:
            attributes = node.written_attributes()
            self.container.add_node(node.operator, node.inputs, node.outputs, name=node.name, **attributes)
