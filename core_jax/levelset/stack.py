"""A top-down shape that the caller has worked out beforehand."""

from __future__ import annotations

from typing import Any

import numpy as np

from core_jax.span import Span
from core_jax.window import Box, Patch


class ShapeStack:
    """The `TopDown` of a (T, H, W) stack of one object's probabilities, read a frame at a time.

    Floats are in 0..1, with NaN for no opinion. A bool or integer stack is a mask: non-zero on the object.
    """

    def __init__(self, stack: Any) -> None:
        self._stack = stack

    def start(self, span: Span) -> tuple[()]:
        return ()

    def look(self, span: Span, memory: tuple[()], frame: int, near: Box) -> tuple[tuple[()], Patch]:
        plane = np.asarray(self._stack[frame])
        return memory, Patch(Box(0, 0, *plane.shape), np.nan_to_num(plane.astype(np.float32), nan=0.5))
