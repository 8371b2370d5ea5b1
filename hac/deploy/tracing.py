"""Runs code that was written for NumPy on torch's tensors, so that it can be traced."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.lib.mixins import NDArrayOperatorsMixin

# NumPy's functions that torch has under another name, or with other arguments.
OTHERWISE: dict[str, Callable[..., Any]] = {
    "rint": torch.round,
    "equal": torch.eq,
    "invert": torch.logical_not,
    "bitwise_and": torch.logical_and,
    "bitwise_or": torch.logical_or,
    "logical_and.reduce": lambda flags, axis: flags.float().amin(axis) > 0,
    "concatenate": lambda parts, axis=0: torch.cat([p for p in parts if p.numel()], axis),
    "norm": lambda values, axis, keepdims=False: values.square().sum(axis, keepdims).sqrt(),
    "amax": lambda values, axis, keepdims=False: values.amax(axis, keepdims),
    "amin": lambda values, axis, keepdims=False: values.amin(axis, keepdims),
    "sum": lambda values, axis, keepdims=False: values.sum(axis, keepdims),
}
ARITHMETIC = ("add", "subtract", "multiply", "matmul", "greater", "sum")


def tensor(value: Any) -> Any:
    """Floats are single, as the graph's inputs are."""
    if isinstance(value, Traced):
        return value.tensor
    if isinstance(value, list | tuple):
        return [tensor(each) for each in value]
    array = np.asarray(float(value) if type(value) is int else value)
    return torch.tensor(array.astype(np.float32) if array.dtype.kind == "f" else array)


def _index(key: Any) -> Any:
    if isinstance(key, tuple):
        return tuple(map(_index, key))
    return tensor(np.asarray(key, int)) if isinstance(key, list | np.ndarray) else key


class Traced(NDArrayOperatorsMixin):
    """A tensor that passes for an array, as far as `hac.acting` can tell."""

    dtype = np.dtype(np.float32)

    def __init__(self, value: torch.Tensor) -> None:
        self.tensor, self.shape = value, tuple(value.shape)

    def _call(self, name: str, arguments: Any, options: dict[str, Any]) -> "Traced":
        options.pop("out", None)  # `a += b` binds the result to `a` all the same
        function = OTHERWISE.get(name) or getattr(torch, name)
        values = list(map(tensor, arguments))
        if name in ARITHMETIC:  # in ONNX, truth values do not count as numbers
            values = [value.float() for value in values]
        return Traced(function(*values, **options))

    def __array_ufunc__(self, ufunc: Any, method: str, *arguments: Any, **options: Any) -> "Traced":
        name = ufunc.__name__ + ("" if method == "__call__" else f".{method}")
        return self._call(name, arguments, options)

    def __array_function__(self, function: Any, _: Any, arguments: Any, options: Any) -> "Traced":
        return self._call(function.__name__, arguments, options)

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, key: Any) -> "Traced":
        return Traced(self.tensor[_index(key)])

    def __setitem__(self, key: Any, value: Any) -> None:
        self.tensor = self.tensor.clone()
        self.tensor[_index(key)] = tensor(value)

    def take(self, entries: Any, axis: int) -> "Traced":
        if not len(entries):
            return Traced(self.tensor.narrow(axis, 0, 0))
        return Traced(self.tensor.index_select(axis, tensor(np.mod(entries, self.shape[axis]))))

    def sum(self, axis: int, keepdims: bool = False) -> "Traced":
        return self._call("sum", [self], {"axis": axis, "keepdims": keepdims})

    def clip(self, low: float, high: float) -> "Traced":
        return Traced(self.tensor.clamp(low, high))

    def reshape(self, *shape: int) -> "Traced":
        return Traced(self.tensor.reshape(*shape))

    def astype(self, kind: Any, copy: bool = True) -> "Traced":
        return Traced(self.tensor.float())

    def any(self) -> bool:
        """A graph has no branches, so what might be needed is always worked out."""
        return True

    def copy(self) -> "Traced":
        return Traced(self.tensor)
