"""Histograms of the object and its surroundings: over a whole window, and local along the outline."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, UInt8

COLOUR_BINS = (14, 8, 8)
"""Brightness, red against green, and yellow against blue."""
CHROMA_SCALE = 28.0
"""Chroma bins are finest within this many levels of grey, where most real colours lie."""
BIN_BLUR = 0.55
"""Local counts are blurred by this many bins."""
LOCAL_FLOOR = 2e-4
"""This share of a cell is added to the counts of both sides, so that an unseen value gives even odds."""
CELLS = 16
"""Local histograms are kept on a grid of this many cells a side."""


@jax.jit
def colour_bins(picture: UInt8[Array, "*k h w 3"]) -> Int[Array, "*k h w"]:
    """The bin of each pixel among `COLOUR_BINS`."""
    red, green, blue = (picture[..., channel].astype(jnp.float32) for channel in range(3))
    chroma = red - green, (red + green) / 2 - blue
    root = jnp.sqrt((red + green + blue) / 765)
    axes = [root * jnp.sqrt(root)]
    axes += [0.5 + 0.5 * value / (jnp.abs(value) + CHROMA_SCALE) * 1.2 for value in chroma]
    return binned(axes, COLOUR_BINS)


def rgb_bins(picture: Any, bins: int) -> Any:
    """The int32 bin of each pixel of a uint8 RGB picture, NumPy's or JAX's, in a cube of `bins` a side."""
    return binned([picture[..., channel].astype(np.float32) / 256 for channel in range(3)], (bins,) * 3)


def binned(axes: Sequence[Any], bins: tuple[int, ...]) -> Any:
    """The flat int32 bin of each pixel, from one NumPy or JAX array in 0..1 for each axis of a histogram."""
    index: Any = 0
    for values, count in zip(axes, bins, strict=True):
        index = index * count + (values * count).astype(np.int32).clip(0, count - 1)
    return index


def counted(index: Any, group: Any, weight: Any, shape: tuple[int, int]) -> Any:
    """The (groups, bins) sums of `weight` over the pixels of each group that fall in each bin.

    The three arrays have one shape. They are NumPy's, whose size may vary freely, or `index` is JAX's.
    """
    place, size = (group.astype(np.int32) * shape[1] + index).ravel(), shape[0] * shape[1]
    if isinstance(place, np.ndarray):
        return np.bincount(place, weight.ravel(), size).reshape(shape)
    return jnp.zeros(size).at[place].add(weight.ravel(), mode="promise_in_bounds").reshape(shape)


def smoothed(counts: Any, bins: tuple[int, ...], sigma: float) -> Any:
    """NumPy or JAX counts, whose last axis is flat bins, blurred by `sigma` bins along each of their axes."""
    across = functools.reduce(np.kron, [gaussian_matrix(count, sigma) for count in bins[1:]])
    blurred = (counts.reshape(-1, len(across)) @ across).reshape(-1, bins[0], len(across))
    along = counts.__array_namespace__().einsum("ab,nbr->nar", gaussian_matrix(bins[0], sigma), blurred)
    return along.reshape(counts.shape)


def local_counts(
    index: Int[Array, "*k n n"], inside: Array, weight: Float[Array, "*k n n"], bins: tuple[int, ...]
) -> Float[Array, "2 cells cells bins"]:
    """Weighted, smoothed counts of the surroundings (0) and the object (1) in each cell, over all k.

    They are shares of a cell's pixels.
    """
    cell = np.arange(index.shape[-1], dtype=np.int32) * CELLS // index.shape[-1]
    cells = jnp.broadcast_to(jnp.asarray(cell)[:, None] * CELLS + cell[None, :], index.shape)
    group = inside.astype(jnp.int32) * CELLS**2 + cells
    counts = counted(index, group, weight * (CELLS / len(cell)) ** 2, (2 * CELLS**2, math.prod(bins)))
    return smoothed(counts, bins, BIN_BLUR).reshape(2, CELLS, CELLS, -1)


def local_odds(counts: Float[Array, "2 cells cells bins"], reach: float) -> Float[Array, "cells cells bins"]:
    """Log-odds of the object in each cell and bin, from the counts within about `reach` cells."""
    blur = gaussian_matrix(CELLS, reach)
    near = jnp.einsum("ab,sbk->sak", blur, counts.reshape(2, CELLS, -1)).reshape(2 * CELLS, CELLS, -1)
    near = jnp.einsum("ab,sbk->sak", blur, near).reshape(counts.shape) + LOCAL_FLOOR
    return jnp.log(near[1] / near[0])


def looked_up(odds: Float[Array, "cells cells bins"], index: Int[Array, "n n"]) -> Float[Array, "n n"]:
    """The local log-odds of each pixel's bin, blended between the four nearest cells."""
    position = np.clip((np.arange(len(index)) + 0.5) * CELLS / len(index) - 0.5, 0, CELLS - 1.001)
    low, share = position.astype(np.int32), (position % 1).astype(np.float32)
    result = jnp.zeros(index.shape)
    for row, row_share in ((low, 1 - share), (low + 1, share)):
        for column, column_share in ((low, 1 - share), (low + 1, share)):
            place = (jnp.asarray(row)[:, None] * CELLS + column[None, :]) * odds.shape[-1] + index
            weight = jnp.asarray(row_share)[:, None] * column_share[None, :]
            result += weight * odds.ravel().at[place].get(
                mode="promise_in_bounds", wrap_negative_indices=False
            )
    return result


def normalised(counts: Float[Array, "2 cells cells bins"]) -> Float[Array, "2 bins"]:
    """The two histograms over the whole window, each summing to 1."""
    return shares(counts.sum((1, 2)))


def shares(counts: Any) -> Any:
    """(k, bins) NumPy or JAX counts, with each row scaled to sum to 1. An empty row stays 0."""
    return counts / counts.sum(1, keepdims=True).clip(min=1e-6)


def global_odds(histograms: Any, index: Any, floor: float = 0.1) -> Any:
    """Log-odds of the object at each pixel, from (2, bins) histograms of the surroundings and the object.

    `floor` times an even density is added to both, so that an unseen value gives even odds.
    """
    floored = histograms + floor / histograms.shape[1]
    return floored.__array_namespace__().log(floored[1] / floored[0])[index]


def gaussian_matrix(count: int, sigma: float) -> np.ndarray:
    """The symmetric (count, count) float32 matrix that blurs along one axis."""
    offsets = np.arange(count, dtype=np.float32)
    weights = np.exp(-0.5 * ((offsets[:, None] - offsets) / sigma) ** 2)
    return np.where(weights > 1e-4, weights, 0) / weights.sum(0).max()
