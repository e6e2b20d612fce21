"""Finding objects that the shape network takes for things of the examples' kind, on any background.

A frame is encoded once, at a scale that suits the examples. Wherever its features resemble theirs the network
is asked what is there, and each answer is scored by its features, its size and its elongation.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from core_jax.contracts.prompt import Click
from core_jax.finding.regions import Region
from core_jax.image.window import Box, Size
from core_jax.shape import SIZE_STEP, Encoding, Network, Prediction

DIAMETER, LEAST_DIAMETER, LONGEST = 88, 40, 224
"""An example is scaled to the first, in pixels, or toward the second on a large frame; and to no longer."""
MOST_PIXELS = 1_500_000
TILE, TILE_OVERLAP, WHOLE_UP_TO = 512, 160, 704
SIDE_STEP = 2 * SIZE_STEP
"""The network compiles once for each size, so few sizes are used."""
TOKEN = 16
"""The side, in pixels, of the encoder's coarsest cells."""
WORTH_ASKING = 0.2
"""The least cosine between a place's features and an example's at which the network is asked."""
LEAST_SURE, TRUSTED = 0.6, 0.8
"""The least overlap that the network must expect of its own answer, for it to count and to be relied on."""
MOST_LEARNT, SECOND_HAND = 8, 0.12
"""So many trusted finds serve as further examples, and this is taken from a score that rests on one."""
LEAST_SCORE, CONVINCING, SAME_COLOURS = 0.28, 0.62, 0.7
"""A find that scores between the first two must also have an example's colours, to the third."""
CONVINCING_CUT = 0.7
"""It takes more to convince where the frame's edge cuts a find, since its shape cannot be judged."""
SHAPE_WEIGHT = 0.15
"""What a factor of e in area, or in elongation, takes from the cosine of the features."""
AREAS = 0.2, 4.0
"""The least and the most of an example's area."""


class Candidate(NamedTuple):
    """`score` is its likeness to the nearest example, at most 1. `sure` is the overlap that is expected."""

    region: Region
    score: float
    sure: float


class Tile(NamedTuple):
    """A `box` of the scaled frame, and the `core` of it in which no other tile has a better view."""

    box: Box
    core: Box


