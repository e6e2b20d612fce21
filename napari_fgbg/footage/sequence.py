"""Footage with one file a frame."""

from __future__ import annotations

import contextlib

import cv2
import numpy as np

from napari_fgbg.errors import FgbgError
from napari_fgbg.footage.image import ImageFile
from napari_fgbg.footage.listing import Listing
from napari_fgbg.footage.source import Format, Source, Timing, spread
from napari_fgbg.footage.stack import StackSource


class _Sequence(Source):
    def __init__(self, listing: Listing) -> None:
        self.files, self.numbers, self.padding = listing.files, listing.numbers, listing.padding
        self._names = listing.names
        self.timing = listing.timing

    def _timed(self, form: Format) -> Format:
        """With the rate that times in the names give, if they have any."""
        return form._replace(rate=self.timing.usual_rate) if self.timing else form

    def stem(self, index: int) -> str:
        return self.files[index].stem

    def claims(self, name: str) -> bool:
        return self._names.fullmatch(name) is not None

    def _check(self, index: int, form: Format) -> None:
        (height, width), (rows, columns) = form.shape[:2], self.format.shape[:2]
        if (height, width) != (rows, columns):
            raise FgbgError(
                f"Frame {self.numbers[index]} ({self.files[index]}) is {width}×{height}, but the sequence "
                f"starts at {columns}×{rows}. Make all frames one size."
            )


class ImageSequence(_Sequence):
    def __init__(self, listing: Listing) -> None:
        super().__init__(listing)
        for index in spread(len(self.files), 3):
            with ImageFile(self.files[index]) as image:
                form = image.format
            if index == 0:
                self.format = self._timed(form)
            self._check(index, form)
            # Some programs store a frame that has no colour, such as a first black one, as grey.
            self.format = self.format._replace(shape=max(form.shape, self.format.shape, key=len))
        if self.format.rate and not self.timing and len(self.numbers) > 1:
            # Every nth frame of a plate keeps the plate's times.
            step = self.numbers[1] - self.numbers[0]
            self.timing = Timing(range(0, step * (len(self.numbers) + 1), step), 1 / self.format.rate)

    def timecode(self, index: int) -> str | None:
        with ImageFile(self.files[index]) as image:
            return image.format.timecode

    def frame(self, index: int) -> np.ndarray:
        with ImageFile(self.files[index]) as image:
            self._check(index, image.format)
            pixels = image.read(image.colours, self.format.dtype)
        if len(self.format.shape) == 3:
            return pixels if pixels.shape[2] == 3 else pixels.repeat(3, axis=2)
        return pixels[..., 0] if pixels.shape[2] == 1 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


class StackSequence(_Sequence):
    """A TIFF for each time, holding planes or channels."""

    def __init__(self, listing: Listing, channel: int | None, plane: int | None) -> None:
        super().__init__(listing)
        self._choice = channel, plane
        with self._opened(0) as stack:
            self.format = self._timed(stack.format)

    def _opened(self, index: int) -> contextlib.closing[StackSource]:
        return contextlib.closing(StackSource(self.files[index], *self._choice, one_time=True))

    def frame(self, index: int) -> np.ndarray:
        with self._opened(index) as stack:
            self._check(index, stack.format)
            if (stack.format.shape, stack.format.dtype) != (self.format.shape, self.format.dtype):
                raise FgbgError(f"{self.files[index]} differs in depth or colour from {self.files[0].name}.")
            return stack.frame(0)
