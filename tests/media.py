"""Making and reading media with programs that share no code with the product."""

import json
import os
import shutil
import subprocess

import numpy as np
import OpenImageIO as oiio
import pytest


def run(program, *arguments, stdin=None):
    if shutil.which(program) is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")
    done = subprocess.run([program, *map(str, arguments)], input=stdin, capture_output=True)
    assert done.returncode == 0, (done.stdout[-2000:] + done.stderr[-2000:]).decode(errors="replace")
    return done.stdout


def ffmpeg(*arguments, stdin=None):
    return run("ffmpeg", "-v", "error", "-y", *arguments, stdin=stdin)


def encode(path, frames, options="", *, rate="25", pixels="rgb24"):
    height, width = frames[0].shape[:2]
    raw = f"-f rawvideo -pix_fmt {pixels} -s {width}x{height} -r {rate} -i -"
    ffmpeg(*raw.split(), *options.split(), path, stdin=np.asarray(frames).tobytes())
    return path


def decode(path, shape, pixels="rgb24", dtype=np.uint8, options=""):
    raw = ffmpeg("-i", path, *f"-vsync passthrough {options} -f rawvideo -pix_fmt {pixels} -".split())
    return np.frombuffer(raw, dtype).reshape(-1, *shape)


def probe(path):
    """The video stream's fields, with the file's tags and each frame's time."""
    shown = ["-show_streams", "-show_format", "-show_entries", "packet=pts_time"]
    found = json.loads(run("ffprobe", "-v", "error", "-select_streams", "v", *shown, "-of", "json", path))
    stream = found["streams"][0]
    tags = {
        key.lower(): value
        for each in (found["format"], stream)
        for key, value in each.get("tags", {}).items()
    }
    return stream | {"tags": tags, "times": sorted(float(packet["pts_time"]) for packet in found["packets"])}


def numbered(count, size=(64, 96)):
    """Moving stripes under a bar code of each frame's index."""
    rows, columns = np.indices(size)
    frames = np.empty((count, *size, 3), np.uint8)
    for index, frame in enumerate(frames):
        frame[:] = 128 + 60 * np.sin((columns + rows + index)[..., None] / np.array([5, 7, 9]))
        frame[:16] = 255 * (index >> (columns[:16, :, None] * 8 // size[1]) & 1)
    return frames


def number_on(frame):
    return sum(1 << bit for bit in range(8) if frame[8, (2 * bit + 1) * frame.shape[1] // 16].mean() > 128)


def save(path, pixels, kind=None, *, channels=None, window=None, **attributes):
    """`window` is a display window and the corner of the data in it: x, y, width, height, data x, data y."""
    pixels = np.ascontiguousarray(np.atleast_3d(pixels))
    height, width, count = pixels.shape
    spec = oiio.ImageSpec(width, height, count, kind or pixels.dtype.name.replace("float32", "float"))
    spec["oiio:UnassociatedAlpha"] = 1
    if channels:
        spec.channelnames, spec.alpha_channel = channels, -1
    if window:
        spec.full_x, spec.full_y, spec.full_width, spec.full_height, spec.x, spec.y = window
    for name, value in attributes.items():
        spec.attribute(name, *(value if isinstance(value, tuple) else [value]))
    output = oiio.ImageOutput.create(str(path))
    assert output.open(str(path), spec) and output.write_image(pixels) and output.close(), output.geterror()
    return path
