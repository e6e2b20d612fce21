"""A fox trots through a meadow, behind a birch and up to another fox, while the camera pans."""

from __future__ import annotations

import cmath
import math
from collections.abc import Callable

import numpy as np

from .camera import Layer, Piece
from .sheet import Sheet, Sprite, oval, rounded

COAT, CREAM, SOCK = np.array([214, 104, 36]), np.array([246, 234, 214]), np.array([74, 40, 30])
PAN, TROT = 3.0, 6.0
"""Speeds over the ground, in units a frame."""
STRIDE = 18
"""Frames for a full cycle of the legs."""
BONE = 31


def layers(scale: float) -> list[Layer]:
    fox, shadow = _Fox(scale), _shadow(scale)

    def near(time: float) -> complex:
        return 215 + TROT * time + 392j - _camera(time)

    def far(time: float) -> complex:
        return 915 - TROT * 0.6 * time + 296j - 0.7 * _camera(time)

    return [
        _scenery(_sky(scale), 0.04),
        _scenery(_range(scale, 1, 150, 44, (146, 164, 196)), 0.1),
        _scenery(_range(scale, 2, 196, 26, (104, 134, 160)), 0.2),
        _scenery(_forest(scale), 0.45),
        _scenery(_meadow(scale, 262, 350, 4), 0.7),
        Layer(lambda t: [Piece(shadow, far(t), 0.6), *fox.pose(t + 5, far(t), 0.6, True)], exposures=7),
        _scenery(_meadow(scale, 325, 500, 5), 1.0),
        Layer(lambda t: [Piece(shadow, near(t), 1.15)]),
        Layer(lambda t: fox.pose(t, near(t), 1.15, False), number=1, exposures=7),
        _scenery(_birch(scale), 1.3, exposures=7),
        _scenery(_verge(scale), 1.7),
    ]


def _camera(time: float) -> complex:
    return PAN * time + 3j * math.sin(time / 9)


def _scenery(sprite: Sprite, nearness: float, *, exposures: int = 1) -> Layer:
    return Layer(lambda time: [Piece(sprite, -nearness * _camera(time))], exposures=exposures)


class _Fox:
    def __init__(self, scale: float) -> None:
        self.body, self.head, self.tail = _body(scale), _head(scale), _tail(scale)
        self.legs = [_leg(scale, tone) for tone in (0.72, 1.0)]

    def pose(self, time: float, ground: complex, size: float, mirrored: bool) -> list[Piece]:
        phase = 2 * math.pi * time / STRIDE
        centre = -76j + 2.2j * math.sin(2 * phase)

        def put(sprite: Sprite, at: complex, turn: complex = 1, bend: Callable | None = None) -> Piece:
            if mirrored:
                at, turn = -at.conjugate(), turn.conjugate()
            return Piece(sprite, ground + at * size, turn * size, mirrored, bend)

        def legs(side: int) -> list[Piece]:
            hind = _joints(centre - 42, phase + math.pi * side, 24, -1)
            fore = _joints(centre + 40 + 6j, phase + math.pi * (1 - side), 15, 1)
            thigh, arm, shin, paw = self.legs[side]
            bones = [*zip((paw, shin, thigh), hind, strict=True), *zip((paw, shin, arm), fore, strict=True)]
            return [put(sprite, *joint) for sprite, joint in bones]

        def wave(x: np.ndarray) -> np.ndarray:
            return 11 * (x / 110) ** 2 * np.sin(phase + x / 38)

        return [
            *legs(0),
            put(self.tail, centre - 54 - 14j, cmath.rect(1, 0.08 * math.sin(phase / 2) - 0.1), wave),
            put(self.body, centre),
            *legs(1),
            put(self.head, centre + 68 - 34j, cmath.rect(1, 0.1 + 0.07 * math.sin(phase / 2 + 1))),
        ]


def _joints(hip: complex, phase: float, height: float, fold: int) -> list[tuple[complex, complex]]:
    """Place and turn of a leg's paw, shin and thigh, whose sprites hang straight down."""
    lift = max(math.sin(phase), 0)
    ankle = hip.real - 25 * math.cos(phase) + 3 * fold - 1j * (height + 12 * lift**2)
    span = ankle - hip
    slack = math.sqrt(max(BONE**2 - abs(span) ** 2 / 4, 9))
    knee = hip + span / 2 + fold * 1j * span / abs(span) * slack
    paw = cmath.rect(0.6 + height / 60, 0.9 * lift + 0.35 * math.cos(phase))
    return [(ankle, paw), (knee, (ankle - knee) / (1j * BONE)), (hip, (knee - hip) / (1j * BONE))]


