"""The clips of the scale benchmark, rendered once into a folder and kept there."""

from __future__ import annotations

import functools
import itertools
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
CELL_GRID = 15, 20
CELL_PITCH = 40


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
    return _kept(cache / f"shot-{height}p-{frames}", _render, height, range(frames))


def cells(cache: Path, frames: int) -> Rendered:
    """Grey cells that drift, numbered outward from a corner so that the first few are as crowded as all."""
    return _kept(cache / f"cells-{frames}", _culture, frames)


def looped(cache: Path, period: int, loops: int) -> Rendered:
    """The shot at 480p, played forth and back: it is on its first frame again every `period` frames."""
    times = [min(frame, period - frame) for frame in range(period)]
    loop = _kept(cache / f"loop-{period}", _render, 480, times)
    return _kept(cache / f"loop-{period}x{loops}", _repeat, loop, loops)


def swung(cache: Path, movie: Path, frames: int) -> Rendered:
    """A real movie, played forth and back for so many frames. It has no truth."""
    return _kept(cache / f"{movie.stem}-{frames}", _swing, movie, frames)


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


def _render(clip: Rendered, height: int, times: Iterable[int]) -> None:
    from sample_videos.render import Shot

    scene = Shot(SCENE, height)
    exposed = functools.lru_cache(maxsize=len(scene) * (height <= 480))(scene.__getitem__)
    _write(clip, scene.size, ((seen.picture, seen.labels == 1) for seen in map(exposed, times)))


def _swing(clip: Rendered, movie: Path, frames: int) -> None:
    from napari_fgbg import open_clip

    with open_clip(movie) as source:
        order = itertools.cycle([*range(len(source)), *range(len(source) - 2, 0, -1)])
        _write(clip, source.frame_size, ((source.picture(next(order)), None) for _ in range(frames)))


def _culture(clip: Rendered, frames: int) -> None:
    import cv2

    rng = np.random.default_rng(0)
    homes = (np.array(sorted(np.ndindex(CELL_GRID), key=max)) + 0.5) * CELL_PITCH
    radii, phases = rng.uniform(8, 13, homes.shape), rng.uniform(0, 2 * np.pi, homes.shape)
    brightness = np.append(30, rng.uniform(110, 220, len(homes)))
    size = CELL_GRID[0] * CELL_PITCH, CELL_GRID[1] * CELL_PITCH

    def exposed(time: int) -> tuple[np.ndarray, np.ndarray]:
        labels, places = np.zeros(size, np.uint16), homes + 6 * np.sin(phases + time / 4)
        for number, (place, radius, phase) in enumerate(zip(places, radii, phases, strict=True), 1):
            cv2.ellipse(labels, (place[::-1], 2 * radius, np.degrees(phase[0]) + 3 * time), number, -1)
        grey = cv2.GaussianBlur(brightness[labels], (0, 0), 1.2) + rng.normal(0, 4, size)
        return np.dstack([grey.clip(0, 255).astype(np.uint8)] * 3), labels

    _write(clip, size, map(exposed, range(frames)))


def _write(
    clip: Rendered, size: tuple[int, int], frames: Iterable[tuple[np.ndarray, np.ndarray | None]]
) -> None:
    """From each frame's RGB picture, and its labels if they are known."""
    import av

    from sample_videos.render import BT709

    with av.open(clip.movie, "w") as container:
        stream = container.add_stream("libx264", RATE, options={"crf": "18", "preset": "veryfast"})
        codec = stream.codec_context
        (codec.height, codec.width), codec.colorspace = size, BT709
        for index, (picture, labels) in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            frame = frame.reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG")
            container.mux(stream.encode(frame))
            if labels is not None:
                Image.fromarray(labels).save(clip.truth(index), compress_level=1)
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
