"""Mask files, and arrays, as labels.

In a label image each non-zero value is an object and keeps its number, and each colour is an object.
A matte (black and white, perhaps with a soft edge, or an alpha channel) is object 1, cut at half.
"""

from __future__ import annotations

import os
from pathlib import Path

import cv2
import numpy as np

from napari_fgbg.errors import FgbgError
from napari_fgbg.footage.limits import MAX_LABEL, check_objects
from napari_fgbg.footage.mask_file import read_mask

NEIGHBOURS = np.ones((3, 3), np.uint8)
NOISE = 12
"""8-bit levels by which compression disturbs a flat colour."""
DISTINCT = 56
"""Colours of a blended or compressed mask that are closer than this, in 8-bit levels, are one."""
MOST_BLENDED_COLOURS = 24


def read_labels(path: str | os.PathLike[str], size: tuple[int, int] | None = None) -> np.ndarray:
    """(H, W) uint8 or uint16 labels from a mask file, upright. It must be of `size`, if that is given.

    An empty mask gives zeros.
    """
    path = Path(path).expanduser()
    mask = read_mask(path, size)
    what = f"The mask {path}"
    if mask.indices is None:
        return _labels(mask.pixels, what, lossy=mask.lossy)
    # Programs that shrink files give a palette to mattes too, and put it in any order.
    colours, alpha = mask.pixels[..., :3], mask.pixels[..., 3]
    clear = alpha == 0 if alpha.min() == 0 else ~colours.any(axis=2)
    shuffled = (
        clear.any() and not np.array_equal(clear, mask.indices == 0) and not clear[mask.indices == 0].any()
    )
    blended = _is_blended(_packed(colours)) or _is_blended(alpha)
    white = bool((colours[~clear] == 255).all())
    if shuffled or blended or white:
        return _labels(mask.pixels, what, lossy=False)
    return _checked(mask.indices, what)


def as_labels(mask: np.ndarray, size: tuple[int, int] | None = None) -> np.ndarray:
    """(H, W) uint8 or uint16 labels from an (H, W) or (H, W, channels) array, by the rules for a file."""
    mask = np.asarray(mask)
    if mask.dtype.kind not in "buif" or not (mask.ndim == 2 or (mask.ndim == 3 and mask.shape[2] <= 4)):
        raise FgbgError(f"The mask is {mask.dtype} of shape {mask.shape}. Give numbers of shape (H, W).")
    if size is not None and mask.shape[:2] != tuple(size):
        raise FgbgError(
            f"The mask is {mask.shape[1]}×{mask.shape[0]}, but the frames are {size[1]}×{size[0]}. "
            "Give a mask of the frames' size."
        )
    return _labels(np.atleast_3d(mask), "The mask", lossy=False)


def _labels(pixels: np.ndarray, what: str, *, lossy: bool) -> np.ndarray:
    if pixels.dtype.kind == "f":
        pixels = np.nan_to_num(pixels)
    white = _white(pixels)
    if pixels.shape[2] in (2, 4):
        pixels, opaque = pixels[..., :-1], pixels[..., -1] > white / 2
        if opaque.any() and not opaque.all():
            return opaque.astype(np.uint8)
    if pixels.shape[2] == 3 and (pixels != pixels[..., :1]).any():
        colours = np.rint(np.clip(pixels * (255 / white), 0, 255)).astype(np.uint8)
        if not lossy and not _is_blended(_packed(colours)):
            return _flat_colours(colours, what)
        if np.ptp(colours, axis=2).max() > 2 * NOISE:
            return _blended_colours(colours, what)
        return _matte(colours[..., 1], 255, what)
    return _grey(pixels[..., 0], white, what, lossy=lossy)


def _white(pixels: np.ndarray) -> float:
    """The value of solid white. Types with no such convention may hold 8-bit values."""
    if pixels.dtype in (np.uint8, np.uint16):
        return np.iinfo(pixels.dtype).max
    return 255 if pixels.max() >= 128 else 1


def _grey(values: np.ndarray, white: float, what: str, *, lossy: bool) -> np.ndarray:
    top = values.max()
    if lossy or (values.dtype.kind == "f" and (values != np.rint(values)).any()):
        return _matte(values, white, what)
    if top in (1, white) and not ((values != 0) & (values != top)).any():
        return (values != 0).astype(np.uint8)
    if not _is_blended(values):
        return _checked(values, what)
    if top < max(white / 2, 128):
        raise FgbgError(
            f"{what} has label numbers that blend into each other. Resize labels with nearest-neighbour "
            "sampling, or save a matte with white for the object."
        )
    return _matte(values, min(float(top), white) if white > 1 else float(top), what)


