"""The refiner: a small U-Net that turns the shapes carried from two keyframes into log-odds on the grid.

The network's masks are four times coarser than its window, and flow bends them only roughly. The refiner
sees the picture too, so it puts edges, holes and thin parts where they are. `fits/refiner.py` trains it.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from importlib import resources

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8
from safetensors.numpy import load

from core_jax.fused.propagation import Carried
from core_jax.image.histograms import COLOUR_BINS, colour_bins, local_counts, local_odds, looked_up
from core_jax.image.view import View
from core_jax.runtime import Kernel
from core_jax.shape.layers import relu

Weights = Mapping[str, Array]
Odds = Float[Array, "cells cells bins"]
CUES = 16
PROGRESS, SEEN, EARLIER, LATER = 4, 5, 6, 11
"""Where some of the cues lie among them all."""
LOGIT_RANGE = 12.0
NETWORK_TRUST = 0.25
"""The shape network is right more often on real footage than on the refiner's drawn scenes, so this share of
its own logits is added to the refiner's."""
FIRM, SAME = 1.5, 0.25
"""A pixel stays inside if both shapes have these logits there, and neither error cue is over the second."""
COLOUR_REACH = 1.6
"""Colours are learnt within this many sixteenths of the grid around each pixel."""


@jax.jit
def colours(*keyframes: tuple[View, np.ndarray]) -> Odds:
    """The local colour models, from the view and the (n, n) shape of each keyframe."""
    views, shapes = jax.tree.map(lambda *parts: jnp.stack(parts), *keyframes)
    weight = 0.6 * views.seen * jnp.minimum(jnp.abs(shapes) / 3, 1)
    return local_odds(local_counts(colour_bins(views.picture), shapes > 0, weight, COLOUR_BINS), COLOUR_REACH)


def colour_odds(models: Odds, picture: UInt8[np.ndarray, "n n 3"]) -> np.ndarray:
    """(n, n) log-odds of the object. Compiled as one, the bins would be worked out for each of four cells."""
    return np.asarray(_looked_up(models, colour_bins(picture)))


_looked_up = jax.jit(looked_up)


def cues(view: View, odds: np.ndarray, sides: tuple[Carried, Carried], progress: float) -> np.ndarray:
    """What the refiner reads: (16, n, n) float32, each in -1..1.

    `odds` are from colour, and `sides` are carried from the keyframes before and after. `progress` runs
    from 0 on the first to 1 on the second.
    """
    planes = np.empty((CUES, *view.seen.shape), np.float32)
    planes[:3] = np.moveaxis(view.picture, 2, 0) / np.float32(127.5) - 1
    planes[3], planes[PROGRESS], planes[SEEN] = (
        np.clip(odds / 6, -1, 1),
        2 * progress - 1,
        view.seen - np.float32(1),
    )
    for first, side in zip((EARLIER, LATER), sides, strict=True):
        planes[first], planes[first + 1] = _squashed(side.shape, 2), np.clip(side.shape / LOGIT_RANGE, -1, 1)
        planes[first + 2] = _squashed(side.still_shape, 2)
        planes[first + 3], planes[first + 4] = _squashed(side.error, 8), _squashed(side.still_error, 8)
    return planes


def log_odds(weights: Weights, cues: Float[Array, "b 16 n n"]) -> Float[Array, "b n n"]:
    """The U-Net, on grids whose side is a multiple of 16. It works on cells of 2 × 2 pixels and coarser."""

    def layer(name: str, x: Array, stride: int = 1) -> Array:
        kernel = weights[name]
        padding = "SAME" if len(kernel) % 2 else "VALID"
        layout = "NCHW", "HWIO", "NCHW"
        x = jax.lax.conv_general_dilated(x, kernel, (stride, stride), padding, dimension_numbers=layout)
        return x + weights[f"{name}.bias"][None, :, None, None]

    skips, x = [], cues
    for level in range(4):
        x = relu(layer(f"down{level}", x, 2))
        x = x + relu(layer(f"encode{level}", x))
        skips.append(x)
    for level in reversed(range(3)):
        x = relu(skips[level] + doubled(layer(f"up{level}", x)))
        x = x + relu(layer(f"decode{level}", x))
    cells = layer("head", x)
    count, _, rows, columns = cells.shape
    pixels = cells.reshape(count, 2, 2, rows, columns).transpose(0, 3, 1, 4, 2).reshape(count, 2 * rows, -1)
    # The layers learn a change to the blend of the two carried shapes.
    return pixels + 5 * _blended(cues, 0)


@jax.jit
def doubled(x: Float[Array, "b c h w"]) -> Float[Array, "b c 2*h 2*w"]:
    """`core_jax.runtime` knows this function by its name."""
    return x.repeat(2, 2).repeat(2, 3)


def layer_shapes(widths: tuple[int, int, int, int]) -> dict[str, tuple[int, ...]]:
    """The kernel of each layer of `log_odds`, for the given channels at each level."""
    shapes: dict[str, tuple[int, ...]] = {"head": (3, 3, widths[0], 4)}
    for level, (finer, width) in enumerate(zip((CUES, *widths), widths, strict=False)):
        shapes |= {f"down{level}": (2, 2, finer, width), f"encode{level}": (3, 3, width, width)}
        if level:
            shapes |= {f"up{level - 1}": (1, 1, width, finer), f"decode{level - 1}": (3, 3, finer, finer)}
    return shapes


def refined(cues: np.ndarray) -> np.ndarray:
    """The (n, n) log-odds on one grid."""
    odds = _kernel()(cues[None])[0]
    # It learnt that a hole may be something that passes in front. Where the picture is as it was, none has.
    firm = np.minimum(cues[EARLIER + 1], cues[LATER + 1]) > FIRM / LOGIT_RANGE
    same = np.maximum(cues[EARLIER + 3], cues[LATER + 3]) < SAME
    return np.where(firm & same, np.maximum(odds, FIRM), odds)


def _refine(weights: Weights, cues: Array) -> Array:
    return log_odds(weights, cues) + NETWORK_TRUST * (LOGIT_RANGE * _blended(cues, 1)).clip(-8, 8)


@functools.cache
def _kernel() -> Kernel:
    stored = load(resources.files(__package__).joinpath("refiner.safetensors").read_bytes())
    # Frames are refined side by side, so each takes one thread.
    return Kernel(_refine, {name: array.astype(np.float32) for name, array in stored.items()}, threads=1)


def _blended(cues: Array, plane: int) -> Array:
    """One of each side's planes, weighted by how near its keyframe is."""
    later = (1 + cues[:, PROGRESS]) / 2
    return (1 - later) * cues[:, EARLIER + plane] + later * cues[:, LATER + plane]


def _squashed(values: np.ndarray, half: float) -> np.ndarray:
    return values / (np.abs(values) + half)
