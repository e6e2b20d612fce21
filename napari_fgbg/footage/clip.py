"""Footage of any kind as a lazy array of frames."""

from __future__ import annotations

import bisect
import hashlib
import math
import operator
from collections.abc import Iterator, Mapping
from fractions import Fraction
from functools import cache, cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from napari_fgbg.errors import FgbgError
from napari_fgbg.footage.cache import FrameCache
from napari_fgbg.footage.source import DEFAULT_RATE, Source, Timing, frame_ranges, spread
from napari_fgbg.footage.tone import Tone

PICTURE_BUDGET = 1 << 30
"""Bytes of 8-bit pictures kept: 43 frames of UHD."""
FRAME_BUDGET = 1 << 29
"""Bytes kept, besides, of frames that differ from their pictures."""
TONE_FRAMES = 5


class FrameArray:
    """An array whose first axis is time, read a frame at a time."""

    shape: tuple[int, ...]
    dtype: np.dtype

    def _frame(self, index: int) -> np.ndarray:
        raise NotImplementedError

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self._frame, range(len(self)))

    def __getitem__(self, key: Any) -> np.ndarray:
        keys = key if isinstance(key, tuple) else (key,)
        if not keys or keys[0] is Ellipsis:
            keys = (slice(None), *keys) if len(keys) <= self.ndim else keys[1:]
        time, within = keys[0], keys[1:]
        if not isinstance(time, slice) and np.ndim(time) == 0:
            return self._frame(self._checked(time))[within]
        indices = np.arange(len(self))[time].tolist()
        one = np.broadcast_to(np.zeros((), self.dtype), self.shape[1:])[within]
        frames = np.empty((len(indices), *one.shape), self.dtype)
        for place, index in enumerate(indices):
            frames[place] = self._frame(index)[within]
        return frames

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def _checked(self, index: int) -> int:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"Frame index {index} is outside a clip of {len(self)} frames.")
        return int(index) % len(self)


class Clip(FrameArray):
    """(T, H, W) grey or (T, H, W, 3) RGB: upright, at the source's depth, exact in any order.

    Made by `open_clip` or `as_clip`, and safe to read from threads. Single frames are read-only.

    Attributes
    ----------
    path, options
        `open_clip(path, **options)` opens it again. An array has no path.
    numbers
        The source's number for each frame, rising.
    rate, rate_known
        Frames a second, as a Fraction; 24 where the footage states none, and the usual one if it varies.
    pixel_aspect
        A pixel's width over its height, as a Fraction.
    timecode
        The first frame's, or None.
    """

    def __init__(self, source: Source, path: Path | None, options: Mapping[str, Any]) -> None:
        self._source = source
        self.path, self.options = path, dict(options)
        self.format = form = source.format
        self.files, self.numbers, self.padding = source.files, source.numbers, source.padding
        self.shape, self.dtype = (len(self.numbers), *form.shape), form.dtype
        self.frame_size = (form.shape[0], form.shape[1])
        self.rate, self.rate_known = form.rate or DEFAULT_RATE, form.rate is not None
        self.pixel_aspect, self.timecode = form.pixel_aspect, form.timecode
        sampled = spread(len(self), TONE_FRAMES)
        self._tone = tone = cache(lambda: Tone.of(form, map(source.frame, sampled)))
        pictures = PICTURE_BUDGET // (3 * math.prod(self.frame_size))
        if self.dtype == np.uint8 and self.ndim == 4:
            self._frames = self._pictures = FrameCache(source, np.asarray, pictures)
        else:
            frames = FRAME_BUDGET // (math.prod(form.shape) * form.dtype.itemsize)
            self._frames = FrameCache(source, np.asarray, frames)
            self._pictures = FrameCache(source, lambda frame: tone().picture(frame), pictures)

    def _frame(self, index: int) -> np.ndarray:
        return self._frames.get(index)

    def picture(self, index: int) -> np.ndarray:
        """(H, W, 3) uint8 RGB, under `tone`."""
        return self._pictures.get(self._checked(index))

    @property
    def pictures(self) -> Pictures:
        return Pictures(self)

    @property
    def tone(self) -> Tone:
        return self._tone()

    def timing(self, default_rate: Fraction = DEFAULT_RATE) -> Timing:
        """Exact times of the frames, at `default_rate` if the footage states none."""
        return self._source.timing or Timing.regular(len(self), self.format.rate or default_rate)

    @cached_property
    def timestamps(self) -> np.ndarray:
        """(T,) float64 seconds since the first frame."""
        ticks, unit = self.timing()
        return np.array(ticks[:-1], np.float64) * unit.numerator / unit.denominator

    def index_of(self, number: int) -> int:
        """The index of the frame with a source frame number."""
        index = bisect.bisect_left(self.numbers, number)
        if index == len(self) or self.numbers[index] != number:
            raise FgbgError(f"There is no frame {number}: the footage has {frame_ranges(self.numbers)}.")
        return index

    def stem(self, index: int) -> str:
        """A frame's file name without its suffix; in a movie or stack, its zero-padded index."""
        return self._source.stem(index)

    def timecode_at(self, index: int) -> str | None:
        return self._source.timecode(index)

    def claims(self, name: str) -> bool:
        """Whether a new file of this name, beside the footage, would be taken for one of its frames."""
        return self._source.claims(name)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of samples of the content. It survives a move, a copy and a change of name."""
        choices = [self.options.get(option, 0) for option in ("channel", "plane")]
        return hashlib.sha256(self._source.digest() + repr((self.shape, choices)).encode()).hexdigest()[:32]

    def close(self) -> None:
        """Stop decoding ahead, and let go of memory and open files. Reading again reopens them."""
        self._frames.close()
        self._pictures.close()
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Clip {self.path or 'of an array'}: {self.shape} {self.dtype}>"


class Pictures(FrameArray):
    """A clip's pictures as a lazy (T, H, W, 3) uint8 array, for display. `as_clip` gives the clip back."""

    def __init__(self, clip: Clip) -> None:
        self.clip = clip
        self.shape, self.dtype = (len(clip), *clip.frame_size, 3), np.dtype(np.uint8)

    def _frame(self, index: int) -> np.ndarray:
        return self.clip.picture(index)
