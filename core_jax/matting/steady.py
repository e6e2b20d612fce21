"""Averaging a matte with its neighbours in time, along the object's motion."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt8, UInt16

from core_jax.flow import carried, dense_flow
from core_jax.matting.solve import OPAQUE, Matte, denoised, quantised
from core_jax.matting.tiles import HALO, TILE, batched, sampled, trimmed, window_mean
from core_jax.window import Box, Patch, sample

NEIGHBOURS = (-2, -1, 1, 2)
LEAST_SAMPLES = 32
"""Optical flow needs a picture this large."""
STILL_MARGIN = 1.3
"""The object is taken to be still unless the flow explains the plate this many times better."""
GRAIN_RANGE = (3.0, 20.0)
"""Bounds, in levels, on the difference between two frames that is put down to grain."""
TOLERANCE = 3.0


class Neighbour(NamedTuple):
    """Another frame's uint16 alpha, carried onto a matte's tiles, and a uint8 measure of how well it fits.

    Both are (n, CORE, CORE).
    """

    alpha: np.ndarray
    fit: np.ndarray


def align(picture: np.ndarray, matte: Matte, other_picture: np.ndarray, other: Matte) -> Neighbour:
    """Carry the matte of another frame onto this one's band."""
    tiles = matte.tiles
    places = tiles.places()
    flow = _flow(picture, matte, other_picture, other)
    motion = sampled(flow, (places + 0.5) / matte.stride - 0.5)
    places += np.float32([matte.box.left, matte.box.top])
    here, there = sampled(picture, places), sampled(other_picture, places + motion)
    alpha = sampled(other.alpha, places + motion - np.float32([other.box.left, other.box.top]))
    change = cv2.absdiff(here, there).reshape(-1, TILE, TILE, 3)
    grain = np.clip(1.5 * np.median(change[:, ::5, ::5]), *GRAIN_RANGE)
    own = tiles.cut(cv2.copyMakeBorder(matte.alpha, HALO, HALO, HALO, HALO, cv2.BORDER_REPLICATE))
    alpha = alpha.reshape(own.shape)
    fit = batched(lambda *batch: _fit(*batch, float(grain)), change, cv2.absdiff(own, alpha))
    return Neighbour(alpha[:, HALO:-HALO, HALO:-HALO].copy(), fit)


def steadied(matte: Matte, neighbours: Mapping[int, Neighbour], steadiness: float) -> np.ndarray:
    """The matte's uint16 alpha, averaged with the neighbours at some of the offsets in `NEIGHBOURS`."""
    own = matte.tiles.cores(matte.alpha)
    missing = Neighbour(own, np.zeros(own.shape, np.uint8))
    present = [neighbours.get(offset, missing) for offset in NEIGHBOURS]
    others, fits = (np.stack(arrays, axis=1) for arrays in zip(*present, strict=True))
    alpha = matte.alpha.copy()
    cores = batched(lambda *batch: _average(*batch, steadiness), own, matte.freedom, others, fits)
    matte.tiles.paste(alpha, cores)
    return alpha


def _flow(picture: np.ndarray, matte: Matte, other_picture: np.ndarray, other: Matte) -> np.ndarray:
    """(h, w, 2): for each sample of the matte's box, the x, y offset in pixels to its place in the other frame.

    The background is faded out first, or its motion would drag the edge's.
    """
    stride, (rows, columns) = matte.stride, (side // matte.stride for side in matte.box.size)
    size = max(rows, LEAST_SAMPLES), max(columns, LEAST_SAMPLES)
    box = matte.box._replace(height=size[0] * stride, width=size[1] * stride)
    shift = np.round((_centre(other) - _centre(matte)) / stride)
    moved = box.shifted(*(shift[::-1] * stride).tolist())
    here, there = sample(picture, box, size), sample(other_picture, moved, size)
    cover = _cover(matte, box, size)
    flow = dense_flow(_isolated(here, cover), _isolated(there, _cover(other, moved, size)))

    unmoved = sample(other_picture, box, size) if shift.any() else there
    still, flowing = (_mismatch(here, guess, cover) for guess in (unmoved, carried(there, flow)))
    moving = np.clip(4 * (still / (flowing + 1e-3) - STILL_MARGIN), 0, 1)
    return (flow + shift.astype(np.float32)) * (stride * moving[..., None])


def _centre(matte: Matte) -> np.ndarray:
    """x, y of a matte's centre of mass in the frame."""
    moments = cv2.moments(matte.alpha[:: matte.stride, :: matte.stride])
    centre = np.array([moments["m10"], moments["m01"]]) / max(moments["m00"], 1) * matte.stride
    return centre + np.array([matte.box.left, matte.box.top])


def _cover(matte: Matte, box: Box, size: tuple[int, int]) -> np.ndarray:
    alpha = Patch(matte.box, matte.alpha).resample(box, size).astype(np.float32) / OPAQUE
    return np.minimum(2 * cv2.GaussianBlur(alpha, (0, 0), 1.5), 1)


def _isolated(picture: np.ndarray, cover: np.ndarray) -> np.ndarray:
    return cv2.blendLinear(picture, np.full_like(picture, 128), cover, 1 - cover)


def _mismatch(picture: np.ndarray, guess: np.ndarray, cover: np.ndarray) -> np.ndarray:
    error = cv2.cvtColor(cv2.absdiff(picture, guess), cv2.COLOR_RGB2GRAY) * cover
    return cv2.blur(cv2.blur(error, (13, 13)), (13, 13))


@jax.jit
def _fit(
    change: UInt8[Array, "n t t 3"], disagreement: UInt16[Array, "n t t"], grain: float
) -> UInt8[Array, "n core core"]:
    """Near 255 where the plate changed by no more than grain, and the two mattes differ only by jitter."""
    squares = jnp.transpose(change, (3, 1, 2, 0)).astype(jnp.float32) ** 2
    error = trimmed(window_mean(squares[0] + squares[1] + squares[2]), 1) / (3 * (TOLERANCE * grain) ** 2)
    apart = trimmed(window_mean(jnp.moveaxis(disagreement, 0, -1).astype(jnp.float32)), 1) / OPAQUE
    fit = (1 - apart**2) ** 2 / (1 + error**2)
    return jnp.round(255 * jnp.moveaxis(fit, -1, 0)).astype(jnp.uint8)


@jax.jit
def _average(
    own: UInt16[Array, "n core core"],
    freedom: UInt16[Array, "n core core"],
    others: UInt16[Array, "n 4 core core"],
    fits: UInt8[Array, "n 4 core core"],
    steadiness: Float[Array, ""],
) -> UInt16[Array, "n core core"]:
    alpha = own.astype(jnp.float32) / OPAQUE
    weights = [fits[:, i] / 255 * steadiness ** abs(offset) for i, offset in enumerate(NEIGHBOURS)]
    pulls = [weight * (others[:, i].astype(jnp.float32) / OPAQUE - alpha) for i, weight in enumerate(weights)]
    mean = alpha + freedom.astype(jnp.float32) / OPAQUE * sum(pulls) / (1 + sum(weights))
    return quantised(denoised(mean))