def _body(scale: float) -> Sprite:
    sheet = Sheet((-84, -64, 96, 44), scale, 10, detail=4)
    back = [(-68, -8), (-52, -32), (-10, -27), (28, -33), (52, -52), (80, -40)]
    sheet.fill(rounded([*back, (76, -4), (58, 24), (26, 30), (-4, 23), (-30, 17), (-60, 20)]), COAT)
    sheet.mark(oval(-12, -30, 62, 10), (168, 70, 28), 6)
    sheet.mark(rounded([(90, -34), (58, -22), (54, 8), (30, 22), (-24, 15), (0, 44), (90, 30)]), CREAM, 2)
    sheet.emboss(9, 0.6)
    sheet.mottle(9, 5, 0.035)
    sheet.fur(5000, (-6, 1.5), 1.4)
    return sheet.sprite()


def _head(scale: float) -> Sprite:
    sheet = Sheet((-34, -54, 58, 32), scale, 11, detail=4)
    sheet.fill(rounded([(0, -14), (11, -49), (11, -49), (21, -12)]), SOCK)
    face = [(-22, -8), (-8, -24), (14, -22), (25, -8), (53, 1), (48, 9), (22, 15), (0, 24), (-24, 14)]
    sheet.fill(rounded(face), COAT * 1.05)
    sheet.fill(rounded([(-19, -6), (-16, -32), (-8, -50), (-8, -50), (5, -30), (8, -12)]), COAT)
    sheet.mark(oval(-8, -48, 11, 11), SOCK, 2)
    sheet.mark(rounded([(-12, -14), (-8, -38), (-8, -38), (2, -17)]), CREAM * 0.85, 1)
    sheet.mark(rounded([(58, 4), (30, 4), (10, -1), (-8, 6), (-28, 12), (-10, 34), (50, 20)]), CREAM, 1)
    sheet.emboss(5, 0.4)
    sheet.fur(2600, (-3, 0.6), 0.7)
    sheet.blade((46, 7), (-22, 2), 0.9, SOCK)
    sheet.fill(oval(49, 2, 3.8, 3.2), (30, 24, 26))
    sheet.fill(oval(17, -7, 4, 2.4, 0.4), (36, 24, 20))
    sheet.fill(oval(17.8, -7.6, 0.7, 0.7), CREAM)
    return sheet.sprite()


def _tail(scale: float) -> Sprite:
    sheet = Sheet((-126, -42, 14, 48), scale, 12, detail=4)
    top = [(8, -8), (-20, -9), (-52, -20), (-86, -14), (-110, 2), (-110, 2)]
    sheet.fill(rounded([*top, (-84, 21), (-48, 23), (-18, 11), (8, 9)]), COAT * 0.96)
    sheet.mark(oval(-106, 2, 25, 32), CREAM, 2)
    sheet.emboss(7, 0.7)
    sheet.fur(4200, (-9, 0), 2.2)
    return sheet.sprite()


def _leg(scale: float, tone: float) -> list[Sprite]:
    """Thigh, upper arm, shin and paw."""
    sprites = []
    for top, bottom, length, upper, lower in (
        (20, 9, BONE, COAT, COAT * 0.9),
        (14, 8, BONE, COAT, COAT * 0.9),
        (8.5, 5.5, BONE, COAT * 0.9, SOCK * 1.3),
        (5.5, 5, 21, SOCK * 1.3, SOCK),
    ):
        sheet = Sheet((-28, -26, 26, 48), scale, 13, detail=4)
        sheet.fill([(-top, 0), (top, 0), (bottom, length), (-bottom, length)], upper * tone)
        sheet.fill(oval(0, 0, top, top), upper * tone)
        toes = 3 * (length < BONE)
        sheet.fill(oval(toes, length, bottom + toes, bottom), upper * tone)
        sheet.mark(oval(0, length + 8, 30, 20), lower * tone, 5)
        sheet.fur(1500, (-1.2, 3), 0.7)
        sprites.append(sheet.sprite())
    return sprites


def _shadow(scale: float) -> Sprite:
    sheet = Sheet((-150, -26, 120, 26), scale, 0)
    sheet.fill(oval(-15, 1, 105, 8), (20, 34, 24))
    return sheet.sprite(defocus=4, opacity=0.45)


def _sky(scale: float) -> Sprite:
    sheet = Sheet((-4, -4, 880, 290), scale, 0, detail=1)
    sheet.grade([(92, 146, 206), (160, 196, 226), (250, 230, 200), (250, 214, 170)])
    for x, y in ((120, 52), (430, 34), (720, 76)):
        for dx, dy, radius in sheet.random.normal((0, 0, 10), (44, 4, 3), (16, 3)):
            sheet.fill(oval(x + dx, y + dy, 3 * radius, 0.8 * radius), np.array([250, 244, 238]) - 2 * dy)
    return sheet.sprite(defocus=3)


