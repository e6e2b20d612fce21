"""The clips of the scale benchmark, rendered once into a folder and kept there."""

from __future__ import annotations

import functools
import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

SCENE = "fox"
RATE = 24
HERD_SIDE = 3
HERD_HEIGHT = 360


class Rendered(NamedTuple):
    """A movie, and label images for its frames. A looped movie has them for one loop."""

    folder: Path

    @property
    def movie(self) -> Path:
        return self.folder / "movie.mp4"

    def truth(self, frame: int) -> Path:
        return self.folder / "truth" / f"{frame:05d}.png"


def shot(cache: Path, height: int, frames: int) -> Rendered:
    """The first frames of the sample shot, rendered natively at a height."""
    return _kept(cache / f"shot-{height}p-{frames}", _render, height, range(frames), 1)


def herd(cache: Path, frames: int) -> Rendered:
    """Copies of the shot side by side, so that each object is the same work."""
    return _kept(cache / f"herd-{frames}", _render, HERD_HEIGHT, range(frames), HERD_SIDE)


def looped(cache: Path, period: int, loops: int) -> Rendered:
    """The shot at 480p, played forth and back: it is on its first frame again every `period` frames."""
    times = [min(frame, period - frame) for frame in range(period)]
    loop = _kept(cache / f"loop-{period}", _render, 480, times, 1)
    return _kept(cache / f"loop-{period}x{loops}", _repeat, loop, loops)


def _kept(folder: Path, make: Callable[..., None], *arguments: object) -> Rendered:
    """Made in another process, since a command's peak memory counts that of the process that started it."""
    if not folder.exists():
        draft = folder.with_name(f"{folder.name}.unfinished")
        shutil.rmtree(draft, ignore_errors=True)
        (draft / "truth").mkdir(parents=True)
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            process.submit(make, Rendered(draft), *arguments).result()
        draft.rename(folder)
    return Rendered(folder)


def _render(clip: Rendered, height: int, times: Iterable[int], side: int) -> None:
    import av

    from sample_videos.render import BT709, Shot

    scene = Shot(SCENE, height)
    exposed = functools.lru_cache(maxsize=len(scene) * (height <= 480))(scene.__getitem__)
    numbers = np.arange(1, side**2 + 1, dtype=np.uint8).reshape(side, side)
    with av.open(clip.movie, "w") as container:
        stream = container.add_stream("libx264", RATE, options={"crf": "18", "preset": "veryfast"})
        stream.height, stream.width = (side * length for length in scene.size)
        stream.codec_context.colorspace = BT709
        for index, time in enumerate(times):
            exposure = exposed(time)
            frame = av.VideoFrame.from_ndarray(np.tile(exposure.picture, (side, side, 1)), "rgb24")
            frame = frame.reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG")
            container.mux(stream.encode(frame))
            Image.fromarray(np.kron(numbers, exposure.labels == 1)).save(clip.truth(index), compress_level=1)
        container.mux(stream.encode())


def _repeat(clip: Rendered, loop: Rendered, loops: int) -> None:
    import av

    shutil.copytree(loop.truth(0).parent, clip.truth(0).parent, dirs_exist_ok=True)
    with av.open(clip.movie, "w") as container:
        for turn in range(loops):
            with av.open(loop.movie) as source:
                (video,) = source.streams.video
                if not turn:
                    stream = container.add_stream_from_template(video)
                offset = round(turn * video.frames / RATE / video.time_base)
                for packet in source.demux(video):
                    if packet.size:
                        packet.pts, packet.dts, packet.stream = (
                            packet.pts + offset,
                            packet.dts + offset,
                            stream,
                        )
                        container.mux(packet)
