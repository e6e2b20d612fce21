"""Writing one movie, through PyAV, with the plate's timing."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Mapping
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple, cast

import av
import numpy as np
from av.video.reformatter import ColorRange

from napari_fgbg.errors import FgbgError
from napari_fgbg.export import matroska
from napari_fgbg.export.job import Job
from napari_fgbg.footage.colour import BT709, plane_array
from napari_fgbg.footage.source import Timing, exact_rate

RGB_MATRIX = 0
LONGEST_FRAME = 2**31 - 1
"""In ticks, in MOV and MP4."""


class Codec(NamedTuple):
    container: str
    name: str
    pixels: str
    options: Mapping[str, str]


class Encoder:
    """`tags` are the codes of the primaries and the transfer curve. Y'CbCr is BT.709, of limited range."""

    def __init__(self, path: Path, job: Job, codec: Codec, tags: tuple[int, int]) -> None:
        clip, self._first = job.clip, job.frames.start
        rate, (self._ticks, self._unit) = _playback(job, codec.container)
        self._durations: dict[int | None, int] = {}
        self._path, self._clip, self._pixels = path, clip, codec.pixels
        self._amend = codec.container == "matroska" and clip.pixel_aspect != 1
        options = {"write_crc32": "0"} if self._amend else {}
        self._container = av.open(str(path), "w", format=codec.container, container_options=options)
        if stated := clip.timecode_at(self._first):
            self._container.metadata["timecode"] = stated
        self._stream = cast(av.VideoStream, self._container.add_stream(codec.name, rate, dict(codec.options)))
        if self._amend:
            self._stream.metadata["title"] = matroska.PLACEHOLDER
        context = self._stream.codec_context
        self._stream.time_base = context.time_base = self._unit
        context.height, context.width = clip.frame_size
        context.pix_fmt, context.sample_aspect_ratio = codec.pixels, clip.pixel_aspect
        context.color_primaries, context.color_trc = tags
        ycbcr = codec.pixels.startswith("yuv")
        context.colorspace = BT709 if ycbcr else RGB_MATRIX
        context.color_range = ColorRange.MPEG if ycbcr else ColorRange.JPEG

    def frame(self, planes: Iterable[np.ndarray]) -> av.VideoFrame:
        """A frame of the codec's pixel format, from the values of each of its planes."""
        height, width = self._clip.frame_size
        frame = av.VideoFrame(width, height, self._pixels)
        for plane, values in zip(frame.planes, planes, strict=True):
            plane_array(plane, values.dtype.type)[:] = values
        return frame

    def add(self, index: int, frame: av.VideoFrame) -> None:
        context = self._stream.codec_context
        frame.colorspace, frame.color_range = context.colorspace, context.color_range
        frame.color_primaries, frame.color_trc = context.color_primaries, context.color_trc
        frame.pts, frame.time_base = self._ticks[index] - self._ticks[self._first], self._unit
        self._durations[frame.pts] = self._ticks[index + 1] - self._ticks[index]
        self._encode(frame)

    def finish(self) -> None:
        self._encode(None)
        self._container.close()
        if self._amend:
            matroska.set_pixel_aspect(self._path, self._clip.frame_size, self._clip.pixel_aspect)

    def close(self) -> None:
        with contextlib.suppress(av.FFmpegError):
            self._container.close()

    def _encode(self, frame: av.VideoFrame | None) -> None:
        try:
            for packet in self._stream.encode(frame):
                packet.duration = self._durations.pop(packet.pts)
                self._container.mux(packet)
        except av.FFmpegError as error:
            raise OSError(error.errno, error.strerror) from error


def _playback(job: Job, container: str) -> tuple[Fraction, Timing]:
    """The rate, and the times of the whole clip's frames, as the container can hold them."""
    clip = job.clip
    rate, (ticks, unit) = clip.rate, job.timing
    if not clip.rate_known or (rate < 1 and not clip.format.movie):
        # A time-lapse played at its true rate would show one frame for minutes.
        rate = exact_rate(job.settings.rate)
        ticks, unit = Timing.regular(len(clip), rate)
    if container == "matroska" and rate > 1000:
        raise FgbgError(
            f"Matroska counts in milliseconds, and cannot hold {float(rate):g} frames a second. "
            "Export ProRes or images."
        )
    while np.diff(ticks).max() > LONGEST_FRAME:
        ticks, unit = [tick // 10 for tick in ticks], 10 * unit
    return rate, Timing(ticks, unit)
