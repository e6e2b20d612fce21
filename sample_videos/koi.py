"""Three koi, two of them alike, cross a pond and pass under lily pads, while the camera drifts and rolls."""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable

import numpy as np

from .camera import Layer, Piece
from .sheet import Sheet, Sprite, oval, rounded

WHITE, RED, GOLD = (242, 236, 224), (226, 72, 34), (244, 182, 58)
CENTRE = 427 + 240j
POND = (-70, -70, 924, 550)


def layers(scale: float) -> list[Layer]:
    bed, lilies = _bed(scale), _lilies(scale)
    swimmers = [
        _swimmer(_koi(scale, 21, WHITE, RED), 150 + 330j, -0.62, 0.013, 8.6, 1.0),
        _swimmer(_koi(scale, 25, WHITE, RED), 720 + 330j, 3.2, 0.009, 7.6, 0.95),
        _swimmer(_koi(scale, 23, GOLD, (232, 132, 36)), 290 + 70j, 0.0, 0.02, 6.2, 0.8),
    ]
    shade = _outline(scale, 0, (4, 22, 26)).sprite(defocus=5, opacity=0.45)

    def shadows(time: float) -> list[Piece]:
        bodies = [swimmer(time)[-1] for swimmer in swimmers]
        return [body._replace(sprite=shade, place=body.place - 12 + 20j) for body in bodies]

    return [
        Layer(lambda time: [Piece(bed, *_seen(0, time, 0.7))]),
        Layer(shadows),
        *(Layer(swimmers[index], number=index + 1, exposures=7) for index in (2, 1, 0)),
        Layer(lambda time: [Piece(lilies, *_seen(0, time, 1.3))]),
    ]


def _seen(place: complex, time: float, nearness: float) -> tuple[complex, complex]:
    """Where the camera sees a point of the pond, and how it turns it."""
    roll = cmath.rect(1, 0.05 * math.sin(time / 22))
    drift = 24 * math.sin(time / 30 - 0.8) + 12j * math.sin(time / 17)
    return CENTRE + (place - CENTRE - drift * nearness) * roll, roll


def _swimmer(
    sprites: tuple[Sprite, Sprite], start: complex, heading: float, veer: float, speed: float, size: float
) -> Callable[[float], list[Piece]]:
    """A fish that swims along an arc, turning by `veer` radians a frame."""
    body, fin = sprites

    def pieces(time: float) -> list[Piece]:
        facing = cmath.rect(1, heading + veer * time)
        place, roll = _seen(start + speed * (facing - cmath.rect(1, heading)) / (1j * veer), time, 1.0)
        turn, phase = facing * roll * size, time * speed / 22 + heading

        def spine(x: np.ndarray) -> np.ndarray:
            return 19 * ((x - 50) / 170) ** 2 * np.sin(phase + x / 42)

        sweep = 0.75 + 0.3 * math.sin(phase)
        return [
            Piece(fin, place + turn * (42 - 17j), turn * cmath.rect(1, sweep)),
            Piece(fin, place + turn * (42 + 17j), turn * cmath.rect(1, -sweep)),
            Piece(body, place, turn, bend=spine),
        ]

    return pieces


def _outline(scale: float, seed: int, colour: tuple[int, int, int]) -> Sheet:
    sheet = Sheet((-140, -60, 104, 60), scale, seed, detail=4)
    side = [(90, 8), (70, 21), (30, 28), (-20, 20), (-60, 9), (-84, 4), (-104, 19), (-130, 27), (-120, 10)]
    sheet.fill(rounded([*side, (-108, 0), *((x, -y) for x, y in reversed(side))]), colour)
    return sheet


