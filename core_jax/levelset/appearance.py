"""The regions' colour histograms, and the pixel-wise posteriors that they give."""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from core_jax.levelset.regions import Embeddings, Posteriors, region_of

SHAPE_FLOOR = 0.01
"""The top-down shape is kept this far from 0 and 1, so that overwhelming colour can still overrule it."""
COLOUR_FLOOR = 0.05
"""The weight of a uniform density added to each histogram, so that no colour is impossible."""


class View(NamedTuple):
    """A frame through a window, as (h, w) arrays.

    `colour` is each cell's int32 histogram bin, and `shape` its float32 P(M_f | h). `seen` is false on cells
    that give no evidence: those beyond the frame or under garbage.
    """

    colour: np.ndarray
    shape: np.ndarray
    seen: np.ndarray


class Appearance(NamedTuple):
    """P(y | M_k), a row for each region, and the regions' sizes η_k in cells."""

    histograms: Float[Array, "4 colours"]
    sizes: Float[Array, " 4"]


def colour_bins(picture: np.ndarray, bins: int) -> np.ndarray:
    """(h, w) int32 histogram bin of each pixel of an (h, w, 3) uint8 RGB picture."""
    levels = picture.astype(np.int32) * bins // 256
    return (levels[..., 0] * bins + levels[..., 1]) * bins + levels[..., 2]


def measure(view: View, phi: Embeddings, bins: int) -> Appearance:
    """The appearance of the regions on one frame. An empty region borrows its other half's colours."""
    counts = jnp.zeros((4, bins**3)).at[region_of(phi), view.colour].add(view.seen.astype(jnp.float32))
    sizes = counts.sum(axis=1)
    histograms = counts / jnp.maximum(sizes, 1)[:, None]
    return Appearance(jnp.where(sizes[:, None] > 0, histograms, histograms[jnp.array([1, 0, 3, 2])]), sizes)


def object_colours(appearance: Appearance) -> Float[Array, " colours"]:
    """The histogram of the whole object."""
    sizes = appearance.sizes[:2, None]
    return (appearance.histograms[:2] * sizes).sum(axis=0) / jnp.maximum(sizes.sum(), 1)


def learn(old: Appearance, new: Appearance, object_rate: float, background_rate: float) -> Appearance:
    """Blend a frame's histograms into the running ones. A region that is empty keeps what it knew."""
    rates = jnp.array([object_rate, object_rate, background_rate, background_rate]) * (new.sizes > 0)
    return Appearance(old.histograms + rates[:, None] * (new.histograms - old.histograms), new.sizes)


def posteriors(view: View, appearance: Appearance) -> Posteriors:
    """P_k = P(y | M_k) P(M_k | h) / Σ η_l P(y | M_l), of (22), times the number of cells.

    Both regions of the object take the top-down shape, and both of the surroundings its complement (24-27).
    """
    likelihoods = appearance.histograms[:, view.colour] + COLOUR_FLOOR / appearance.histograms.shape[1]
    sizes = jnp.maximum(appearance.sizes, 1)
    evidence = (likelihoods * (sizes / sizes.sum())[:, None, None]).sum(axis=0, keepdims=True)
    shape = jnp.clip(view.shape, SHAPE_FLOOR, 1 - SHAPE_FLOOR)
    top_down = jnp.stack([shape, shape, 1 - shape, 1 - shape])
    return jnp.where(view.seen[None], likelihoods / evidence * top_down, 0.5)
