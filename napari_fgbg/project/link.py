"""How a saved project finds its footage again."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

import numpy as np

from napari_fgbg.errors import FgbgError
from napari_fgbg.footage import Clip, as_clip, open_clip
from napari_fgbg.project.records import Record
from napari_fgbg.project.store import Store

EMBEDDED = "footage.npy"


class FootageNotFoundError(FgbgError):
    """The project's footage is in none of the places where it was."""


class FootageChangedError(FgbgError):
    """The footage has the right size and length, but is not what was marked."""


class Link(Record):
    """`paths` are tried in turn, from the project's folder. With none, the frames are inside the project."""

    paths: tuple[str, ...]
    options: dict[str, Any]
    fingerprint: str
    shape: tuple[int, int, int]

    @classmethod
    def read(cls, store: Store) -> Link:
        ((text,),) = store.read("SELECT json FROM notes WHERE name = 'footage'")
        return cls.model_validate_json(text)

    @classmethod
    def to(cls, clip: Clip, folder: Path) -> Link:
        shape = (len(clip), *clip.frame_size)
        if clip.path is None:
            return cls(paths=(), options={}, fingerprint=clip.fingerprint, shape=shape)
        absolute = clip.path.parent.resolve() / clip.path.name
        paths = [absolute.as_posix()]
        if absolute.anchor == folder.anchor:
            paths.insert(0, Path(os.path.relpath(absolute, folder)).as_posix())
        return cls(paths=tuple(paths), options=dict(clip.options), fingerprint=clip.fingerprint, shape=shape)

    def open(self, folder: Path, footage: Any, *, accept_changed: bool) -> Clip:
        """The footage given, or else the best match among the places where it was."""
        if footage is None and not self.paths:
            return _embedded(folder)
        clips = [self._opened(footage)] if footage is not None else self._candidates(folder)
        clip = next((clip for clip in clips if clip.fingerprint == self.fingerprint), clips[0])
        try:
            self._check(clip, accept_changed=accept_changed)
        except FgbgError:
            clips.append(clip)
            raise
        finally:
            clips.remove(clip)
            for other in clips:
                if other is not footage:
                    other.close()
        return clip

    def _opened(self, footage: Any) -> Clip:
        return (
            open_clip(footage, **self.options) if isinstance(footage, str | os.PathLike) else as_clip(footage)
        )

    def _candidates(self, folder: Path) -> list[Clip]:
        clips, faults = [], []
        for path in dict.fromkeys(os.path.normpath(folder / path) for path in self.paths):
            try:
                clips.append(self._opened(path))
            except FgbgError as fault:
                faults.append(fault)
            if clips and clips[-1].fingerprint == self.fingerprint:
                break
        if not clips:
            raise FootageNotFoundError(
                f"cannot open the footage of {folder.name!r} ({faults[0]}); name its new place with --footage"
            )
        return clips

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


def embed(clip: Clip, folder: Path) -> None:
    """Copy footage that has no file into a project's folder, a frame at a time."""
    header = {"descr": np.dtype(clip.dtype).str, "fortran_order": False, "shape": tuple(map(int, clip.shape))}
    with (folder / EMBEDDED).open("wb") as file:
        np.lib.format.write_array_header_1_0(file, header)
        for index in range(len(clip)):
            file.write(clip[index].tobytes())
        file.flush()
        os.fsync(file.fileno())


def _embedded(folder: Path) -> Clip:
    try:
        return as_clip(np.load(folder / EMBEDDED, mmap_mode="r", allow_pickle=False))
    except (OSError, ValueError, EOFError) as error:
        raise FootageNotFoundError(f"cannot read the frames kept in {str(folder)!r}: {error}") from None
