"""SMPTE timecode: HH:MM:SS:FF, with a semicolon before the frames if it is drop-frame."""

from __future__ import annotations

import re
from fractions import Fraction

PATTERN = re.compile(r"(\d\d):(\d\d):(\d\d)[:;](\d{2,3})")
DROP_FLAG = 1 << 6


def advanced(timecode: str, frames: int, rate: Fraction) -> str:
    """The timecode a number of frames later. Drop-frame skips labels each minute but every tenth."""
    hours, minutes, seconds, rest = _fields(timecode)
    nominal = max(round(rate), 1)
    dropped = nominal // 15 if ";" in timecode and nominal % 30 == 0 else 0
    minutes += 60 * hours
    count = (60 * minutes + seconds) * nominal + rest - dropped * (minutes - minutes // 10) + frames
    tens, within = divmod(count, 600 * nominal - 9 * dropped)
    count += dropped * (9 * tens + max(within - dropped, 0) // (60 * nominal - dropped))
    seconds, rest = divmod(count, nominal)
    return f"{seconds // 3600 % 24:02}:{seconds // 60 % 60:02}:{seconds % 60:02}{timecode[8]}{rest:02}"


def packed(timecode: str) -> int | None:
    """As EXR and DPX hold it: binary-coded decimal with flags. None for a frame field too high to fit."""
    fields = _fields(timecode)
    digits = int("".join(f"{field:02}" for field in fields), 16)
    return digits | (DROP_FLAG if ";" in timecode else 0) if fields[3] < 40 else None


def unpacked(bits: int) -> str | None:
    text = f"{bits & 0x3F7F7F3F:08x}"
    separator = ";" if bits & DROP_FLAG else ":"
    return f"{text[:2]}:{text[2:4]}:{text[4:6]}{separator}{text[6:]}" if text.isdigit() else None


def _fields(timecode: str) -> list[int]:
    return [int(field) for field in re.split("[:;]", timecode)]
