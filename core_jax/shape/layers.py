"""The network's building blocks, and reading their weights from the published checkpoint.

Channels come last. Products take their operands in the weights' format and add up in float32;
everything between products is float32.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike, DTypeLike

MASKED = -1e30
"""Added to an attention score, this leaves a key out exactly."""
PIECE_LIMIT = 2_700_000
"""The most numbers in one intermediate array. Kept this small, a call's scratch memory is reused by the
allocator; past 32 MB it is mapped and faulted in afresh on every call."""
NORMAL_REACH = 4.2
NORMAL_SERIES = (
    0.398465887, -0.06552825, 9.29826268e-3, -9.50667055e-4,
    6.6892067e-5, -3.03803587e-6, 7.94174092e-8, -9.01814792e-10,
)  # fmt: skip
"""A minimax fit in x, x³, x⁵... to the normal distribution function less a half, a half at the reach."""


class Linear(NamedTuple):
    """`x @ weight.T + bias`. A convolution has a column for each (row, column, channel) of its kernel."""

    weight: Any
    bias: Any

    def __call__(self, x: Array) -> Array:
        flat = product("ti,oi->to", x.reshape(-1, x.shape[-1]), self.weight, self.weight.dtype)
        return (flat if self.bias is None else flat + self.bias[None]).reshape(*x.shape[:-1], -1)

    def then(self, other: Linear) -> Linear:
        """One layer that does this and then the other."""
        return Linear(other.weight @ self.weight, other.weight @ self.bias + other.bias)

    def outputs(self, index: slice | np.ndarray) -> Linear:
        return Linear(self.weight[index], self.bias[index])

    def scaled(self, factor: float | np.ndarray) -> Linear:
        """With every output multiplied by one factor, or each by its own."""
        factor = np.asarray(factor, np.float32)
        return Linear(self.weight * factor[..., None], self.bias * factor)


class Norm(NamedTuple):
    """Layer normalisation over the last axis."""

    gain: Any
    bias: Any

    def __call__(self, x: Array, epsilon: float = 1e-6) -> Array:
        centred = x - x.mean(-1, keepdims=True)
        unit = centred * lax.rsqrt(jnp.square(centred).mean(-1, keepdims=True) + epsilon)
        return unit * spread(self.gain, x) + spread(self.bias, x)


class Checkpoint:
    """The published float32 arrays whose names start with a prefix."""

    def __init__(self, arrays: Mapping[str, np.ndarray], prefix: str = "") -> None:
        self._arrays, self._prefix = arrays, prefix

    def __truediv__(self, name: str) -> Checkpoint:
        return Checkpoint(self._arrays, f"{self._prefix}{name}.")

    def __getitem__(self, name: str) -> np.ndarray:
        return self._arrays[self._prefix + name]

    def linear(self, name: str) -> Linear:
        """A dense layer or a convolution."""
        weight = self[f"{name}.weight"]
        return Linear(np.moveaxis(weight, 1, -1).reshape(len(weight), -1), self[f"{name}.bias"])

    def norm(self, name: str) -> Norm:
        return Norm(self[f"{name}.weight"], self[f"{name}.bias"])

    def head(self, name: str) -> tuple[Linear, ...]:
        """A perceptron of three layers."""
        return tuple(self.linear(f"{name}.{part}") for part in ("proj_in", "layers.0", "proj_out"))


def on_device(weights: Any, dtype: DTypeLike) -> Any:
    """A tree of weights on the default device, with each `Linear`'s matrix in the given format."""

    def converted(node: Any) -> Any:
        return node._replace(weight=node.weight.astype(dtype)) if isinstance(node, Linear) else node

    return jax.device_put(jax.tree.map(converted, weights, is_leaf=lambda node: isinstance(node, Linear)))


def product(subscripts: str, left: ArrayLike, right: ArrayLike, dtype: DTypeLike) -> Array:
    """A float32 `einsum` of two operands rounded to `dtype`."""
    return jnp.einsum(
        subscripts,
        _rounded(jnp.asarray(left), dtype),
        _rounded(jnp.asarray(right), dtype),
        preferred_element_type=jnp.float32,
        precision=lax.Precision.HIGHEST if dtype == jnp.float32 else None,
    )