def _range(scale: float, seed: int, level: float, height: float, colour: tuple[int, int, int]) -> Sprite:
    sheet = Sheet((-4, level - 2 * height, 910, 290), scale, seed, detail=1)
    x = np.linspace(-10, 920, 240)
    ridge = np.full_like(x, level)
    for peaks in (9, 21, 55, 130):
        heights = sheet.random.uniform(-1, 1, peaks) * height * 9 / peaks
        ridge += np.interp(x, np.linspace(-10, 920, peaks), heights)
    sheet.fill([*zip(x, ridge, strict=True), (920, 300), (-10, 300)], colour)
    sheet.emboss(7, 0.35)
    sheet.mottle(9, 14, 0.018)
    sheet.mark([(-40, level + 50), (950, level + 50), (950, 330), (-40, 330)], (226, 220, 212), 22, 0.6)
    return sheet.sprite(defocus=0.8)


def _forest(scale: float) -> Sprite:
    sheet = Sheet((-4, 130, 960, 290), scale, 3)
    random = sheet.random
    for row, green in enumerate(np.array([(86, 122, 122), (58, 100, 88), (40, 80, 62)])):
        for x, height in random.uniform((-10, 36), (970, 84), (90 - 25 * row, 2)):
            base = 262 + 9 * row
            if row and random.random() < 0.22:
                autumn = np.array([204, random.uniform(110, 170), 56])
                for dx, dy, tone in random.normal((0, 0, 1), (8, 10, 0.08), (130, 3)):
                    sheet.fill(oval(x + dx, base - 30 + dy, 3.4, 2.4, dx), autumn * (tone - dy / 90))
                continue
            for up, lean, tone in random.uniform((0.1, -1, 0.8), (1, 1, 1.2), (46, 3)):
                reach = (lean * (1.05 - up) * height * 0.3, 9)
                sheet.blade((x, base - up * height), reach, 4.5 - 2.5 * up, green * (tone + 0.12 * lean))
    return sheet.sprite(defocus=0.7)


def _meadow(scale: float, top: float, bottom: float, seed: int) -> Sprite:
    sheet = Sheet((-4, top - 16, 1060, bottom), scale, seed)
    random = sheet.random

    def green(y: float) -> np.ndarray:
        return np.array(
            [np.interp(y, (262, 370, 490), c) for c in ((164, 112, 58), (176, 148, 102), (96, 66, 48))]
        )

    for y in np.arange(top + 4, bottom, 4):
        sheet.fill([(-9, y), (1070, y), (1070, y + 5), (-9, y + 5)], green(y) * 0.92)
    roots = random.uniform((-4, top), (1060, bottom + 10), (int(70 * (bottom - top)), 2))
    for x, y in roots[np.argsort(roots[:, 1])]:
        tall, (lean, tone, luck) = (y - 215) / 13, random.normal((0.15, 1, 0), (0.3, 0.1, 1))
        sheet.blade((x, y + 3), (lean * tall, -tall), tall / 7, green(y) * tone)
        if abs(luck) > 2.5:
            petal = (246, 242, 226) if luck > 0 else (240, 204, 84)
            sheet.fill(oval(x + lean * tall, y - tall, tall / 7, tall / 10), petal)
    sheet.mottle(90, 14, 0.05)
    return sheet.sprite(defocus=0.4)


def _birch(scale: float) -> Sprite:
    sheet = Sheet((470, -12, 790, 470), scale, 6)
    random = sheet.random
    sheet.fill([(634, -20), (646, -20), (638, 200), (633, 452), (613, 452), (624, 200)], (228, 226, 216))
    sheet.emboss(4, 1.6)
    for y, side, length in random.uniform((0, -1, 4), (445, 1, 11), (60, 3)):
        edge = np.interp(y, (-20, 200, 452), (640, 631, 623)) + math.copysign(6 + y / 150, side)
        sheet.blade((edge, y), (-math.copysign(length, side), side), 1 + 2 * abs(side), (58, 56, 54))
    for reach in ((-110, -70), (100, -84), (-70, -96)):
        sheet.blade((636, 104), reach, 4, (84, 76, 66))
    for x, y, tone in random.normal((632, 14, 1), (52, 22, 0.12), (900, 3)):
        sheet.fill(oval(x, y, 5, 3, x), np.array([222, 188, 70]) * tone)
    for x, lean, tone in random.normal((623, 0, 1), (10, 7, 0.12), (70, 3)):
        sheet.blade((x, 460), (lean, -24 * tone), 3, np.array([72, 116, 52]) * tone)
    return sheet.sprite()


def _verge(scale: float) -> Sprite:
    sheet = Sheet((-10, 400, 1200, 496), scale, 7, detail=1)
    for x, lean, tall, tone in sheet.random.uniform((-10, -16, 20, 0.7), (1200, 24, 74, 1.3), (520, 4)):
        sheet.blade((x, 498), (lean, -tall), 6, np.array([40, 78, 40]) * tone)
    return sheet.sprite(defocus=1.8)
