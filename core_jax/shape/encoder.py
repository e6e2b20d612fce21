"""The image encoder: Hiera (Ryali et al., ICML 2023) and its feature pyramid."""

from __future__ import annotations

import dataclasses
import itertools
import math
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import DTypeLike

from core_jax.image.window import Size
from core_jax.shape import positions
from core_jax.shape.layers import Checkpoint, Linear, Norm, attend, convolve, gelu, perceptron, spread

TILE = 8
"""In the first two stages every attention window is one tile of the picture, first this many tokens wide."""
STAGE_WINDOWS = (8, 4, 14, 7)
"""The side of each stage's attention window, in tokens. A stage's first block has the stage's before."""
PATCH = 4
PIXEL_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
PIXEL_SPREAD = np.array([0.229, 0.224, 0.225], np.float32) * 255


@jax.tree_util.register_static
@dataclasses.dataclass(frozen=True)
class Hiera:
    """The size of the encoder.

    `stages` are the numbers of blocks in each, and `global_blocks` attend to the whole picture. Each stage
    after the first begins by doubling the channels and halving the grid.
    """

    stages: tuple[int, int, int, int]
    global_blocks: tuple[int, ...]
    head_width: int

    @staticmethod
    def of(names: Iterable[str]) -> Hiera:
        """The published size whose checkpoint has arrays of these names."""
        count = sum(".backbone.blocks." in name and name.endswith("qkv.weight") for name in names)
        return {sum(size.stages): size for size in (TINY, SMALL, BASE_PLUS)}[count]

    @property
    def stage_starts(self) -> list[int]:
        return list(itertools.accumulate(self.stages[:-1]))

    @property
    def tiled_blocks(self) -> int:
        return self.stage_starts[1] + 1

    def window(self, block: int) -> int | None:
        """The side of a block's attention window in input tokens, or None if it attends to all."""
        stage = sum(block > start for start in self.stage_starts)
        return None if block in self.global_blocks else STAGE_WINDOWS[stage]


TINY = Hiera((1, 2, 7, 2), (5, 7, 9), 96)
SMALL = Hiera((1, 2, 11, 2), (7, 10, 13), 96)
BASE_PLUS = Hiera((2, 3, 16, 3), (12, 16, 20), 56)


