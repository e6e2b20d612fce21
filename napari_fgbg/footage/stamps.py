"""Times in file names, as time-lapse cameras and microscopes write them."""

from __future__ import annotations

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from typing import Any

from napari_fgbg.footage.source import Timing

DATE = r"(?P<year>20\d\d)[-_.y]?(?P<month>\d\d)[-_.m]?(?P<day>\d\d)d?"
HOUR = r"(?:[-_ T]| at )?(?P<hour>\d\d)"
FRACTION = r"(?:[-_.]?(?P<fraction>\d{3}|\d{6}|\d{9}))?"
STAMPS = [
    re.compile(rf"(?<!\d){form}(?!\d)", re.ASCII)
    for form in (
        rf"{DATE}{HOUR}[-_.:h]?(?P<minute>\d\d)[-_.:m]?(?P<second>\d\d){FRACTION}",
        rf"(?P<second>1\d{{9}}){FRACTION}",
        rf"{DATE}{HOUR}[-.:h](?P<minute>\d\d)",
        r"(?P<day>\d+)d(?P<hour>\d\d)h(?P<minute>\d\d)m",
        DATE,
    )
]
"""A date and time; seconds since 1970; a date and minute; the time since a recording began; a date."""
TICKS = 10**6
"""In a second."""


def stamped_times(names: Sequence[str]) -> list[int] | None:
    """Each name's time in ticks, if the names differ in their time and in nothing else."""
    form = next((each for each in STAMPS if each.search(names[0])), STAMPS[0])
    stamps = [stamp.groupdict("") for name in names if (stamp := form.search(name))]
    if len(stamps) < len(names) or len({form.sub("", name, count=1) for name in names}) > 1:
        return None
    fractions = [int(stamp.pop("fraction", "").ljust(6, "0")[:6]) for stamp in stamps]
    if len(set(fractions)) > 1 and max(fractions) < TICKS // 10:
        return None  # They count planes or channels.
    try:
        times = [TICKS * _seconds(stamp) + rest for stamp, rest in zip(stamps, fractions, strict=True)]
    except (ValueError, OverflowError):
        return None
    return times if len(set(times)) == len(times) else None


def stamped_timing(times: Sequence[int]) -> Timing:
    """From two or more rising times. The last frame lasts as long as the one before it."""
    return Timing([time - times[0] for time in (*times, 2 * times[-1] - times[-2])], Fraction(1, TICKS))


def _seconds(stamp: dict[str, str]) -> int:
    fields: dict[str, Any] = {unit: int(digits) for unit, digits in stamp.items()}
    if "year" in fields:
        return int(datetime(**fields, tzinfo=UTC).timestamp())
    return int(timedelta(**{f"{unit}s": count for unit, count in fields.items()}).total_seconds())
