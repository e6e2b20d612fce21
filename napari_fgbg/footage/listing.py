"""Which files make an image sequence, and each one's frame number."""

from __future__ import annotations

import fnmatch
import itertools
import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from napari_fgbg.errors import FgbgError
from napari_fgbg.footage.source import frame_ranges
from napari_fgbg.footage.suffixes import IMAGE_SUFFIXES

PLACEHOLDER = re.compile(r"(?:(?<![0-9])([0-9]+)-([0-9]+))?(#+|@+|%[0-9]*d|\$F[0-9]?)(?!.*[#@])")
"""Where a pattern's frame number goes, perhaps after a range of frames."""
MOST_NAMED = 100_000
"""How many missing frames of one gap are listed."""


class Listing(NamedTuple):
    """Files named `head`, a frame number, `tail`; in order. A lone image may have no number, and is 0."""

    head: str
    tail: str
    files: tuple[Path, ...]
    numbers: tuple[int, ...]

    @property
    def padding(self) -> int:
        return min(len(file.name) for file in self.files) - len(self.head) - len(self.tail)

    @property
    def pattern(self) -> str:
        return self.head + "#" * self.padding + self.tail


def find_sequence(path: Path, preferred: str | None = None) -> Listing:
    """The sequence that a folder, one of its images or a pattern stands for."""
    if path.is_dir():
        listings = list(_sequences(path, _image_names(path)))
        listing = _only([each for each in listings if each.pattern == preferred] or listings, path)
    elif path.is_file():
        listings = list(_sequences(path.parent, {path.name, *_image_names(path.parent)}))
        listing = next(each for each in listings if path in each.files)
    elif path.parent.is_dir() and "*" in path.name:
        names = fnmatch.filter(_image_names(path.parent), path.name.replace("[", "[[]"))
        listing = _only(list(_sequences(path.parent, names)), path)
    elif path.parent.is_dir() and (place := PLACEHOLDER.search(path.name)):
        listing = _matching(path, place)
    else:
        raise FgbgError(
            f"{path} does not exist. Give a movie, a TIFF stack, a folder, an image or a pattern."
        )
    _check_unbroken(listing)
    return listing


def _image_names(folder: Path) -> list[str]:
    with os.scandir(folder) as entries:
        names = [entry.name for entry in entries if not entry.is_dir()]
    return [name for name in names if name.lower().endswith(IMAGE_SUFFIXES) and not name.startswith(".")]


def _sequences(folder: Path, names: Iterable[str]) -> Iterator[Listing]:
    """Group names that differ in one run of digits: the run that takes the most values, or else the last."""
    alike = defaultdict(list)
    for name in names:
        parts = re.split("([0-9]+)", name)
        alike[tuple(parts[::2])].append(parts)
    for texts, members in alike.items():
        if len(texts) == 1:
            yield Listing(texts[0], "", (folder / texts[0],), (0,))
            continue
        runs = range(1, len(members[0]), 2)
        place = max(runs, key=lambda run: (len({parts[run] for parts in members}), run))
        groups = defaultdict(list)
        for parts in members:
            groups["".join(parts[:place]), "".join(parts[place + 1 :])].append(parts[place])
        for (head, tail), digits in groups.items():
            yield _listing(folder, head, tail, digits)


def _listing(folder: Path, head: str, tail: str, digits: list[str]) -> Listing:
    digits = sorted(digits, key=int)
    return Listing(head, tail, tuple(folder / (head + run + tail) for run in digits), tuple(map(int, digits)))


def _matching(path: Path, place: re.Match[str]) -> Listing:
    head, tail = path.name[: place.start()], path.name[place.end() :]
    named = re.compile(f"{re.escape(head)}([0-9]+){re.escape(tail)}")
    digits = [match[1] for name in _image_names(path.parent) if (match := named.fullmatch(name))]
    if place[1]:
        first, last = int(place[1]), int(place[2])
        digits = [run for run in digits if first <= int(run) <= last]
        if digits and (absent := {first, last} - set(map(int, digits))):
            raise FgbgError(f"{path} is missing frame {frame_ranges(absent)}. Give a range that is there.")
    return _only([_listing(path.parent, head, tail, digits)] if digits else [], path)


def _only(listings: list[Listing], path: Path) -> Listing:
    """The longest sequence, if the others are so much shorter that they are strays."""
    if not listings:
        kinds = "EXR, DPX, TIFF, PNG or JPEG"
        raise FgbgError(
            f"{path} has no {kinds} images. Give a movie's own name, or the folder of the frames."
        )
    longest, *others = sorted(listings, key=lambda each: (-len(each.files), each.pattern))
    if others and len(longest.files) < 2 * len(others[0].files) + (len(others[0].files) > 1):
        names = ", ".join(each.pattern for each in (longest, *others[:3])) + ", ..." * (len(others) > 3)
        raise FgbgError(f"{path} holds several sequences ({names}). Give one image or the pattern of one.")
    return longest


def _check_unbroken(listing: Listing) -> None:
    """Numbers must rise in equal steps, so that every second or tenth frame of a recording is a sequence."""
    pairs = list(itertools.pairwise(listing.numbers))
    for (before, after), one, other in zip(pairs, listing.files, listing.files[1:], strict=False):
        if before == after:
            raise FgbgError(f"{one} and {other.name} are both frame {after}. Remove one.")
    step = min(after - before for before, after in pairs) if len(pairs) > 1 else 1
    gaps = [(before, after) for before, after in pairs if after - before != step]
    if gaps:
        missing = [n for before, after in gaps[:9] for n in range(before + step, after, step)[:MOST_NAMED]]
        part = f"{listing.head}{listing.numbers[0]}-{gaps[0][0]}#{listing.tail}"
        raise FgbgError(
            f"{listing.files[0].parent / listing.pattern} is missing frame{'s' * (len(missing) > 1)} "
            f"{frame_ranges(missing)}. Restore the gap, or open an unbroken range such as {part}."
        )