def _koi(
    scale: float, seed: int, skin: tuple[int, int, int], spots: tuple[int, int, int]
) -> tuple[Sprite, Sprite]:
    body = _outline(scale, seed, skin)
    random = body.random
    for x, radius in ((66, 12), (26, 20), (-16, 17), (-52, 11)):
        blot = oval(x, random.normal(0, 7), 1.1 * radius, radius)[::3]
        body.mark(rounded(blot + random.normal(0, radius / 4, blot.shape)), spots, 0.5)
    for x, y in random.uniform((-50, -14), (40, 14), (3 * (skin == WHITE), 2)):
        body.mark(rounded(oval(x, y, 6, 4)[::4] + random.normal(0, 1.5, (7, 2))), (38, 36, 44), 0.6)
    body.mottle(2.6, 2.2, 0.035)
    body.emboss(7, 0.7)
    body.mark([(30, 0), (-10, -1.6), (-56, 0), (-10, 1.6)], (255, 250, 240), 0.7, 0.6)
    for y in np.linspace(-21, 21, 11):
        body.blade((-90, y / 8), (-18 - 0.8 * abs(y), y), 0.6, np.multiply(skin, 0.75))
    for y in (-13, 13):
        body.fill(oval(73, y, 2.8, 2), (26, 26, 32))
    fin = Sheet((-44, -18, 8, 18), scale, seed, detail=4)
    fin.fill(rounded([(5, -3), (-20, -14), (-42, -8), (-38, 10), (-16, 10), (5, 3)]), np.multiply(skin, 0.9))
    for y in np.linspace(-8, 8, 6):
        fin.blade((0, 0), (-36, y), 0.8, np.multiply(spots, 0.9))
    return body.sprite(), fin.sprite(opacity=0.85)


def _bed(scale: float) -> Sprite:
    sheet = Sheet(POND, scale, 20, detail=1)
    random = sheet.random
    sheet.grade([(14, 58, 70), (16, 66, 68), (12, 48, 54)])
    for x, y, radius, turn in random.uniform((*POND[:2], 5, 0), (*POND[2:], 19, 3), (2600, 4)):
        stone = np.array([38, 98, 100]) * random.normal(1, 0.16) + random.normal(0, (7, 2, 5))
        sheet.fill(oval(x - 1.5, y + 2.5, radius + 1, 0.72 * radius + 1, turn), stone * 0.55)
        sheet.fill(oval(x, y, radius, 0.72 * radius, turn), stone)
        sheet.fill(oval(x + radius / 6, y - radius / 6, 0.6 * radius, 0.4 * radius, turn), stone * 1.1)
    sheet.mottle(110, 90, 0.16)
    sheet.mottle(3, 3, 0.04)
    return sheet.sprite(defocus=1.1)


def _lilies(scale: float) -> Sprite:
    sheet = Sheet(POND, scale, 24)
    random = sheet.random
    pads = [(40, 60, 62), (120, 10, 44), (20, 160, 36), (500, 268, 36), (800, 50, 58), (850, 140, 40)]
    for x, y, radius in [*pads, (400, 450, 60), (500, 474, 42), (310, 480, 36), (830, 460, 50)]:
        angles = np.linspace(0.16, 2 * np.pi - 0.16, 45) + random.uniform(0, 6)
        rim = (
            np.stack([np.cos(angles), np.sin(angles)], axis=1)
            * radius
            * (1 + 0.02 * np.sin(7 * angles))[:, None]
        )
        green = np.array([92, 152, 62]) * random.normal(1, 0.09)
        sheet.fill(np.vstack([rim, (0, 0)]) + np.array([x, y]), green)
        for spoke in rim[2::4]:
            sheet.blade((x, y), 0.92 * spoke, 1.4, green * 1.22)
    sheet.mottle(14, 14, 0.04)
    sheet.emboss(2, 0.7)
    for x, y in ((66, 78), (424, 436), (790, 66)):
        for ring, reach in enumerate((19, 13, 7)):
            for angle in np.linspace(0, 2 * np.pi, 10 - ring, endpoint=False) + ring:
                middle = x + reach * math.cos(angle), y + reach * math.sin(angle)
                pink = np.array([232, 140 + 34 * ring, 178 + 20 * ring]) * random.normal(1, 0.03)
                sheet.fill(oval(*middle, 0.75 * reach, 0.3 * reach, angle), pink)
        sheet.fill(oval(x, y, 4.5, 4.5), (250, 208, 70))
    return sheet.sprite()
