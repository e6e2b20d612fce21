"""Writing one image file, through OpenImageIO."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import OpenImageIO as oiio

PNG_END = b"IEND\xae\x42\x60\x82"


def write_image(kind: str, path: Path, spec: oiio.ImageSpec, strips: Iterable[np.ndarray]) -> None:
    """`strips` are (rows, W, channels), from the top down."""
    output = oiio.ImageOutput.create(kind)
    assert output is not None, "PNG and EXR are built in"
    try:
        written, top = output.open(str(path), spec), spec.y
        for strip in strips:
            written = written and output.write_scanlines(top, top + len(strip), 0, strip)
            top += len(strip)
    finally:
        closed = output.close()
    if not (written and closed) or output.has_error:
        raise OSError(output.geterror().strip().partition("\n")[0])
    if not (_is_whole_png(path) if kind == "png" else _is_whole_exr(path)):
        # OpenImageIO does not report a failure to write the last of a file.
        raise OSError("a file was cut short, so the disk may be full")


def _is_whole_png(path: Path) -> bool:
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(PNG_END), 0))
        return file.read() == PNG_END


def _is_whole_exr(path: Path) -> bool:
    image = oiio.ImageInput.open(str(path))
    if image is None:
        oiio.geterror()
        return False
    last = image.read_scanline(image.spec().roi.yend - 1, 0)
    image.close()
    return not image.geterror() and last is not None
