"""Writing a traced JAX function as an ONNX graph.

Each primitive becomes the operators that mean the same. A few jitted functions are known by name, and become
one fused operator: `dense`, `layer_norm`, `gelu`, `softmax` and `doubled`. A graph names its weights and does
not hold them: `Weights` gives the array for each name.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np
from jax.extend.core import ClosedJaxpr, JaxprEqn, Literal
from onnx import GraphProto, ModelProto, TensorProto, helper

Value = Any
"""The name of a tensor in the graph, or an array that is known beforehand."""

OPSET, IR_VERSION = 21, 10
CONTRIBUTED = "com.microsoft"
WEIGHT_STEPS = 64
"""AVX2 adds two products of a byte and a weight in 16 bits. With weights this small, that cannot overflow."""
LEAST_ROUNDED = 2**23
"""A dense layer of fewer multiplications than this stays in float32."""
SAME_MEANING = {
    "abs": "Abs", "add": "Add", "and": "And", "cos": "Cos", "div": "Div", "eq": "Equal", "exp": "Exp",
    "ge": "GreaterOrEqual", "gt": "Greater", "le": "LessOrEqual", "logistic": "Sigmoid", "lt": "Less",
    "max": "Max", "min": "Min", "mul": "Mul", "neg": "Neg", "not": "Not", "sin": "Sin", "sub": "Sub",
}  # fmt: skip
NEAREST = {"mode": "nearest", "coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
REDUCTIONS = {"reduce_max": "ReduceMax", "reduce_sum": "ReduceSum"}


class Graph:
    """If it is `rounded`, its large dense layers multiply 8-bit integers."""

    def __init__(self, *, rounded: bool) -> None:
        self._rounded = rounded
        self._weights: dict[str, np.ndarray] = {}
        opsets = helper.make_opsetid("", OPSET), helper.make_opsetid(CONTRIBUTED, 1)
        self._model = ModelProto(ir_version=IR_VERSION, opset_import=opsets, graph=GraphProto(name="kernel"))
        self._graph = self._model.graph

    def input(self, like: np.ndarray) -> str:
        name = f"input{len(self._graph.input)}"
        self._graph.input.append(helper.make_tensor_value_info(name, _kind(like.dtype), like.shape))
        return name

    def weight(self, like: np.ndarray) -> str:
        """The name of the next weight."""
        self._weights[name := f"weight.{len(self._weights)}"] = like
        return name

    def call(self, function: ClosedJaxpr, arguments: Sequence[Value]) -> list[Value]:
        jaxpr = function.jaxpr
        values = dict(zip((*jaxpr.constvars, *jaxpr.invars), (*function.consts, *arguments), strict=True))

        def value(atom: Any) -> Value:
            kind = atom.aval.dtype
            return np.asarray(atom.val, kind) if isinstance(atom, Literal) else values[atom]

        for equation in jaxpr.eqns:
            results = self._equation(equation, *map(value, equation.invars))
            values.update(
                zip(equation.outvars, results if isinstance(results, list) else [results], strict=True)
            )
        return [value(atom) for atom in jaxpr.outvars]

    def model(self, outputs: Sequence[Value]) -> bytes:
        for output in outputs:
            self._graph.output.add(name=self._node("Identity", output))
        for name in sorted(
            {name for node in self._graph.node for name in node.input if name.startswith("weight.")}
        ):
            array = self._weights[".".join(name.split(".")[:2])]
            forms = {"bytes": (array.shape[::-1], np.int8), "scales": (array.shape[:1], np.float32)}
            shape, dtype = forms.get(name.split(".")[-1], (array.shape, array.dtype))
            tensor = self._graph.initializer.add(
                name=name, dims=shape, data_type=_kind(np.dtype(dtype)), data_location=TensorProto.EXTERNAL
            )
            tensor.external_data.add(key="location", value="memory")
        return self._model.SerializeToString()

    def _equation(self, equation: JaxprEqn, *given: Value) -> Value | list[Value]:
        name, params, node = equation.primitive.name, equation.params, self._node
        shapes: list[tuple[int, ...]] = [atom.aval.shape for atom in equation.invars]  # type: ignore[attr-defined]
        result: Any = equation.outvars[0].aval
        match params["name"] if name == "jit" else name:
            case "dense":
                return self._dense(math.prod(shapes[0]) * shapes[1][0], *given)
            case "layer_norm":
                return node("LayerNormalization", *given[:3], epsilon=float(given[3]))
            case "gelu":
                return node("Gelu", *given)
            case "softmax":
                return node("Softmax", *given)
            case "doubled":
                return node("Resize", given[0], "", np.array([1, 1, 2, 2], np.float32), **NEAREST)
            case _ if name == "jit":
                return self.call(params["jaxpr"], given)
            case "max" if not isinstance(given[1], str) and not np.any(given[1]):
                return node("Relu", given[0])
            case _ if name in SAME_MEANING:
                return node(SAME_MEANING[name], *given)
            case _ if name in REDUCTIONS:
                return node(REDUCTIONS[name], *given, _integers(params["axes"]), keepdims=0)
            case "argmax":
                return node(
                    "Cast", node("ArgMax", *given, axis=params["axes"][0], keepdims=0), to=TensorProto.INT32
                )
            case "convert_element_type":
                if isinstance(given[0], str):
                    return node("Cast", *given, to=_kind(result.dtype))
                return np.asarray(given[0], result.dtype)
            case "select_n":
                if result.dtype == bool:
                    raise NotImplementedError("ONNX Runtime does not choose between bool arrays")
                return node("Where", given[0], given[2], given[1])
            case "reshape" | "squeeze":
                return self._reshaped(given[0], result.shape)
            case "transpose":
                return self._transposed(given[0], shapes[0], params["permutation"])
            case "broadcast_in_dim":
                sides = dict(zip(params["broadcast_dimensions"], shapes[0], strict=True))
                shape = tuple(sides.get(axis, 1) for axis in range(result.ndim))
                ranked = self._reshaped(given[0], shape)
                return ranked if shape == result.shape else node("Expand", ranked, _integers(result.shape))
            case "concatenate":
                return node("Concat", *given, axis=params["dimension"])
            case "slice":
                steps = params["strides"] or [1] * result.ndim
                bounds = params["start_indices"], params["limit_indices"], range(result.ndim), steps
                return node("Slice", *given, *map(_integers, bounds))
            case "pad" if not any(inner for *_, inner in params["padding_config"]):
                before, after, _ = zip(*params["padding_config"], strict=True)
                return (
                    node("Pad", given[0], _integers(before + after), given[1])
                    if any(before + after)
                    else given[0]
                )
            case "dot_general":
                return self._reshaped(
                    self._product(given, shapes, *params["dimension_numbers"]), result.shape
                )
            case "conv_general_dilated":
                layout, pads = params["dimension_numbers"], np.transpose(params["padding"]).ravel().tolist()
                image = node("Transpose", given[0], perm=layout.lhs_spec)
                kernel = node("Transpose", given[1], perm=layout.rhs_spec)
                groups, strides = params["feature_group_count"], params["window_strides"]
                filtered = node("Conv", image, kernel, pads=pads, strides=strides, group=groups)
                return node("Transpose", filtered, perm=np.argsort(layout.out_spec).tolist())
        raise NotImplementedError(f"there is no ONNX form of {equation}")

    def _dense(self, products: int, x: Value, weight: Value, *bias: Value) -> Value:
        if self._rounded and products >= LEAST_ROUNDED and str(weight) in self._weights:
            rounded = f"{weight}.bytes", f"{weight}.scales"
            return self._node("DynamicQuantizeMatMul", x, *rounded, "", *bias, domain=CONTRIBUTED)
        product = self._node("MatMul", x, self._node("Transpose", weight))
        return self._node("Add", product, *bias) if bias else product

    def _product(
        self, given: Sequence[Value], shapes: Sequence[tuple[int, ...]], summed: Any, batch: Any
    ) -> Value:
        """A general product, as one of (batch, rows, summed) and (batch, summed, columns)."""
        operands = []
        for side, (operand, shape) in enumerate(zip(given, shapes, strict=True)):
            free = [axis for axis in range(len(shape)) if axis not in (*summed[side], *batch[side])]
            groups = (batch[side], summed[side], free) if side else (batch[side], free, summed[side])
            ordered = self._node("Transpose", operand, perm=[axis for group in groups for axis in group])
            sides = tuple(math.prod(shape[axis] for axis in group) for group in groups)
            operands.append(
                ordered if all(len(group) == 1 for group in groups) else self._reshaped(ordered, sides)
            )
        return self._node("MatMul", *operands)

    def _transposed(self, value: Value, shape: tuple[int, ...], order: Sequence[int]) -> Value:
        """Moving only axes of length 1 needs no copy."""
        long = [axis for axis in order if shape[axis] > 1]
        if long == sorted(long):
            return self._reshaped(value, tuple(shape[axis] for axis in order))
        return self._node("Transpose", value, perm=order)

    def _reshaped(self, value: Value, shape: tuple[int, ...]) -> Value:
        return (
            self._node("Reshape", value, _integers(shape))
            if isinstance(value, str)
            else np.reshape(value, shape)
        )

    def _node(self, operator: str, *given: Value, **attributes: Any) -> str:
        name, inputs = f"node{len(self._graph.node)}", list(map(self._name, given))
        self._graph.node.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def _name(self, value: Value) -> str:
        if isinstance(value, str):
            return value
        name, array = f"constant{len(self._graph.initializer)}", np.asarray(value)
        self._graph.initializer.add(
            name=name, dims=array.shape, data_type=_kind(array.dtype), raw_data=array.tobytes()
        )
        return name


class Weights:
    """The arrays that graphs name: a weight, or a matrix's transpose in int8 and each output's scale."""

    def __init__(self, arrays: Sequence[np.ndarray]) -> None:
        self._arrays = arrays
        self._rounded = functools.cache(lambda index: _rounded(arrays[index]))

    def of(self, model: bytes) -> dict[str, np.ndarray]:
        tensors = ModelProto.FromString(model).graph.initializer
        return {tensor.name: self._named(tensor.name) for tensor in tensors if tensor.external_data}

    def _named(self, name: str) -> np.ndarray:
        _, index, *form = name.split(".")
        return self._rounded(int(index))[form[0]] if form else np.asarray(self._arrays[int(index)], order="C")


def _rounded(matrix: np.ndarray) -> dict[str, np.ndarray]:
    scales = np.maximum(np.maximum(matrix.max(1), -matrix.min(1)), 1e-12) / WEIGHT_STEPS
    return {"bytes": cv2.transpose(np.rint(matrix / scales[:, None]).astype(np.int8)), "scales": scales}


def _integers(values: Sequence[int]) -> np.ndarray:
    return np.array(values, np.int64)


def _kind(dtype: np.dtype) -> int:
    return helper.np_dtype_to_tensor_dtype(dtype)