def _rounded(x: Array, dtype: DTypeLike) -> Array:
    """bfloat16 is the upper half of float32. On a CPU this rounds to it in under half the time of a cast."""
    if x.dtype != jnp.float32 or dtype != jnp.bfloat16:
        return x.astype(dtype)
    upper = (lax.bitcast_convert_type(x, jnp.uint32) + np.uint32(0x8000)) >> 16
    return lax.bitcast_convert_type(upper.astype(jnp.uint16), dtype)


def spread(channels: Array, like: Array) -> Array:
    """A vector with the rank of `like`, along its last axis."""
    return channels.reshape((1,) * (like.ndim - 1) + (-1,))


def in_pieces(function: Callable[..., Any], *arrays: Array, room: int) -> Any:
    """`function(*arrays)`, where it treats each index of their first axis alone, in `room` numbers."""
    length = len(arrays[0])
    count = math.ceil(length / max(PIECE_LIMIT // room, 1))
    if count == 1:
        return function(*arrays)
    padded = [jnp.pad(array, [(0, -length % count)] + [(0, 0)] * (array.ndim - 1)) for array in arrays]
    results = lax.map(lambda piece: function(*piece), [p.reshape(count, -1, *p.shape[1:]) for p in padded])
    return jax.tree.map(lambda result: result.reshape(-1, *result.shape[2:])[:length], results)


def gelu(x: Array) -> Array:
    return 0.5 * x * (1 + lax.erf(x * math.sqrt(0.5)))


def rough_gelu(x: Array) -> Array:
    """`gelu` to within 1e-4, at half the cost."""
    near = jnp.clip(x, -NORMAL_REACH, NORMAL_REACH)
    square = near * near
    series = NORMAL_SERIES[-1] * square + NORMAL_SERIES[-2]
    for coefficient in NORMAL_SERIES[-3::-1]:
        series = series * square + coefficient
    return x * (0.5 + near * series)


def gelu_perceptron(layers: Sequence[Linear], x: Array) -> Array:
    """Rounding to bfloat16 hides the error of `rough_gelu`."""
    return perceptron(layers, x, gelu if layers[-1].weight.dtype == jnp.float32 else rough_gelu)


def relu(x: Array) -> Array:
    return jnp.maximum(x, 0.0)


def perceptron(layers: Sequence[Linear], x: Array, activation: Callable[[Array], Array] = relu) -> Array:
    """Dense layers along the last axis, with an activation between each and the next."""

    def through(tokens: Array) -> Array:
        for layer in layers[:-1]:
            tokens = activation(layer(tokens))
        return layers[-1](tokens)

    flat = in_pieces(through, x.reshape(-1, x.shape[-1]), room=len(layers[0].weight))
    return flat.reshape(*x.shape[:-1], -1)


def attend(queries: Array, keys: Array, values: Array, dtype: DTypeLike, bias: Array | None = None) -> Array:
    """Softmax attention over (batch, tokens, channels), with scaled queries and a bias for each key."""

    def answer(keys: Array, values: Array, asking: Array) -> Array:
        scores = product("bqc,bkc->bqk", asking.swapaxes(0, 1), keys, dtype)
        if bias is not None:
            scores += spread(bias, scores)
        weights = jnp.exp(scores - scores.max(-1, keepdims=True))
        seen = product("bqk,bkc->bqc", weights, values, dtype) / weights.sum(-1, keepdims=True)
        return seen.swapaxes(0, 1)

    def batches(queries: Array, keys: Array, values: Array) -> Array:
        room = keys.shape[0] * keys.shape[1]
        return in_pieces(partial(answer, keys, values), queries.swapaxes(0, 1), room=room).swapaxes(0, 1)

    return in_pieces(batches, queries, keys, values, room=queries.shape[1] * keys.shape[1])


def convolve(layer: Linear, x: Array, stride: int, padding: int = 0) -> Array:
    """A square convolution of (H, W, C), with zeros around it."""
    side = math.isqrt(layer.weight.shape[1] // x.shape[-1])
    x = jnp.pad(x, ((padding, padding), (padding, padding), (0, 0)))
    rows, columns = x.shape[0] - side + 1, x.shape[1] - side + 1
    taps = [x[i : i + rows : stride, j : j + columns : stride] for i in range(side) for j in range(side)]
    return layer(jnp.concatenate(taps, -1))
