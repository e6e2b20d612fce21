"""The network's building blocks, and reading their weights from the published checkpoint.

Channels come last. Products take their operands in the weights' format and add up in float32;
everything between products is float32.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike, DTypeLike

MASKED = -1e30
"""Added to an attention score, this leaves a key out exactly."""


class Linear(NamedTuple):
    """`x @ weight + bias`. A convolution's weight has a row for each (row, column, channel) of its kernel."""

    weight: Any
    bias: Any

    def __call__(self, x: Array) -> Array:
        flat = product("ti,io->to", x.reshape(-1, x.shape[-1]), self.weight, self.weight.dtype)
        return (flat + self.bias[None]).reshape(*x.shape[:-1], -1)

    def then(self, other: Linear) -> Linear:
        """One layer that does this and then the other."""
        return Linear(self.weight @ other.weight, self.bias @ other.weight + other.bias)

    def outputs(self, index: slice | np.ndarray) -> Linear:
        return Linear(self.weight[:, index], self.bias[index])

    def scaled(self, factor: float | np.ndarray) -> Linear:
        return Linear(self.weight * factor, self.bias * factor)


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
        return Linear(np.moveaxis(weight, 1, -1).reshape(len(weight), -1).T, self[f"{name}.bias"])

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
        jnp.asarray(left, dtype),
        jnp.asarray(right, dtype),
        preferred_element_type=jnp.float32,
        precision=lax.Precision.HIGHEST if dtype == jnp.float32 else None,
    )


def spread(channels: Array, like: Array) -> Array:
    """A vector with the rank of `like`, along its last axis."""
    return channels.reshape((1,) * (like.ndim - 1) + (-1,))


def gelu(x: Array) -> Array:
    return 0.5 * x * (1 + lax.erf(x * math.sqrt(0.5)))


def relu(x: Array) -> Array:
    return jnp.maximum(x, 0.0)


def perceptron(layers: Sequence[Linear], x: Array) -> Array:
    """Dense layers with a ReLU between each and the next."""
    for layer in layers[:-1]:
        x = relu(layer(x))
    return layers[-1](x)


def attend(queries: Array, keys: Array, values: Array, dtype: DTypeLike, bias: Array | None = None) -> Array:
    """Softmax attention over (batch, tokens, channels), with queries already scaled and a bias for each key."""
    scores = product("bqc,bkc->bqk", queries, keys, dtype)
    if bias is not None:
        scores += spread(bias, scores)
    weights = jnp.exp(scores - scores.max(-1, keepdims=True))
    return product("bqk,bkc->bqc", weights, values, dtype) / weights.sum(-1, keepdims=True)


def convolve(layer: Linear, x: Array, stride: int, padding: int = 0) -> Array:
    """A square convolution of (H, W, C), with zeros around it."""
    side = math.isqrt(len(layer.weight) // x.shape[-1])
    x = jnp.pad(x.astype(layer.weight.dtype), ((padding, padding), (padding, padding), (0, 0)))
    rows, columns = x.shape[0] - side + 1, x.shape[1] - side + 1
    taps = [x[i : i + rows : stride, j : j + columns : stride] for i in range(side) for j in range(side)]
    return layer(jnp.concatenate(taps, -1))
