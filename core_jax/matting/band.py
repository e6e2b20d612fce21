"""Where the band around an outline widens: a survey, at reduced size, for hair and blur.

Lengths are in units of half a sample, which is one pixel in footage of up to 720 lines.
"""

from __future__ import annotations

import cv2
import numpy as np

from core_jax.matting.colours import CELL, Key, Palette, dot, solved

REACH = 24.0
"""How far hair and blur are followed at softness 1."""
ADDED_BAND = 6.0
"""Each step of softness above 1 opens this much band whatever the picture shows."""
PURE_DEPTH = 18.0
"""Samples this far from the outline are fully trusted to be unmixed."""
MODEL_RADIUS = 2.5
MODEL_NOISE = 1.6
LEAST_MIX = 0.03
SIGNIFICANCE = 0.7
"""A mixed sample differs from its side by `LEAST_MIX` and this many of the key's doubts."""
MOST_DOUBT = 0.3
MOST_STRAY = 2.0
"""A mixed sample lies on the line between the two sides' colours, within this squared Mahalanobis distance."""
SHARP_STEP = 0.55
"""An edge is sharp if the key changes by more than this across three samples."""
LEAST_ROUGHNESS = 0.04
"""Strands make the key differ this much, on average, between a pixel and its neighbours."""
ALONG = 9.0
"""The band's width is evened out over this many samples."""
WIDENING = 44.0


def openness(
    samples: np.ndarray, means: np.ndarray, distance: np.ndarray, palette: Palette, softness: float
) -> np.ndarray:
    """(h, w) float32 in 0..1: how far each sample's alpha is left to its colour, whatever its distance.

    `samples` are single pixels of the plate and `means` the averages around them, both (h, w, 3) uint8.
    """
    depth = np.abs(distance)
    trust = np.minimum(depth / PURE_DEPTH, 1) ** 3
    key = palette.key(trust, distance > 0, MODEL_RADIUS, MODEL_NOISE)
    mixed = _mixed(samples, means, distance, key, REACH * softness).astype(np.float32)
    width = np.full_like(depth, ADDED_BAND * max(softness - 1, 0))
    if mixed.any():
        width += np.minimum(2 * WIDENING * _blurred(mixed, ALONG), REACH * softness)
        mixed = 5 * cv2.GaussianBlur(mixed, (0, 0), 1)
    even = np.clip((width + 2 - depth) / 3, 0, 1) * np.minimum(width / 2, 1)
    return np.clip(mixed, even, 1)


def _mixed(
    samples: np.ndarray, means: np.ndarray, distance: np.ndarray, key: Key, reach: float
) -> np.ndarray:
    """(h, w) bool: the samples that are a blend of the two sides, and joined to the outline by others."""
    size, inside, depth = distance.shape[::-1], distance > 0, np.abs(distance)
    weights = cv2.resize(key.weights, size)
    back, front = cv2.split(cv2.resize(key.doubts, size))
    alpha, single = (_keyed(picture, weights) for picture in (means, samples))
    share = cv2.GaussianBlur(np.where(inside, 1 - alpha, alpha), (0, 0), 0.7)
    mixed = (share > LEAST_MIX + SIGNIFICANCE * np.where(inside, front, back)) & (back + front < MOST_DOUBT)
    on_outline = depth < 2
    mixed &= (depth < reach) & ~on_outline

    # Shading and shadows also pass for a blend, but beside them the edge is sharp and there are no strands.
    step = cv2.morphologyEx(np.clip(alpha, 0, 1), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    blurred = _blurred((SHARP_STEP - cv2.dilate(step, np.ones((3, 3), np.uint8))) * on_outline, 3) > 0
    fringe = (distance < -2.5) & (distance > -9)
    hairy = _blurred((np.abs(single - alpha) - LEAST_ROUGHNESS) * fringe, 3) > 0
    mixed &= blurred | hairy

    rows, columns = np.nonzero(mixed)
    cells = rows // CELL, columns // CELL
    stray = means[rows, columns] - key.background[cells]
    stray -= np.clip(alpha[rows, columns, None], 0, 1) * key.contrast[cells]
    mixed[rows, columns] = dot(stray, solved(key.scatter[cells], stray)) < MOST_STRAY

    count, parts = cv2.connectedComponents((mixed | on_outline).view(np.uint8), connectivity=4)
    joined = np.bincount(parts[on_outline], minlength=count) > 0
    mixed[rows, columns] &= joined[parts[rows, columns]]
    return mixed


def _keyed(picture: np.ndarray, weights: np.ndarray) -> np.ndarray:
    colours = cv2.cvtColor(picture, cv2.COLOR_RGB2RGBA).astype(np.float32)
    return (colours * weights) @ np.array([1, 1, 1, 1 / 255], np.float32)


def _blurred(plane: np.ndarray, sigma: float) -> np.ndarray:
    """A wide Gaussian blur, computed on cells."""
    cells = cv2.resize(plane, None, fx=1 / CELL, fy=1 / CELL, interpolation=cv2.INTER_AREA)
    return cv2.resize(cv2.GaussianBlur(cells, (0, 0), sigma / CELL), plane.shape[::-1])
