"""Pixel aspect in a Matroska header, which PyAV has no way to set.

The movie is written with no checksums and a placeholder for its track's name. The name then gives up its
bytes to the display size, so nothing else in the file moves.
"""

from __future__ import annotations

from fractions import Fraction
from pathlib import Path

PLACEHOLDER = "pixelaspect"
NAME, VIDEO, PIXEL_WIDTH = b"\x53\x6e", b"\xe0", b"\xb0"
DISPLAY_WIDTH, DISPLAY_HEIGHT, DISPLAY_UNIT = b"\x54\xb0", b"\x54\xba", b"\x54\xb2"
UNKNOWN_UNIT, RATIO_UNIT = b"\4", b"\3"


def set_pixel_aspect(path: Path, size: tuple[int, int], aspect: Fraction) -> None:
    height, width = size
    shown = aspect * width / height
    display = _element(DISPLAY_WIDTH, shown.numerator.to_bytes(4))
    display += _element(DISPLAY_HEIGHT, shown.denominator.to_bytes(4))
    with path.open("r+b") as file:
        before, _, after = file.read(4096).partition(_element(NAME, PLACEHOLDER.encode()))
        start = after.index(_element(PIXEL_WIDTH, width.to_bytes(1 if width < 256 else 2)))
        end = start + after[start - 1] - 0x80
        video = after[start:end].replace(
            _element(DISPLAY_UNIT, UNKNOWN_UNIT), _element(DISPLAY_UNIT, RATIO_UNIT)
        )
        file.seek(len(before))
        file.write(after[: start - 2] + _element(VIDEO, video + display))


def _element(identifier: bytes, content: bytes) -> bytes:
    """An EBML element of under 127 bytes."""
    return identifier + bytes([0x80 + len(content)]) + content
