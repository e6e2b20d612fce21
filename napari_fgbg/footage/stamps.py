"""Times of day in file names, as time-lapse cameras write them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import UTC, datetime
from fractions import Fraction

from napari_fgbg.footage.source import Timing

STAMP = re.compile(
    r"(?<![0-9])(?:"
    r"(20[0-9]{2})[-_.]?([0-9]{2})[-_.]?([0-9]{2})(?:[-_ T]| at )?"
    r"([0-9]{2})[-_.:h]?([0-9]{2})[-_.:m]?([0-9]{2})"
    r"|(1[0-9]{9})"
    r")(?:[-_.]?([0-9]{3}|[0-9]{6}|[0-9]{9}))?(?![0-9])"
)
"""A date and time, or seconds since 1970; then perhaps a fraction of a second."""
TICKS = 10**6
"""In a second."""


def stamped_times(names: Sequence[str]) -> list[int] | None:
    """Each name's time in ticks, if the names differ in their time and in nothing else."""
    stamps = [stamp for name in names if (stamp := STAMP.search(name))]
    if len(stamps) < len(names) or len({STAMP.sub("", name, count=1) for name in names}) > 1:
        return None
    fractions = [int((stamp[8] or "").ljust(6, "0")[:6]) for stamp in stamps]
    if len(set(fractions)) > 1 and max(fractions) < TICKS // 10:
        return None  # They count planes or channels.
    try:
        times = [TICKS * _seconds(stamp) + rest for stamp, rest in zip(stamps, fractions, strict=True)]
    except ValueError:
        return None
    return times if len(set(times)) == len(times) else None


def stamped_timing(times: Sequence[int]) -> Timing:
    """From two or more rising times. The last frame lasts as long as the one before it."""
    return Timing([time - times[0] for time in (*times, 2 * times[-1] - times[-2])], Fraction(1, TICKS))


def _seconds(stamp: re.Match[str]) -> int:
    if stamp[7]:
        return int(stamp[7])
    year, month, day, hour, minute, second = map(int, stamp.groups()[:6])
    return int(datetime(year, month, day, hour, minute, second, tzinfo=UTC).timestamp())
