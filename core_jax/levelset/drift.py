"""Drift correction: keeping an even margin between the outline and its window (Bibby and Reid, ECCV 2008)."""

from __future__ import annotations

import numpy as np

from core_jax.levelset.settings import LevelSetSettings
from core_jax.outline import redistance as _r, signed_distance
from core_jax.window import Box, Patch, Size, bounds, coverage


def framing(extent: Box, settings: LevelSetSettings) -> Box:
    """The window that leaves the set margin on each side of an object's box."""
    height, width = (side / (1 - 2 * settings.margin) for side in (extent.height, extent.width))
    least = max(settings.mincell * settings.grid, max(height, width) / settings.aspect)
    return Box.around(*extent.centre, max(height, least), max(width, least))


def extent_of(inside: np.ndarray, window: Box) -> Box:
    """The box, in frame pixels, around the true cells of a window."""
    cells = bounds(inside)
    down, across = window.height / inside.shape[0], window.width / inside.shape[1]
    box = Box(cells.top * down, cells.left * across, cells.height * down, cells.width * across)
    return box.shifted(window.top, window.left)


def corrected(window: Box, contour: np.ndarray, frame: tuple[int, ...], settings: LevelSetSettings) -> Box:
    """The window moved part of the way to the one that frames the visible part of its contour."""
    inside = (contour > 0) & coverage(frame, window, contour.shape)
    if not inside.any():
        return window
    target = framing(extent_of(inside, window), settings)
    return Box(*(now + settings.gain * (goal - now) for now, goal in zip(window, target, strict=True)))


def carried(phi: Patch, window: Box, size: Size, redist=True) -> np.ndarray:
    """An embedding function on the cells of another window, as a signed distance in those cells."""
    v = phi.resample(window, size)
    return redistance(v) if redist else v


def continued(contour: np.ndarray, window: Box, frame: tuple[int, ...]) -> np.ndarray:
    """Φc with its last visible cells repeated past the frame's edge, so that the edge is not an outline."""
    seen = bounds(coverage(frame, window, contour.shape))
    if not seen.area:
        return contour
    rows, columns = seen.slices()
    rims = (rows.start, contour.shape[0] - rows.stop), (columns.start, contour.shape[1] - columns.stop)
    return np.pad(contour[rows, columns], rims, mode="edge")


def redistance(field: np.ndarray) -> np.ndarray:
    whole = signed_distance(field > 0)
    return np.where(np.abs(whole) < 0.6, _r(field), whole)
