"""DPX files whose rows end inside a 32-bit word.

Some programs pad such a row and others do not. OpenImageIO shears the picture if it guesses wrong, and
FFmpeg tells the two apart by the file's size.
"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np

from napari_fgbg.errors import FgbgError


def has_ragged_rows(spec: Any) -> bool:
    bits = spec.get_int_attribute("oiio:BitsPerSample")
    return bits in (8, 12, 16) and spec.width * spec.nchannels * (1 if bits == 8 else 2) % 4 > 0


def read_dpx(path: Path, channels: int, dtype: np.dtype) -> np.ndarray:
    """(H, W, 1 or 3) uint8 or uint16. With alpha, a row is always whole words."""
    import av

    names = ("gray", "rgb24") if dtype == np.uint8 else ("gray16le", "rgb48le")
    try:
        (frame,) = av.VideoCodecContext.create("dpx", "r").decode(av.Packet(path.read_bytes()))
        return np.atleast_3d(frame.to_ndarray(format=names[channels > 1])).astype(dtype)
    except av.FFmpegError as error:
        raise FgbgError(f"{path} is damaged or truncated ({error.strerror}). Replace it.") from error