class LikenessFinder:
    """Learns from examples on an (H, W, 3) uint8 picture, and then finds their like on any of that size."""

    def __init__(self, network: Network, picture: np.ndarray, examples: Sequence[Region]) -> None:
        self._network, self._frame = network, (picture.shape[0], picture.shape[1])
        diameter = 2 * float(np.median([example.radius for example in examples]))
        affordable = max(math.sqrt(MOST_PIXELS / math.prod(self._frame)), LEAST_DIAMETER / diameter)
        longest = max(max(example.mask.shape) for example in examples)
        scale = min(DIAMETER / diameter, affordable, LONGEST / longest)
        height, width = (SIDE_STEP * max(2, round(side * scale / SIDE_STEP)) for side in self._frame)
        self._size, self._radius = (height, width), scale * diameter / 2
        self._tiles = [
            Tile(Box(top, left, rows, columns), Box(above, before, below - above, after - before))
            for (top, rows, above, below), (left, columns, before, after) in itertools.product(
                _spans(height), _spans(width)
            )
        ]
        self._latest = scaled = _resized(picture, self._size)
        self._encodings: dict[Tile, Encoding] = {}
        masks = list(map(self._scaled, examples))
        homes = {self._home(mask) for mask in masks}
        self._usual = np.mean(
            [np.mean(self._encoded(scaled, tile).plain, axis=(0, 1)) for tile in homes], axis=0
        )
        self._colours = np.array([_colours(picture, example) for example in examples])
        self._learn(scaled, masks, [])
        sure = [each.region for each in self.find(picture, examples) if each.sure >= TRUSTED]
        self._learn(scaled, masks, list(map(self._scaled, sure[:MOST_LEARNT])))

    def _learn(self, scaled: np.ndarray, examples: list[np.ndarray], finds: list[np.ndarray]) -> None:
        """Sure finds widen what one example can teach, but count for less."""
        looks = []
        for mask in examples + finds:
            tile = self._home(mask)
            looks.append(_pooled(self._features(self._encoded(scaled, tile)), mask[tile.box.slices()]))
        self._looks, self._shapes = np.array(looks), np.array(list(map(_shape, examples + finds)))
        self._discounts = np.repeat([0, SECOND_HAND], [len(examples), len(finds)])

    def _scaled(self, region: Region) -> np.ndarray:
        return _resized(region.mask_in(Box(0, 0, *self._frame)), self._size)

    def _home(self, mask: np.ndarray) -> Tile:
        return max(self._tiles, key=lambda tile: mask[tile.core.slices()].sum())

    def _encoded(self, scaled: np.ndarray, tile: Tile) -> Encoding:
        """The latest picture's tiles are kept, since the examples' frame is looked at several times."""
        if not np.array_equal(scaled, self._latest):
            self._latest, self._encodings = scaled, {}
        if tile not in self._encodings:
            self._encodings[tile] = self._network.encode(scaled[tile.box.slices()])
        return self._encodings[tile]

    def _features(self, encoding: Encoding) -> np.ndarray:
        return _unit(np.asarray(encoding.plain, np.float32) - self._usual)

    def find(self, picture: np.ndarray, known: Sequence[Region] = ()) -> list[Candidate]:
        """Everything like the examples on a picture, but for what is `known` already."""
        return [
            each
            for each in self._candidates(picture, known)
            if each.score >= (CONVINCING_CUT if each.region.touches_edge(self._frame) else CONVINCING)
            or (self._colours @ _colours(picture, each.region)).max() >= SAME_COLOURS
        ]

    def _candidates(self, picture: np.ndarray, known: Sequence[Region]) -> list[Candidate]:
        """The best answers that do not overlap."""
        taken = np.zeros(self._frame, bool)
        for region in known:
            taken[region.box.slices()] |= region.mask
        scaled, covered = _resized(picture, self._size), _resized(taken, self._size)
        answers = [each for tile in self._tiles for each in self._answers(scaled, covered, tile)]
        kept = []
        for answer in sorted(answers, key=lambda each: each.score + each.sure, reverse=True):
            box = answer.region.box
            free = answer.region.mask & ~taken[box.slices()]
            if free.sum() > 0.65 * answer.region.area:
                kept.append(answer._replace(region=Region.of(_largest(free), box.top, box.left)))
                taken[box.slices()] |= free
        return kept

    def _answers(self, scaled: np.ndarray, covered: np.ndarray, tile: Tile) -> Iterator[Candidate]:
        """Ask at the likest place that no good answer covers yet, until none is left."""
        encoding = self._encoded(scaled, tile)
        features = self._features(encoding)
        like = cv2.GaussianBlur((features @ self._looks.T).max(axis=2), (0, 0), 0.7)
        free = np.zeros(tile.box.size, bool)
        free[tile.core.slices(tile.box)] = ~covered[tile.core.slices()]
        like[~_resized(free, like.shape)] = -1
        rows, columns = (np.indices(like.shape) + 0.5) * TOKEN
        while like.max() > WORTH_ASKING:
            place = np.unravel_index(like.argmax(), like.shape)
            click = Click(rows[place], columns[place])
            like[np.hypot(rows - click.row, columns - click.column) <= self._radius / 2] = -1
            if (answer := self._asked(encoding, features, click)) is None:
                continue
            logits, score, sure = answer
            if sure >= TRUSTED:
                like[_resized(logits > 0, like.shape)] = -1
            if sure >= LEAST_SURE and score >= LEAST_SCORE and (region := self._placed(logits, tile.box)):
                yield Candidate(region, score, sure)

    def _asked(
        self, encoding: Encoding, features: np.ndarray, click: Click
    ) -> tuple[np.ndarray, float, float] | None:
        """The reading of a click that is most like an example, drawn again from its own box."""

        def judged(seen: Prediction, choices: Sequence[int]) -> list[tuple[np.ndarray, float, float]]:
            answers = []
            for choice in choices:
                logits = seen.enlarged(choice)
                mask = _largest(logits > 0)
                if mask.any() and (score := self._score(features, mask)) is not None:
                    answers.append((np.where(mask, logits, -np.abs(logits)), score, float(seen.ious[choice])))
            return answers

        answers = judged(self._network.decode(encoding, [click]), (1, 2, 3))
        best = max(answers, key=lambda answer: answer[1] + answer[2], default=None)
        if best is None or best[1] < LEAST_SCORE - 0.1 or best[2] < LEAST_SURE / 2:
            return best
        again = self._network.decode(encoding, [click], Region.of(best[0] > 0).box)
        return max([best, *judged(again, [int(again.choice)])], key=lambda answer: answer[1] + answer[2])

    def _score(self, features: np.ndarray, mask: np.ndarray) -> float | None:
        ratios = _shape(mask) / self._shapes
        scores = self._looks @ _pooled(features, mask) - SHAPE_WEIGHT * np.abs(np.log(ratios)).sum(axis=1)
        scores -= self._discounts
        fitting = (AREAS[0] < ratios[:, 0]) & (ratios[:, 0] < AREAS[1])
        return float(scores[fitting].max()) if fitting.any() else None

    def _placed(self, logits: np.ndarray, box: Box) -> Region | None:
        """A tile's logits as a region of the frame."""
        down, across = np.divide(self._frame, self._size)
        top, left = round(box.top * down), round(box.left * across)
        size = round((box.top + box.height) * down) - top, round((box.left + box.width) * across) - left
        mask = cv2.resize(logits, size[::-1]) > 0
        return Region.of(mask, top, left) if mask.any() else None


