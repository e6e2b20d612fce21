"""Render the sample clips and their truth: `python -m sample_videos.render`."""

from __future__ import annotations

from pathlib import Path

import av
from PIL import Image

from . import fox, koi
from .camera import Exposure, expose

SCENES = {"fox": fox.layers, "koi": koi.layers}
LENGTH = 60
RATE = 24
PALETTE = (0, 0, 0, 255, 255, 255, 86, 180, 233, 230, 159, 0)
BT709 = 1


class Shot:
    """A scene at any size: `Shot("fox", 2160)[12]` is frame 12 in 4K. A frame's time may be fractional."""

    def __init__(self, name: str = "fox", height: int = 480) -> None:
        self.size = height, 2 * round(height * 8 / 9)
        self._layers = SCENES[name](height / 480)

    def __len__(self) -> int:
        return LENGTH

    def __getitem__(self, time: float) -> Exposure:
        if not 0 <= time < LENGTH:
            raise IndexError(f"frame {time} is outside 0-{LENGTH - 1}")
        return expose(self._layers, time, self.size)


def write(shot: Shot, movie: Path, truth: Path) -> None:
    """Write a shot as an H.264 movie, and its labels as a folder of palette PNGs."""
    truth.mkdir(parents=True, exist_ok=True)
    with av.open(movie, "w") as container:
        stream = container.add_stream("libx264", RATE, options={"crf": "18"})
        stream.height, stream.width = shot.size
        codec = stream.codec_context
        codec.colorspace = codec.color_primaries = codec.color_trc = BT709
        for index in range(len(shot)):
            exposure = shot[index]
            frame = av.VideoFrame.from_ndarray(exposure.picture, "rgb24")
            frame = frame.reformat(format="yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG")
            container.mux(stream.encode(frame))
            labels = Image.fromarray(exposure.labels)
            labels.putpalette(PALETTE)
            labels.save(truth / f"{index:05d}.png", optimize=True)
        container.mux(stream.encode())


if __name__ == "__main__":
    for scene in SCENES:
        write(
            Shot(scene), Path(__file__).with_name(f"{scene}.mp4"), Path(__file__).with_name(f"{scene}_truth")
        )
