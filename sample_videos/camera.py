"""Filming layers of moving sprites, with motion blur and the true alpha of each object."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from .sheet import Sprite

SHUTTER = 0.5
"""The share of a frame's time for which the shutter is open."""


class Piece(NamedTuple):
    """A sprite with its (0, 0) at `place` (x + iy), turned and enlarged by the complex factor `turn`.

    `bend` maps the sprite's x to a shift of its y, of at most the sprite's transparent margin.
    """

    sprite: Sprite
    place: complex
    turn: complex = 1
    mirrored: bool = False
    bend: Callable[[np.ndarray], np.ndarray] | None = None


class Layer(NamedTuple):
    """The pieces to draw at a time given in frames, from back to front.

    `number` is the object's label, or 0 for scenery. Motion blur is the mean of `exposures` poses.
    """

    pieces: Callable[[float], list[Piece]]
    number: int = 0
    exposures: int = 1


class Exposure(NamedTuple):
    """An (H, W, 3) uint8 RGB picture, and (objects, H, W) float32: how much of each pixel is each object."""

    picture: np.ndarray
    alphas: np.ndarray

    @property
    def labels(self) -> np.ndarray:
        """(H, W) uint8: the object, numbered from 1, that covers more than half of each pixel."""
        labels = np.zeros(self.alphas.shape[1:], np.uint8)
        for number, alpha in enumerate(self.alphas, 1):
            labels[alpha > 0.5] = number
        return labels


def expose(layers: Sequence[Layer], time: float, size: tuple[int, int]) -> Exposure:
    picture = np.zeros((*size, 4), np.uint8)
    alphas = np.zeros((max(layer.number for layer in layers), *size), np.float32)
    hidden = 0
    for layer in layers:
        offsets = ((np.arange(layer.exposures) + 0.5) / layer.exposures - 0.5) * SHUTTER
        poses = [layer.pieces(time + offset) for offset in offsets]
        low, high = _extent([piece for pose in poses for piece in pose], size)
        if (high <= low).any():
            continue
        rows, columns = slice(low[1], high[1]), slice(low[0], high[0])
        paint = _averaged(poses, low, high, size)
        _over(picture[rows, columns], paint)
        hidden = max(hidden, layer.number)
        if hidden:
            cover = paint[..., 3].astype(np.float32) / 255
            alphas[:hidden, rows, columns] *= 1 - cover[None]
            if layer.number:
                alphas[layer.number - 1, rows, columns] += cover
    return Exposure(cv2.cvtColor(picture, cv2.COLOR_RGBA2RGB), alphas)


def _averaged(
    poses: list[list[Piece]], low: np.ndarray, high: np.ndarray, size: tuple[int, int]
) -> np.ndarray:
    if len(poses) == len(poses[0]) == 1:
        return _warped(poses[0][0], low, high)
    total = np.zeros((*(high - low)[::-1], 4), np.uint16)
    for pose in poses:
        paint = np.zeros(total.shape, np.uint8)
        for piece in pose:
            start, end = _extent([piece], size)
            if (end > start).all():
                (left, top), (right, bottom) = start - low, end - low
                _over(paint[top:bottom, left:right], _warped(piece, start, end))
        total += paint
    return cv2.convertScaleAbs(total, alpha=1 / len(poses))


def _over(under: np.ndarray, paint: np.ndarray) -> None:
    clear = cv2.merge([255 - cv2.extractChannel(paint, 3)] * 4)
    under[:] = cv2.add(cv2.multiply(under, clear, scale=1 / 255), paint)


def _to_frame(piece: Piece) -> np.ndarray:
    """The 2×3 map from the sprite's pixel centres to the frame's."""
    along, across = piece.turn * (-1 if piece.mirrored else 1), piece.turn * 1j
    x, y = piece.sprite.origin * piece.sprite.scale + 0.5
    shift = piece.place * piece.sprite.scale + along * x + across * y - (0.5 + 0.5j)
    return np.array([[along.real, across.real, shift.real], [along.imag, across.imag, shift.imag]])


def _extent(pieces: list[Piece], size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """The lowest and highest x, y of the frame's pixels that some pieces can touch."""
    corners = []
    for piece in pieces:
        height, width = piece.sprite.pixels.shape[:2]
        corners.append(_to_frame(piece) @ [[-1, width, -1, width], [-1, -1, height, height], [1, 1, 1, 1]])
    reached = np.hstack(corners)
    low, high = np.floor(reached.min(axis=1)), np.ceil(reached.max(axis=1)) + 1
    return np.clip(low, 0, size[::-1]).astype(int), np.clip(high, 0, size[::-1]).astype(int)


def _warped(piece: Piece, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    pixels, origin, scale = piece.sprite
    if piece.bend:
        rows, columns = np.indices(pixels.shape[:2], np.float32)
        shift = piece.bend(columns[:1] / scale + origin[0]) * scale
        pixels = cv2.remap(pixels, columns, (rows - shift).astype(np.float32), cv2.INTER_LINEAR)
    matrix = _to_frame(piece)
    matrix[:, 2] -= low
    return cv2.warpAffine(pixels, matrix, (high - low).tolist())
