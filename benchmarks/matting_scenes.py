"""Rendered clips whose edges are hair, motion blur or defocus, with true alpha."""

from __future__ import annotations

import cmath
from collections.abc import Callable

import numpy as np

from sample_videos import fox, koi
from sample_videos.camera import Layer, Piece, expose
from sample_videos.sheet import Sheet, Sprite, oval, rounded

SIZE = (480, 854)


def film(name: str, length: int, grain: float = 2.0) -> tuple[np.ndarray, np.ndarray]:
    """(T, H, W, 3) uint8 frames with Gaussian grain of so many levels, and (T, H, W) float32 alpha."""
    layers, random = SCENES[name](), np.random.default_rng(0)
    frames, alphas = [], []
    for time in range(length):
        picture, alpha = expose(layers, time, SIZE)
        noise = grain * random.standard_normal(picture.shape, np.float32)
        frames.append(np.clip(picture + noise, 0, 255).round().astype(np.uint8))
        alphas.append(alpha[0])
    return np.stack(frames), np.stack(alphas)


def _meadow() -> list[Layer]:
    return [layer for layer in fox.layers(1.0)[:7] if layer.exposures == 1]


def _pond() -> list[Layer]:
    return koi.layers(1.0)[:1]


def _mane(colour: tuple[int, int, int]) -> Sprite:
    """A head with curved strands, each under a pixel wide, that stand up to 24 px from it."""
    sheet = Sheet((-150, -170, 150, 170), 1.0, 31, detail=8)
    sheet.fill(oval(0, 0, 108, 128), colour)
    for angle, length, curl, tone in sheet.random.uniform(
        (0, 6, -0.9, 0.8), (2 * np.pi, 32, 0.9, 1.2), (700, 4)
    ):
        steps = np.exp(1j * (angle + curl * np.linspace(0.3, 1.6, 8))) * length / 8
        spine = 100 * np.cos(angle) + 120j * np.sin(angle) + np.cumsum(steps)
        side = 1j * steps / abs(steps) * np.linspace(0.55, 0.15, 8)
        strand = np.concatenate([spine + side, (spine - side)[::-1]])
        sheet.fill(np.stack([strand.real, strand.imag], axis=1), np.multiply(colour, tone))
    sheet.mottle(30, 30, 0.1)
    sheet.mottle(3, 7, 0.07)
    return sheet.sprite(defocus=0.5)


def _kite(defocus: float) -> Sprite:
    """A mottled star of three colours."""
    sheet = Sheet((-170, -170, 170, 170), 1.0, 32, detail=4)
    corners = np.exp(2j * np.pi * np.arange(10) / 10) * np.tile([165, 85], 5)
    sheet.fill(rounded(np.stack([corners.real, corners.imag], axis=1)), (200, 70, 60))
    sheet.mark(oval(90, -60, 80, 70), (236, 214, 190), 2)
    sheet.mark(oval(-70, 100, 70, 60), (96, 44, 110), 2)
    sheet.mottle(20, 20, 0.08)
    sheet.mottle(4, 4, 0.05)
    return sheet.sprite(defocus=defocus)


def _moving(sprite: Sprite, start: complex, speed: complex, spin: float, exposures: int = 1) -> Layer:
    return Layer(lambda t: [Piece(sprite, start + speed * t, cmath.rect(1, spin * t))], 1, exposures)


def _frozen(layers: list[Layer]) -> list[Layer]:
    return [Layer(lambda _, layer=layer: layer.pieces(0), layer.number) for layer in layers]


SCENES: dict[str, Callable[[], list[Layer]]] = {
    "dark hair": lambda: [*_meadow(), _moving(_mane((104, 58, 40)), 400 + 250j, 2.3 + 0.6j, 0.004)],
    "fair hair": lambda: [*_pond(), _moving(_mane((214, 180, 120)), 400 + 250j, -1.7 + 1.1j, -0.006)],
    "motion blur": lambda: [*_meadow(), _moving(_kite(0.5), 200 + 230j, 26 + 3j, 0.05, 25)],
    "defocus": lambda: [*_meadow(), _moving(_kite(3.5), 400 + 240j, 3.4 - 0.7j, 0.01)],
    "fox": lambda: fox.layers(1.0),
    "still": lambda: _frozen(SCENES["dark hair"]()),
}
