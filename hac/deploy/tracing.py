"""Runs code that was written for NumPy on stand-ins for arrays, and records it as ONNX nodes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import onnx
from numpy.lib.mixins import NDArrayOperatorsMixin

from hac.arrays import Array

OPSET = 18
# Every value is a float32, and truth values are 0 and 1. So `and` is Min, and `or` is Max.
OPERATORS = {
    **{name: name.title() for name in ("add", "sqrt", "exp", "log", "sin", "cos", "tanh")},
    **{"subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow", "matmul": "MatMul"},
    "arctan": "Atan",
    **{"negative": "Neg", "absolute": "Abs", "rint": "Round", "minimum": "Min", "maximum": "Max"},
    **{"bitwise_and": "Min", "bitwise_or": "Max", "logical_and": "Min", "logical_or": "Max"},
}
COMPARISONS = {
    **{"equal": "Equal", "greater": "Greater", "greater_equal": "GreaterOrEqual"},
    **{"less": "Less", "less_equal": "LessOrEqual"},
}
REDUCTIONS = {"sum": "ReduceSum", "norm": "ReduceL2", "amax": "ReduceMax", "amin": "ReduceMin"}
REDUCTIONS["logical_and.reduce"] = "ReduceMin"


def _arctan2(y: Any, x: Any) -> Any:
    """By the half angle, in whichever of its two forms does not divide by nearly 0."""
    length = np.sqrt(x * x + y * y) + 1e-12
    return 2 * np.arctan(np.where(x >= 0, y / (length + x), (length - x) / (y + 1e-20)))


REWRITTEN: dict[str, Callable[..., Any]] = {
    "arctan2": _arctan2,
    "invert": lambda flags: 1 - flags,
    "square": lambda values: values * values,
    "log1p": lambda values: np.log(1 + values),
}


class Recording:
    """The nodes and the constants of a graph, in the order in which they are needed."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def add(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        """The name of the new node's output. Inputs are names, `Traced` values or constants."""
        names = [self._name(each) for each in inputs]
        output = output or f"{operator}_{len(self.nodes)}"
        self.nodes.append(onnx.helper.make_node(operator, names, [output], **attributes))
        return output

    def _name(self, value: Any) -> str:
        if isinstance(value, str | Traced):
            return value if isinstance(value, str) else value.name
        self.constants.append(onnx.numpy_helper.from_array(value, f"given_{len(self.constants)}"))
        return self.constants[-1].name

    def include(self, model: onnx.ModelProto, inputs: "Traced") -> "Traced":
        """The one output of another model, for these inputs."""
        graph = onnx.compose.add_prefix(model, f"part_{len(self.nodes)}_").graph
        self.add("Identity", inputs, output=graph.input[0].name)
        self.nodes += graph.node
        self.constants += graph.initializer
        shape = [each.dim_value for each in graph.output[0].type.tensor_type.shape.dim]
        return Traced(self, graph.output[0].name, shape)


def _operand(value: Any) -> Any:
    return value if isinstance(value, Traced) else np.asarray(value, np.float32)


class Traced(NDArrayOperatorsMixin):
    """A value of a graph that passes for an array, as far as `hac.runtime` can tell."""

    dtype = np.dtype(np.float32)

    def __init__(self, recording: Recording, name: str, shape: Sequence[int]) -> None:
        self.recording, self.name, self.shape = recording, name, tuple(shape)

    def __array_ufunc__(self, ufunc: Any, method: str, *arguments: Any, **options: Any) -> Any:
        options.pop("out", None)  # `a += b` binds the result to `a` all the same
        name = ufunc.__name__ + ("" if method == "__call__" else f".{method}")
        return self._apply(name, *arguments, **options)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> Any:
        if function in (np.concatenate, np.stack):
            parts, *rest = arguments
            return self._moved(lambda *each: function(each, *rest, **options), *parts)
        return self._apply(function.__name__, *arguments, **options)

    def _apply(self, name: str, *arguments: Any, **options: Any) -> Any:
        if name in REDUCTIONS:
            return self._reduced(REDUCTIONS[name], *arguments[1:], **options)
        if name in REWRITTEN:
            return REWRITTEN[name](*arguments)
        add, operands = self.recording.add, [_operand(each) for each in arguments]
        if name in OPERATORS:
            output = add(OPERATORS[name], *operands)
        elif name in COMPARISONS:
            output = add("Cast", add(COMPARISONS[name], *operands), to=onnx.TensorProto.FLOAT)
        elif name == "where":
            output = add("Where", add("Cast", operands[0], to=onnx.TensorProto.BOOL), *operands[1:])
        else:
            return NotImplemented  # NumPy then names the function in its error
        blanks = [np.zeros(each.shape) for each in operands]
        shaped = np.matmul(*blanks) if name == "matmul" else np.broadcast(*blanks)
        return Traced(self.recording, output, shaped.shape)

    def _reduced(self, operator: str, axis: int, keepdims: bool = False) -> "Traced":
        axes = np.array([axis % len(self.shape)], np.int64)
        output = self.recording.add(operator, self, axes, keepdims=int(keepdims))
        return Traced(
            self.recording, output, np.zeros(self.shape).sum(axis, keepdims=keepdims).shape
        )

    def _moved(self, move: Callable[..., Array], *arguments: Any) -> Any:
        """Whatever only moves entries about is one Gather. NumPy works out its indices."""
        add, operands = self.recording.add, [_operand(each) for each in arguments]
        indices, first = [], 0
        for operand in operands:
            end = first + int(np.prod(operand.shape))
            indices.append(np.arange(first, end).reshape(operand.shape))
            first = end
        chosen = np.asarray(move(*indices), np.int64)
        if not chosen.size:
            return np.zeros(chosen.shape, np.float32)
        if len(operands) == 1 and np.array_equal(chosen.ravel(), indices[0].ravel()):
            output = add("Reshape", self, np.array(chosen.shape, np.int64))
            return Traced(self.recording, output, chosen.shape)
        flat = [
            add("Reshape", each, np.array([-1], np.int64)) for each in operands if all(each.shape)
        ]
        source = add("Concat", *flat, axis=0) if len(flat) > 1 else flat[0]
        return Traced(self.recording, add("Gather", source, chosen), chosen.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> Any:
        return self._moved(lambda entries: entries[key], self)

    def __setitem__(self, key: Any, value: Any) -> None:
        def assign(entries: Array, others: Array) -> Array:
            entries[key] = others
            return entries

        self.name = self._moved(assign, self, value).name

    def take(self, entries: Any, axis: int) -> Any:
        return self._moved(lambda own: own.take(np.asarray(entries, int), axis), self)

    def reshape(self, *shape: int) -> Any:
        return self._moved(lambda entries: entries.reshape(*shape), self)

    def sum(self, axis: int, keepdims: bool = False) -> "Traced":
        return self._reduced("ReduceSum", axis, keepdims)

    def clip(self, low: float, high: float) -> Any:
        return self._apply("minimum", self._apply("maximum", self, low), high)

    def any(self) -> bool:
        """A graph has no branches, so what might be needed is always worked out."""
        return True

    def copy(self) -> "Traced":
        return Traced(self.recording, self.name, self.shape)

    def astype(self, kind: Any, copy: bool = True) -> "Traced":
        return self.copy()