def _spans(length: int) -> list[tuple[int, int, int, int]]:
    """Along one side: each tile's start and length, and where its core starts and ends."""
    if length <= WHOLE_UP_TO:
        return [(0, length, 0, length)]
    starts = np.linspace(0, length - TILE, math.ceil((length - TILE_OVERLAP) / (TILE - TILE_OVERLAP))).astype(
        int
    )
    ends = [0, *((starts[1:] + starts[:-1] + TILE) // 2).tolist(), length]
    return [
        (start, TILE, *core) for start, core in zip(starts.tolist(), itertools.pairwise(ends), strict=True)
    ]


def _colours(picture: np.ndarray, region: Region) -> np.ndarray:
    """The square root of a histogram in Lab, so that a dot product is Bhattacharyya's coefficient."""
    lab = cv2.cvtColor(picture[region.box.slices()], cv2.COLOR_RGB2Lab)
    counts = cv2.calcHist([lab], [0, 1, 2], region.mask.view(np.uint8), [8, 15, 15], [0, 256] * 3)
    return np.sqrt(counts.ravel() / region.area)


def _resized(image: np.ndarray, size: Size | tuple[int, ...]) -> np.ndarray:
    if image.dtype == bool:
        return _resized(image.view(np.uint8) * np.uint8(255), size) > 127
    return cv2.resize(
        image, size[::-1], interpolation=cv2.INTER_AREA if size[0] < len(image) else cv2.INTER_LINEAR
    )


def _largest(mask: np.ndarray) -> np.ndarray:
    count, pieces, sizes, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8))
    return mask if count < 3 else pieces == 1 + sizes[1:, cv2.CC_STAT_AREA].argmax()


def _shape(mask: np.ndarray) -> np.ndarray:
    """Area and elongation."""
    moments = cv2.moments(mask.view(np.uint8), binaryImage=True)
    area = max(moments["m00"], 1)
    spread = np.array([[moments["mu20"], moments["mu11"]], [moments["mu11"], moments["mu02"]]]) / area
    narrow, wide = np.linalg.eigvalsh(spread) + 1
    return np.array([area, math.sqrt(wide / narrow)])


def _pooled(features: np.ndarray, mask: np.ndarray) -> np.ndarray:
    weights = cv2.resize(mask.astype(np.float32), features.shape[1::-1], interpolation=cv2.INTER_AREA)
    return _unit(np.tensordot(weights, features, 2))


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
