"""Alpha for any frame of a clip, with the work that several frames or settings share done once."""

from __future__ import annotations

import functools
import hashlib
import threading
from collections.abc import Callable, Hashable
from typing import TypeVar

import cachetools
import jax
import numpy as np

from core_jax.edge_settings import EdgeSettings
from core_jax.matting import controls, steady
from core_jax.matting.solve import Matte, solve
from core_jax.outline import Outline
from core_jax.span import Frames
from core_jax.window import Box, Patch

CACHE_BYTES = 128 << 20

Work = TypeVar("Work")


class Matter:
    """The mattes of one clip of `length` frames. Safe to call from threads."""

    def __init__(self, frames: Frames, length: int) -> None:
        self._frames = frames
        self._length = length
        self._cache: cachetools.LRUCache = cachetools.LRUCache(CACHE_BYTES, _bytes)
        self._lock = threading.Lock()

    def alpha(self, frame: int, outlines: Callable[[int], Outline | None], settings: EdgeSettings) -> Patch:
        """One object's float32 alpha over a whole-pixel box of the frame, outside which it is 0.

        It depends only on the settings, and on the pictures and outlines of this frame and the two on
        either side. `outlines` gives None or an empty outline where the object is untracked or absent.
        """
        outline = outlines(frame)
        if outline is None or outline.is_empty:
            return Patch(Box(0, 0, 0, 0), np.zeros((0, 0), np.float32))
        pictures = functools.cache(self._frames)
        shape = pictures(frame).shape
        if not settings.soft:
            outline = controls.tidied(outline, settings.fill_holes, settings.remove_specks, shape)
            return controls.hard(outline, settings.choke, shape)
        name, matte = self._matte(frame, outline, pictures, settings)
        neighbours = {}
        for offset in steady.NEIGHBOURS if settings.steadiness and matte.tiles.rows.size else ():
            at = frame + offset
            if 0 <= at < self._length and (nearby := outlines(at)) is not None and not nearby.is_empty:
                other_name, other = self._matte(at, nearby, pictures, settings)
                neighbours[offset] = self._cached(
                    (name, other_name),
                    lambda at=at, other=other: steady.align(pictures(frame), matte, pictures(at), other),  # type: ignore[misc]
                )
        alpha = steady.steadied(matte, neighbours, settings.steadiness) if neighbours else matte.alpha
        return controls.finished(Patch(matte.box, alpha), settings.choke, settings.feather, shape)

    def _matte(
        self, frame: int, outline: Outline, pictures: Frames, settings: EdgeSettings
    ) -> tuple[Hashable, Matte]:
        """One frame's own matte, and a name for everything that it depends on."""
        digest = hashlib.sha256(np.ascontiguousarray(outline.steps).data).digest()
        name = frame, outline.crop, digest, settings.softness, settings.fill_holes, settings.remove_specks

        def work() -> Matte:
            picture = pictures(frame)
            tidy = controls.tidied(outline, settings.fill_holes, settings.remove_specks, picture.shape)
            return solve(picture, tidy, settings.softness)

        return name, self._cached(name, work)

    def _cached(self, name: Hashable, work: Callable[[], Work]) -> Work:
        return cachetools.cached(self._cache, key=lambda: name, lock=self._lock)(work)()


def _bytes(work: tuple) -> int:
    return sum(leaf.nbytes for leaf in jax.tree.leaves(work) if isinstance(leaf, np.ndarray)) + 1024


def shared(alphas: dict[int, Patch]) -> dict[int, Patch]:
    """Several objects' alphas, scaled down in proportion wherever they sum to more than 1."""
    boxes = [patch.box for patch in alphas.values() if patch.box.area]
    if len(boxes) < 2:
        return dict(alphas)
    whole = functools.reduce(Box.union, boxes)
    total = np.zeros(whole.size, np.float32)
    for box, values in alphas.values():
        total[box.slices(whole)] += values
    return {
        number: Patch(box, values / np.maximum(total[box.slices(whole)], 1))
        for number, (box, values) in alphas.items()
    }
