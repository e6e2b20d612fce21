"""Painting cut-outs from shapes and seeded noise, at any resolution.

Lengths are in units of one pixel of a 480-line frame, and positions are x, y.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike

SUBPIXEL_BITS = 4


class Sprite(NamedTuple):
    """(h, w, 4) uint8 premultiplied RGBA, with its top left corner at `origin` and `scale` pixels a unit."""

    pixels: np.ndarray
    origin: np.ndarray
    scale: float


def rounded(points: ArrayLike) -> np.ndarray:
    """A closed curve inside a polygon, by corner cutting. Repeat a point to keep its corner."""
    curve = np.asarray(points, float)
    for _ in range(3):
        ahead = np.roll(curve, -1, axis=0)
        curve = np.stack([0.75 * curve + 0.25 * ahead, 0.25 * curve + 0.75 * ahead], axis=1).reshape(-1, 2)
    return curve


def oval(x: float, y: float, across: float, down: float, turn: float = 0.0) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 28, endpoint=False)
    ring = (across * np.cos(angles) + 1j * down * np.sin(angles)) * np.exp(1j * turn)
    return np.stack([ring.real + x, ring.imag + y], axis=1)


class Sheet:
    """A clear rectangle, painted at `detail` pixels a unit or more, and reduced to `scale` at the end."""

    def __init__(self, box: tuple[float, float, float, float], scale: float, seed: int, detail: int = 2):
        self.box, self.scale, self.detail = box, scale, detail
        self.origin, self.extent = np.array(box[:2], float), np.subtract(box[2:], box[:2])
        self.factor = math.ceil(detail / scale)
        self.density = scale * self.factor
        self.random = np.random.default_rng(seed)
        width, height = np.ceil(self.extent * scale).astype(int) * self.factor
        self.pixels = np.zeros((height, width, 4), np.uint8)

    def fill(self, points: ArrayLike, colour: ArrayLike) -> None:
        corners = ((np.asarray(points) - self.origin) * self.density - 0.5) * 2**SUBPIXEL_BITS
        rgba = (*np.clip(colour, 0, 255).tolist(), 255)
        cv2.fillPoly(self.pixels, [corners.round().astype(np.int32)], rgba, cv2.LINE_AA, SUBPIXEL_BITS)

    def blade(self, root: ArrayLike, reach: ArrayLike, width: float, colour: ArrayLike) -> None:
        """A hair or a leaf of grass: a sliver that tapers from `root` to `root` + `reach`."""
        root, reach = np.asarray(root), np.asarray(reach)
        side = np.array([-reach[1], reach[0]]) * width / 2 / np.hypot(*reach)
        self.fill([root - side, root + reach, root + side], colour)

    def mark(self, points: ArrayLike, colour: ArrayLike, blur: float, strength: float = 1.0) -> None:
        """Recolour, with a soft edge, what is already painted."""
        stencil = Sheet(self.box, self.scale, 0, self.detail)
        stencil.fill(points, (0, 0, 0))
        share = self._blurred(stencil.pixels[..., 3], blur)[..., None] * strength
        paint = self.pixels[..., 3:] * (np.asarray(colour, np.float32) / 255)
        self.pixels[..., :3] = self.pixels[..., :3] * (1 - share) + paint * share

    def grade(self, colours: ArrayLike) -> None:
        """Cover the sheet with colours that run evenly from top to bottom."""
        stops = np.asarray(colours, float)
        places = np.linspace(0, len(stops) - 1, len(self.pixels))
        ramp = [np.interp(places, np.arange(len(stops)), channel) for channel in stops.T]
        self.pixels[:] = np.stack([*ramp, np.full_like(places, 255)], axis=1).astype(np.uint8)[:, None]

    def mottle(self, across: float, down: float, amount: float) -> None:
        """Vary the brightness in blotches of about the given size."""
        columns, rows = np.ceil(self.extent / (across, down)).astype(int) + 1
        noise = self.random.normal(1, amount, (rows, columns)).astype(np.float32)
        self._light(cv2.resize(noise, self.pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC))

    def emboss(self, radius: float, amount: float) -> None:
        """Light the shape from above and to the right, as if its edge were rounded."""
        down, across = np.gradient(self._blurred(self.pixels[..., 3], radius))
        self._light(1 + (down - 0.5 * across) * np.float32(amount * radius * self.density))

    def fur(self, count: int, reach: tuple[float, float], spread: float) -> None:
        """Cover what is painted with hairs of its own colour. `count` is over the whole sheet."""
        roots = self.random.uniform(0, 1, (count, 2)) * self.extent
        reaches = self.random.normal(reach, spread, (count, 2))
        tones = self.random.normal(1, 0.07, count)
        columns, rows = (roots * self.density).astype(int).T
        for root, hair, tone, under in zip(roots, reaches, tones, self.pixels[rows, columns], strict=True):
            if under[3] == 255:
                self.blade(root + self.origin, hair, 1.1, under[:3] * tone)

    def sprite(self, defocus: float = 0.0, opacity: float = 1.0) -> Sprite:
        height, width = self.pixels.shape[0] // self.factor, self.pixels.shape[1] // self.factor
        pixels = cv2.resize(self.pixels, (width, height), interpolation=cv2.INTER_AREA)
        if defocus:
            pixels = cv2.GaussianBlur(pixels, (0, 0), defocus * self.scale)
        return Sprite(cv2.convertScaleAbs(pixels, alpha=opacity), self.origin, self.scale)

    def _blurred(self, alpha: np.ndarray, radius: float) -> np.ndarray:
        soft, width = alpha.astype(np.float32) / 255, 2 * round(radius * self.density) + 1
        for _ in range(3):
            soft = cv2.blur(soft, (width, width))
        return soft

    def _light(self, gain: np.ndarray) -> None:
        alpha = self.pixels[..., 3].copy()
        for channel in range(3):
            self.pixels[..., channel] = np.clip(self.pixels[..., channel] * gain, 0, alpha)
