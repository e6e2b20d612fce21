"""Objects in a mask that gives each one a colour. Colours are (H, W, 3) uint8."""

from __future__ import annotations

from collections.abc import Iterable

import cv2
import numpy as np

from napari_fgbg.footage.limits import MAX_OBJECTS

NEIGHBOURS = np.ones((3, 3), np.uint8)
NOISE = 12
"""8-bit levels by which compression disturbs a flat colour."""
DISTINCT = 56
"""Colours of a blended or compressed mask that are closer than this, in 8-bit levels, are one."""
MOST_BLENDED_COLOURS = 24
MOST_TEXTURE = 0.3
"""The share of the objects' insides that may be far from their colours. Beyond it, they are pictures."""
MOST_CONTACT = 0.2
"""Painted objects touch each other along less than this share of their outline; parts of a drawing, more."""


def packed(colours: np.ndarray) -> np.ndarray:
    """One number a colour, which puts red before green before blue."""
    return colours.astype(np.int32) @ np.array([1, 1 << 8, 1 << 16], np.int32)


def flat_colours(colours: np.ndarray) -> np.ndarray:
    """Labels where every distinct colour is meant."""
    found, which = np.unique(packed(colours), return_inverse=True)
    return _numbered(which.reshape(colours.shape[:2]), black_first=found[0] == 0)


def blended_colours(colours: np.ndarray) -> np.ndarray | None:
    """Find the colours that fill flat areas, and give each pixel the nearest, favouring those beside it.

    None for a picture, which is not made of a few colours.
    """
    flat = _variation(colours) <= NOISE
    found, counts = np.unique(packed(colours[flat]), return_counts=True)
    rest = _unpacked(found[np.argsort(-counts, kind="stable")])
    inks: list[np.ndarray] = []
    for _ in range(2 * MOST_BLENDED_COLOURS):
        if not len(rest):
            break
        ink = rest[0]
        # Compression leaves flat scraps of false colour along an edge, but never a body of it.
        if _has_body(_distance(colours, ink) <= 2 * NOISE, colours, inks):
            inks.append(ink)
        rest = rest[np.linalg.norm(rest - ink, axis=1) > DISTINCT]
    if len(rest) or not 0 < len(inks) <= MOST_BLENDED_COLOURS:
        return None
    inks.sort(key=lambda ink: ((ink[::-1] + 32) // 64).tolist())
    nearest, _ = _nearest(_distance(colours, ink) for ink in inks)

    def favoured(index: int) -> np.ndarray:
        distance = _distance(colours, inks[index])
        body = flat & (distance <= 2 * NOISE)
        _, pieces = cv2.connectedComponents((nearest == index).view(np.uint8))
        limbs = np.isin(pieces, np.unique(pieces[body])) & (distance <= DISTINCT)
        beside = cv2.dilate((body | limbs).view(np.uint8), NEIGHBOURS, iterations=8)
        return distance + np.where(beside, 0, 4 * DISTINCT)

    which, off = _nearest(map(favoured, range(len(inks))))
    labels = _numbered(which, black_first=inks[0].max() <= NOISE)
    inside = cv2.erode((labels > 0).view(np.uint8), NEIGHBOURS, iterations=2).view(bool)
    textured = np.count_nonzero(off[inside] > 2 * NOISE) > MOST_TEXTURE * inside.sum()
    return labels if np.mean(off <= NOISE) >= 0.7 and not textured else None


def painted_colours(colours: np.ndarray, opaque: np.ndarray) -> np.ndarray | None:
    """Labels for several flat colours painted on a clear layer. None for one colour, or for a cut-out."""
    values = packed(colours)
    inks = np.unique(values[(_variation(colours) == 0) & opaque])
    if not 1 < len(inks) <= MAX_OBJECTS or np.isin(values[opaque], inks).mean() < 0.9:
        return None
    found, which = np.unique(values[opaque], return_inverse=True)
    table = _unpacked(inks)
    nearest = np.array([np.abs(table - colour).sum(axis=1).argmin() for colour in _unpacked(found)])
    labels = np.zeros(opaque.shape, np.uint16)
    labels[opaque] = nearest[which] + 1
    touching = (labels < cv2.dilate(labels, NEIGHBOURS)) & opaque
    outline = opaque & ~cv2.erode(opaque.view(np.uint8), NEIGHBOURS).view(bool)
    return labels if touching.sum() < MOST_CONTACT * outline.sum() else None


def _has_body(near: np.ndarray, colours: np.ndarray, others: list[np.ndarray]) -> bool:
    """Whether a colour is thick somewhere, or is thin but stands apart from the objects found so far."""
    if cv2.erode(near.view(np.uint8), NEIGHBOURS, iterations=3).any():
        return True
    around = colours[cv2.dilate(near.view(np.uint8), NEIGHBOURS, iterations=4).view(bool)]
    return not any((np.linalg.norm(around - other, axis=1) <= 2 * NOISE).any() for other in others[1:])


def _nearest(distances: Iterable[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """At each pixel, which of the distances is least, and that distance."""
    which, least = np.zeros((), np.uint8), np.full((), np.inf, np.float32)
    for index, distance in enumerate(distances):
        which, least = np.where(distance < least, index, which), np.minimum(least, distance)
    return which, least


def _distance(colours: np.ndarray, ink: np.ndarray) -> np.ndarray:
    return np.linalg.norm(colours - ink, axis=2)


def _variation(colours: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(colours, cv2.MORPH_GRADIENT, NEIGHBOURS).max(axis=2)


def _unpacked(values: np.ndarray) -> np.ndarray:
    return ((values[:, None] >> np.array([0, 8, 16])) & 255).astype(np.float32)


def _numbered(which: np.ndarray, *, black_first: bool) -> np.ndarray:
    """Number colours from 1. Where none is black, the ground is the commonest along the border."""
    border = np.concatenate([which[0], which[-1], which[:, 0], which[:, -1]])
    ground = 0 if black_first else int(np.bincount(border).argmax())
    return np.where(which == ground, 0, which + (which < ground))
