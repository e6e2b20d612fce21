"""Finding what lies over the picture, such as a caption, which the network takes for the object's texture."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np

from core_jax.contracts.span import Anchor, Frames
from core_jax.fused.likeness import colours_of
from core_jax.fused.locate import Silhouette
from core_jax.image.histograms import colour_bins
from core_jax.image.view import View

STILL = 12
"""A pixel stands still on the screen if it changes by at most this many levels from one frame to the next."""
NEW = 24
"""It is new if it differs by more than this many from the same pixel of the marked frame."""
SHARP = 60
"""It is on an edge if the brightness around it spans more than this many levels."""
FOREIGN = 0.004
"""A colour is foreign to the object if under this share of its marked pixels had it."""
LEAST_ON, LEAST_BESIDE = 0.0005, 0.0003
"""An overlay's edges cover at least these shares of the view, on the object and beside it."""
STEADY = 0.7
"""This share of its edges on the object is new and stands still."""
AROUND = np.ones((3, 3), np.uint8)


class Overlay:
    """What has been laid over the picture since a mark.

    It has a colour that the object lacked, runs on past the object, and has sharp edges that are fixed on the
    screen. Only edges tell: the inside of any plain thing seems to stand still.
    """

    def __init__(self, frames: Frames, mark: Anchor) -> None:
        self._frames, self._marked = frames, mark.frame
        self._foreign = colours_of(frames(mark.frame), Silhouette.of(mark.outline)) < FOREIGN

    def on(self, view: View, inside: np.ndarray, adjacent: Sequence[int]) -> np.ndarray:
        """The overlay's bool pixels on a view.

        Parameters
        ----------
        inside
            (n, n) bool: where the object seems to be.
        adjacent
            Frames just before or after the view's.
        """

        def change(frame: int) -> np.ndarray:
            other = View.of(self._frames(frame), view.box, len(inside))
            return np.maximum.reduce(cv2.split(cv2.absdiff(view.picture, other.picture)))

        def counts(where: np.ndarray) -> np.ndarray:
            return np.bincount(bins[where], minlength=len(self._foreign))

        bins, grey = np.asarray(colour_bins(view.picture)), cv2.cvtColor(view.picture, cv2.COLOR_RGB2GRAY)
        # An edge that runs the way that it moves seems to stand still too, so both ways must.
        ways = [
            view.seen & (cv2.morphologyEx(grey, cv2.MORPH_GRADIENT, way) > SHARP)
            for way in (AROUND[:1], AROUND[:, :1])
        ]
        colours = self._foreign & np.all(
            [counts(edges & inside) > LEAST_ON * inside.size for edges in ways], 0
        )
        if not colours.any():
            return np.zeros_like(inside)
        fixed = np.any([change(frame) <= STILL for frame in adjacent], 0) & (change(self._marked) > NEW)
        for edges in ways:
            colours &= counts(edges & fixed & inside) > STEADY * counts(edges & inside)
        colours &= counts(np.any(ways, 0) & fixed & ~inside) > LEAST_BESIDE * inside.size
        found = fixed & colours[bins]
        # Its soft edge changes with what moves behind it.
        return found | ((cv2.dilate(found.view(np.uint8), AROUND) > 0) & self._foreign[bins])
