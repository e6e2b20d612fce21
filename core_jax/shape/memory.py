"""The memory encoder: a picture's features and the object's mask become something to recall later."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from core_jax.image.window import Size
from core_jax.shape.layers import Checkpoint, Linear, Norm, convolve, filtered, gelu, perceptron, spread

MEMORY_CHANNELS, POINTER_CHANNELS = 64, 256
MASK_RANGE = 10.0
"""The encoder reads a mask as running from minus this to plus this."""


class Memory(NamedTuple):
    """One frame of one object. Its arrays stay on the network's device.

    `features` is (H / 16, W / 16, 64) float32 and `pointer` (256,) float32. `valid` is a () bool,
    false in a slot that holds nothing yet.
    """

    features: np.ndarray
    pointer: np.ndarray
    valid: np.ndarray

    @classmethod
    def blank(cls, size: Size) -> Memory:
        """An empty slot, for windows of the given size."""
        features = np.zeros((size[0] // 16, size[1] // 16, MEMORY_CHANNELS), np.float32)
        return cls(features, np.zeros(POINTER_CHANNELS, np.float32), np.array(False))


class Fuser(NamedTuple):
    """A ConvNeXt block. `kernel` is (7, 7, channels): one filter a channel."""

    kernel: Any
    kernel_bias: Any
    norm: Norm
    perceptron: tuple[Linear, Linear]


class Weights(NamedTuple):
    shrink: tuple[tuple[Linear, Norm], ...]
    from_mask: Linear
    from_picture: Linear
    fusers: tuple[Fuser, ...]
    project: Linear
    hidden: Any
    no_object: Any


def read(checkpoint: Checkpoint) -> Weights:
    part = checkpoint / "memory_encoder"
    shrink = [part / f"mask_downsampler.layers.{i}" for i in range(4)]
    return Weights(
        tuple((layer.linear("conv"), layer.norm("layer_norm")) for layer in shrink),
        part.linear("mask_downsampler.final_conv"),
        part.linear("feature_projection"),
        tuple(_read_fuser(part / f"memory_fuser.layers.{i}") for i in range(2)),
        part.linear("projection"),
        checkpoint["occlusion_spatial_embedding_parameter"],
        checkpoint["no_object_pointer"][0],
    )


def _read_fuser(part: Checkpoint) -> Fuser:
    return Fuser(
        part["depthwise_conv.weight"][:, 0].transpose(1, 2, 0),
        part["depthwise_conv.bias"],
        part.norm("layer_norm"),
        (part.linear("pointwise_conv1"), part.linear("pointwise_conv2").scaled(part["scale"])),
    )


@jax.jit
def memorise(weights: Weights, features: Array, mask: Array, pointer: Array) -> tuple[Array, Array]:
    """A `Memory`'s features and pointer, from (h, w, 256) features and a (16h, 16w) float32 mask in 0..1."""
    x = (MASK_RANGE * (2 * mask - 1))[..., None]
    for layer, norm in weights.shrink:
        x = gelu(norm(convolve(layer, x, stride=2, padding=1)))
    x = weights.from_mask(x) + weights.from_picture(features)
    for fuser in weights.fusers:
        x = _fused(fuser, x)
    present = mask.max() > 0
    x = weights.project(x) + jnp.where(present, 0, spread(weights.hidden, x))
    return x, jnp.where(present, pointer, weights.no_object)


@jax.jit
def _fused(fuser: Fuser, x: Array) -> Array:
    blurred = filtered(x, fuser.kernel[:, :, None], 1, len(fuser.kernel) // 2) + spread(fuser.kernel_bias, x)
    return x + perceptron(fuser.perceptron, fuser.norm(blurred), gelu)