def _is_blended(values: np.ndarray) -> bool:
    """Whether most values lie mainly on slopes, between a lower and a higher neighbour, as no label does."""
    exact = values.astype(np.float32)
    between = (exact > exact.min()) & (exact < exact.max())
    if not between.any():
        return False
    sloped = (cv2.erode(exact, NEIGHBOURS) < exact) & (exact < cv2.dilate(exact, NEIGHBOURS))
    _, which, counts = np.unique(exact[between], return_inverse=True, return_counts=True)
    return bool(np.mean(np.bincount(which, sloped[between]) > 0.6 * counts) > 0.5)


def _matte(values: np.ndarray, white: float, what: str) -> np.ndarray:
    if np.mean((values > 0.1 * white) & (values < 0.9 * white)) > 0.5:
        raise _not_a_mask(what)
    return (values > white / 2).astype(np.uint8)


def _packed(colours: np.ndarray) -> np.ndarray:
    """One number a colour, which puts red before green before blue."""
    return colours.astype(np.int32) @ np.array([1, 1 << 8, 1 << 16], np.int32)


def _flat_colours(colours: np.ndarray, what: str) -> np.ndarray:
    packed, which = np.unique(_packed(colours), return_inverse=True)
    return _numbered(which.reshape(colours.shape[:2]), 0 if packed[0] == 0 else None, what)


def _blended_colours(colours: np.ndarray, what: str) -> np.ndarray:
    """Find the colours that fill flat areas, and give each pixel the nearest, favouring those beside it."""
    flat = cv2.morphologyEx(colours, cv2.MORPH_GRADIENT, NEIGHBOURS).max(axis=2) <= NOISE
    packed, counts = np.unique(_packed(colours[flat]), return_counts=True)
    rest = (packed[np.argsort(-counts, kind="stable"), None] >> np.array([0, 8, 16])) & 255
    found = []
    while len(rest) and len(found) <= MOST_BLENDED_COLOURS:
        found.append(rest[0])
        rest = rest[np.linalg.norm(rest - rest[0], axis=1) > DISTINCT]
    if not 0 < len(found) <= MOST_BLENDED_COLOURS:
        raise _not_a_mask(what)
    found.sort(key=lambda colour: (colour[::-1] // 64).tolist())
    which, least, pure = np.zeros(flat.shape, np.uint8), np.full(flat.shape, np.inf), np.zeros_like(flat)
    for index, colour in enumerate(found):
        distance = np.linalg.norm(colours - colour.astype(np.float32), axis=2)
        pure |= distance <= NOISE
        beside = cv2.dilate((flat & (distance <= DISTINCT)).view(np.uint8), NEIGHBOURS, iterations=5)
        distance += np.where(beside, 0, 4 * DISTINCT)
        which[distance < least] = index
        least = np.minimum(least, distance)
    if pure.mean() < 0.7:
        raise _not_a_mask(what)
    return _numbered(which, 0 if found[0].max() <= NOISE else None, what)


def _numbered(which: np.ndarray, ground: int | None, what: str) -> np.ndarray:
    """Number colours from 1. Where none is black, the ground is the commonest along the border."""
    if ground is None:
        ground = int(np.bincount(np.concatenate([which[0], which[-1], which[:, 0], which[:, -1]])).argmax())
    check_objects(int(which.max()), what)
    return _checked(np.where(which == ground, 0, which + (which < ground)), what)


def _checked(labels: np.ndarray, what: str) -> np.ndarray:
    low, high = labels.min(), labels.max()
    if low < 0 or high > MAX_LABEL:
        bad = low if low < 0 else high
        raise FgbgError(f"{what} holds the value {bad}. Number objects from 1 to {MAX_LABEL:,}, on 0.")
    labels = labels.astype(np.uint8 if high < 256 else np.uint16)
    check_objects(np.count_nonzero(np.bincount(labels.ravel())[1:]), what)
    return labels


def _not_a_mask(what: str) -> FgbgError:
    return FgbgError(f"{what} looks like a picture. Give labels, flat colours, or a white object on black.")
