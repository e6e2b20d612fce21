"""The image encoder: Hiera-tiny (Ryali et al., ICML 2023) and its feature pyramid."""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from core_jax.shape import positions
from core_jax.shape.layers import Checkpoint, Linear, Norm, attend, convolve, gelu, spread
from core_jax.window import Size

WINDOWS = ((8,), (8, 4), (4, 14, None, 14, None, 14, None), (14, 7))
"""For each block of each stage, the side of its attention window in input tokens; None attends to all."""
HEAD_WIDTH = 96
PIXEL_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
PIXEL_SPREAD = np.array([0.229, 0.224, 0.225], np.float32) * 255


class Encoding(NamedTuple):
    """A picture's float32 features, at a quarter (32 channels), an eighth (64) and a sixteenth (256) of its size.

    `plain` knows of no object. `conditioned`, which the decoder reads, is the same after `Network.recall`.
    """

    quarter: Array
    eighth: Array
    plain: Array
    conditioned: Array

    @property
    def size(self) -> Size:
        """The picture's height and width."""
        return 4 * self.quarter.shape[0], 4 * self.quarter.shape[1]


class Block(NamedTuple):
    """A stage's first block has a `shortcut`: it doubles the channels and halves the grid."""

    before_attention: Norm
    queries: Linear
    keys: Linear
    values: Linear
    mix: Linear
    before_perceptron: Norm
    widen: Linear
    narrow: Linear
    shortcut: Linear | None


class Weights(NamedTuple):
    patches: Linear
    background: Any
    tile: Any
    stages: tuple[tuple[Block, ...], ...]
    pyramid: tuple[Linear, ...]
    no_memory: Any


def read(checkpoint: Checkpoint) -> Weights:
    trunk = checkpoint / "vision_encoder.backbone"
    stages, first = [], 0
    for windows in WINDOWS:
        blocks = [trunk / f"blocks.{first + i}" for i in range(len(windows))]
        stages.append(tuple(_read_block(b, pools=first > 0 and i == 0) for i, b in enumerate(blocks)))
        first += len(windows)
    pyramid = [checkpoint.linear(f"vision_encoder.neck.convs.{i}") for i in (3, 2, 1, 0)]
    for level in (0, 1):
        pyramid[level] = pyramid[level].then(checkpoint.linear(f"mask_decoder.conv_s{level}"))
    return Weights(
        trunk.linear("patch_embed.projection"),
        trunk["pos_embed"][0].transpose(1, 2, 0),
        trunk["pos_embed_window"][0].transpose(1, 2, 0),
        tuple(stages),
        tuple(pyramid),
        checkpoint["no_memory_embedding"],
    )


def _read_block(block: Checkpoint, pools: bool) -> Block:
    """Softmax ignores the keys' bias, and passes the values' bias on to the next layer.

    Without them a window's padding is all zeros, and need not go through any layer.
    """
    joint, mix = block.linear("attn.qkv"), block.linear("attn.proj")
    width = len(mix.bias)
    queries, keys, values = (joint.outputs(slice(i * width, (i + 1) * width)) for i in range(3))
    return Block(
        block.norm("layer_norm1"),
        queries.scaled(HEAD_WIDTH**-0.5),
        keys._replace(bias=np.zeros_like(keys.bias)),
        values._replace(bias=np.zeros_like(values.bias)),
        mix._replace(bias=mix.bias + values.bias @ mix.weight),
        block.norm("layer_norm2"),
        block.linear("mlp.proj_in"),
        block.linear("mlp.proj_out"),
        block.linear("proj") if pools else None,
    )


@jax.jit
def encode(weights: Weights, picture: Array) -> Encoding:
    """`picture` is (H, W, 3) uint8 RGB, with sides that are multiples of 32."""
    pixels = (picture.astype(jnp.float32) - PIXEL_MEAN[None, None]) / PIXEL_SPREAD[None, None]
    x = convolve(weights.patches, pixels, stride=4, padding=3)
    rows, columns = x.shape[:2]
    x += positions.stretched(weights.background, (rows, columns))
    x += jnp.tile(weights.tile, (rows // len(weights.tile), columns // len(weights.tile), 1))
    levels = []
    for blocks, windows, lateral in zip(weights.stages, WINDOWS, weights.pyramid, strict=True):
        for block, window in zip(blocks, windows, strict=True):
            x = _block(block, x, window)
        levels.append(lateral(x))
    plain = levels[2] + levels[3].repeat(2, 0).repeat(2, 1)
    return Encoding(levels[0], levels[1], plain, plain + spread(weights.no_memory, plain))


@partial(jax.jit, static_argnames="window")
def _block(block: Block, x: Array, window: int | None) -> Array:
    normal = block.before_attention(x)
    queries, keys, values = block.queries(normal), block.keys(normal), block.values(normal)
    key_window = query_window = (window, window) if window else (x.shape[0], x.shape[1])
    if block.shortcut is not None:
        x, queries = _pooled(block.shortcut(normal)), _pooled(queries)
        query_window = (key_window[0] // 2, key_window[1] // 2)
    seen = attend(
        _windows(queries, query_window),
        _windows(keys, key_window),
        _windows(values, key_window),
        block.mix.weight.dtype,
    )
    x += block.mix(_joined(seen, query_window, x.shape))
    return x + block.narrow(gelu(block.widen(block.before_perceptron(x))))


def _pooled(x: Array) -> Array:
    return jnp.maximum(jnp.maximum(x[::2, ::2], x[::2, 1::2]), jnp.maximum(x[1::2, ::2], x[1::2, 1::2]))


def _windows(x: Array, window: Size) -> Array:
    """(H, W, C) to (windows × heads, tokens, `HEAD_WIDTH`), padded with zeros."""
    x = jnp.pad(x, ((0, -x.shape[0] % window[0]), (0, -x.shape[1] % window[1]), (0, 0)))
    x = x.reshape(x.shape[0] // window[0], window[0], x.shape[1] // window[1], window[1], -1, HEAD_WIDTH)
    return x.transpose(0, 2, 4, 1, 3, 5).reshape(-1, window[0] * window[1], HEAD_WIDTH)


def _joined(x: Array, window: Size, shape: tuple[int, ...]) -> Array:
    """The inverse of `_windows`."""
    down, across = -(-shape[0] // window[0]), -(-shape[1] // window[1])
    x = x.reshape(down, across, -1, *window, HEAD_WIDTH).transpose(0, 3, 1, 4, 2, 5)
    return x.reshape(down * window[0], across * window[1], -1)[: shape[0], : shape[1]]
