"""Writing one image file, through OpenImageIO."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import OpenImageIO as oiio


def write_image(kind: str, path: Path, spec: oiio.ImageSpec, strips: Iterable[np.ndarray]) -> None:
    """`strips` are (rows, W, channels), from the top down."""
    output = oiio.ImageOutput.create(kind)
    try:
        written, top = output.open(str(path), spec), spec.y
        for strip in strips:
            written = written and output.write_scanlines(top, top + len(strip), 0, strip)
            top += len(strip)
    finally:
        closed = output.close()
    if not (written and closed) or output.has_error:
        raise OSError(output.geterror().strip().partition("\n")[0])
