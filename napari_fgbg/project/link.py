"""How a saved project finds its footage again."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

import numpy as np

from napari_fgbg.errors import FgbgError
from napari_fgbg.footage import Clip, as_clip, open_clip
from napari_fgbg.project.records import Record
from napari_fgbg.project.store import Statement, Store, note

EMBEDDED = "footage.npy"
MAX_EMBEDDED_BYTES = 1 << 30
"""A larger array is not copied: it must be passed again when the project is opened."""


class FootageNotFoundError(FgbgError):
    """The project's footage is in none of the places where it was."""


class FootageChangedError(FgbgError):
    """The footage has the right size and length, but is not what was marked."""


class Link(Record):
    """`paths` are tried in turn, from the project's folder. There are none for an array."""

    paths: tuple[str, ...]
    options: dict[str, Any]
    fingerprint: str
    shape: tuple[int, int, int]
    embedded: bool = False

    @classmethod
    def read(cls, store: Store) -> Link:
        try:
            return cls.model_validate(json.loads(store.note("footage") or ""))
        except ValueError:
            raise FgbgError(f"{str(store.folder)!r} is damaged; restore it from a copy") from None

    @property
    def saving(self) -> Statement:
        # Unlike pydantic, json can write a path that is not UTF-8.
        return note("footage", json.dumps(self.model_dump()))

    @classmethod
    def to(cls, clip: Clip, folder: Path) -> Link:
        shape = (len(clip), *clip.frame_size)
        if clip.path is None:
            return cls(paths=(), options=dict(clip.options), fingerprint=clip.fingerprint, shape=shape)
        place = absolute(clip.path.parent) / clip.path.name
        paths = [place.as_posix()]
        if place.anchor == folder.anchor:
            paths.insert(0, Path(os.path.relpath(place, folder)).as_posix())
        return cls(paths=tuple(paths), options=dict(clip.options), fingerprint=clip.fingerprint, shape=shape)

    def open(self, folder: Path, footage: Any, *, accept_changed: bool) -> tuple[Clip, Link]:
        """The footage given, or else that at one of the places where it was; and the link to it."""
        if footage is None and self.embedded:
            return _embedded(folder), self
        if footage is None and not self.paths:
            raise FootageNotFoundError(
                f"{folder.name!r} has no copy of the array that it was made on; pass it again"
            )
        clip = self._search(folder) if footage is None else self._opened(footage)
        try:
            self._check(clip, accept_changed=accept_changed)
        except FgbgError:
            clip.close()
            raise
        if clip.path is None and clip.fingerprint == self.fingerprint:
            return clip, self
        return clip, Link.to(clip, folder)

    def _opened(self, footage: Any) -> Clip:
        if isinstance(footage, str | os.PathLike):
            return open_clip(footage, **self.options)
        return as_clip(footage, channel=self.options.get("channel"), plane=self.options.get("plane"))

    def _search(self, folder: Path) -> Clip:
        """The unchanged footage if it can be found, or else the first that opens."""
        clips, faults = [], []
        for path in dict.fromkeys(os.path.normpath(folder / path) for path in self.paths):
            try:
                clip = self._opened(path)
            except FgbgError as fault:
                faults.append(fault)
                continue
            if clip.fingerprint == self.fingerprint:
                return clip
            clip.close()
            clips.append(clip)
        if not clips:
            raise FootageNotFoundError(
                f"cannot open the footage of {folder.name!r}; say where it is with --footage. {faults[0]}"
            )
        return clips[0]

    def _check(self, clip: Clip, *, accept_changed: bool) -> None:
        name = "the footage" if clip.path is None else repr(str(clip.path))
        shape = (len(clip), *clip.frame_size)
        if shape != self.shape:
            now, then = (
                f"{length} frames of {width}×{height}" for length, height, width in (shape, self.shape)
            )
            raise FgbgError(f"{name} has {now}, and the project was made on {then}; name that with --footage")
        if clip.fingerprint != self.fingerprint and not accept_changed:
            raise FootageChangedError(
                f"{name} has changed since it was marked; name the original with --footage, "
                "or keep the marks and track again with --accept-changed"
            )


def absolute(path: str | os.PathLike[str]) -> Path:
    """With "~" and links resolved. pathlib's own methods raise on "~draft" and on a loop of links."""
    return Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111


def copy_frames(clip: Clip, folder: Path) -> bool:
    """Copy footage into a project's folder, a frame at a time, if it has no file and is not too large."""
    if clip.path is not None or clip.size * clip.dtype.itemsize > MAX_EMBEDDED_BYTES:
        return False
    header = {"descr": np.dtype(clip.dtype).str, "fortran_order": False, "shape": tuple(map(int, clip.shape))}
    with (folder / EMBEDDED).open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for index in range(len(clip)):
            file.write(clip[index].tobytes())
        file.flush()
        os.fsync(file.fileno())
    return True


def _embedded(folder: Path) -> Clip:
    try:
        return as_clip(np.load(folder / EMBEDDED, mmap_mode="r", allow_pickle=False))
    except (OSError, ValueError, EOFError) as error:
        raise FootageNotFoundError(f"cannot read the frames kept in {str(folder)!r}: {error}") from None