class Encoding(NamedTuple):
    """float32 features at a quarter (32 channels), an eighth (64) and a sixteenth (256) of a picture's size.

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
    perceptron: tuple[Linear, Linear]
    shortcut: Linear | None


class Weights(NamedTuple):
    size: Hiera
    patches: Linear
    background: Any
    tile: Any
    blocks: tuple[Block, ...]
    pyramid: tuple[Linear, ...]
    no_memory: Any


def read(checkpoint: Checkpoint, size: Hiera, *, lean: bool = False) -> Weights:
    """A `lean` encoder lacks the last block."""
    trunk = checkpoint / "vision_encoder.backbone"
    pyramid = [checkpoint.linear(f"vision_encoder.neck.convs.{i}") for i in (3, 2, 1, 0)]
    for level in (0, 1):
        pyramid[level] = pyramid[level].then(checkpoint.linear(f"mask_decoder.conv_s{level}"))
    return Weights(
        size,
        trunk.linear("patch_embed.projection"),
        trunk["pos_embed"][0].transpose(1, 2, 0),
        trunk["pos_embed_window"][0].transpose(1, 2, 0),
        tuple(
            _read_block(trunk / f"blocks.{i}", i in size.stage_starts, size.head_width)
            for i in range(sum(size.stages) - lean)
        ),
        tuple(pyramid),
        checkpoint["no_memory_embedding"],
    )


def _read_block(block: Checkpoint, pools: bool, head_width: int) -> Block:
    """Softmax ignores the keys' bias, and passes the values' bias on to the next layer.

    Without them a window's padding is all zeros, and goes through no layer.
    """
    joint, mix = block.linear("attn.qkv"), block.linear("attn.proj")
    width = len(mix.bias)
    queries, keys, values = (joint.outputs(slice(i * width, (i + 1) * width)) for i in range(3))
    return Block(
        block.norm("layer_norm1"),
        queries.scaled(head_width**-0.5),
        keys._replace(bias=None),
        values._replace(bias=None),
        mix._replace(bias=mix.bias + mix.weight @ values.bias),
        block.norm("layer_norm2"),
        (block.linear("mlp.proj_in"), block.linear("mlp.proj_out")),
        block.linear("proj") if pools else None,
    )


@jax.jit
def encode(weights: Weights, picture: Array) -> Encoding:
    """`picture` is (H, W, 3) uint8 RGB, with sides that are multiples of 32."""
    size, across = weights.size, picture.shape[1] // (PATCH * TILE)
    tiles = _cut(_embedded(weights, picture), (TILE, TILE))
    quarter, eighth, x = (_joined(level, across) for level in _through_tiles(weights, tiles))
    for index in range(size.tiled_blocks, len(weights.blocks)):
        if index in size.stage_starts:
            sixteenth = weights.pyramid[2](x)
        x = _block(weights.blocks[index], x, size.window(index), size.head_width)
    plain = sixteenth + weights.pyramid[3](x).repeat(2, 0).repeat(2, 1)
    return Encoding(quarter, eighth, plain, plain + spread(weights.no_memory, plain))


def _embedded(weights: Weights, picture: Array) -> Array:
    """(H / 4, W / 4, channels): the first tokens, which know their places."""
    rows, columns = picture.shape[0] // PATCH, picture.shape[1] // PATCH
    normal = (picture.reshape(-1, 3 * PATCH * TILE) - np.tile(PIXEL_MEAN, (1, PATCH * TILE))) / np.tile(
        PIXEL_SPREAD, (1, PATCH * TILE)
    )
    down, across = map(positions.bicubic, weights.background.shape, (rows, columns))
    place = jnp.einsum("yh,xw,hwc->yxc", down, across, weights.background, precision="highest")
    place = place.reshape(rows // TILE, TILE, -1, TILE, place.shape[-1]) + weights.tile[None, :, None]
    return convolve(weights.patches, normal.reshape(picture.shape), PATCH, padding=3) + place.reshape(
        rows, columns, -1
    )


def _through_tiles(weights: Weights, tiles: Array) -> list[Array]:
    """For each tile, its part of the two fine levels and the tokens that go on to the later blocks."""
    x = tiles.reshape(len(tiles) * TILE, TILE, -1)
    outputs: list[Array] = []
    for index in range(weights.size.tiled_blocks):
        if index in weights.size.stage_starts:
            outputs.append(weights.pyramid[len(outputs)](x))
        x = _block(weights.blocks[index], x, weights.size.window(index), weights.size.head_width)
    return [column.reshape(len(tiles), -1, *column.shape[1:]) for column in (*outputs, x)]


@partial(jax.jit, static_argnames=("window", "head_width"))
def _block(block: Block, x: Array, window: int | None, head_width: int) -> Array:
    normal = block.before_attention(x)
    queries, keys, values = block.queries(normal), block.keys(normal), block.values(normal)
    if block.shortcut is not None:
        x, queries = _pooled(block.shortcut(normal)), _pooled(queries)
    sides = (window, window) if window else (keys.shape[0], keys.shape[1])
    x += block.mix(_attend_in_windows(queries, keys, values, sides, head_width, block.mix.weight.dtype))
    return x + perceptron(block.perceptron, block.before_perceptron(x), gelu)


def _attend_in_windows(
    queries: Array, keys: Array, values: Array, window: Size, head_width: int, dtype: DTypeLike
) -> Array:
    """Windows that the grid's edge cuts short are filled up with zeros."""
    step = len(keys) // len(queries)
    asking = _cut(queries, (window[0] // step, window[1] // step))
    keyed, valued = (_by_head(_cut(tokens, window), head_width) for tokens in (keys, values))
    seen = attend(_by_head(asking, head_width), keyed, valued, dtype)
    seen = seen.reshape(len(asking), -1, *seen.shape[1:]).swapaxes(1, 2).reshape(asking.shape)
    return _joined(seen, math.ceil(keys.shape[1] / window[1]))[: queries.shape[0], : queries.shape[1]]


def _pooled(x: Array) -> Array:
    rows, columns, channels = x.shape
    halved = x.reshape(rows // 2, 2, -1).max(1)
    return halved.reshape(-1, 2, channels).max(1).reshape(rows // 2, columns // 2, channels)


def _cut(x: Array, size: Size) -> Array:
    """(H, W, C) to (n, h, w, C), row by row, padded with zeros."""
    x = jnp.pad(x, ((0, -x.shape[0] % size[0]), (0, -x.shape[1] % size[1]), (0, 0)))
    x = x.reshape(x.shape[0] // size[0], size[0], x.shape[1] // size[1], size[1], -1)
    return x.swapaxes(1, 2).reshape(-1, *size, x.shape[-1])


def _joined(parts: Array, across: int) -> Array:
    """The inverse of `_cut`, with `across` parts in a row."""
    _, _, width, channels = parts.shape
    return parts.reshape(-1, across, *parts.shape[1:]).swapaxes(1, 2).reshape(-1, across * width, channels)


def _by_head(parts: Array, head_width: int) -> Array:
    """(n, h, w, C) to (n × heads, h × w, head width)."""
    tokens = parts.shape[1] * parts.shape[2]
    return parts.reshape(len(parts), tokens, -1, head_width).swapaxes(1, 2).reshape(-1, tokens, head_width)
