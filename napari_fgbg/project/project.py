"""A project's life: creating, opening and saving it, tracking, and exporting."""

from __future__ import annotations

import contextlib
import functools
import os
import shutil
import sqlite3
import uuid
from collections.abc import Generator, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Self

from pydantic import ValidationError

from napari_fgbg.errors import FgbgError
from napari_fgbg.footage import as_clip
from napari_fgbg.project.document import Document, Place
from napari_fgbg.project.driver import Driver, OnResult, Progress
from napari_fgbg.project.ledger import DISOWNED
from napari_fgbg.project.link import Link, absolute, copy_frames
from napari_fgbg.project.marking import ProjectMarker
from napari_fgbg.project.plan import first_mark
from napari_fgbg.project.records import Setup, edge_settings, refusal
from napari_fgbg.project.store import DATABASE, Store, explained

if TYPE_CHECKING:
    from napari_fgbg.export import ExportSettings

SUFFIX = ".fgbg"

StrPath = str | os.PathLike[str]
Direction = Literal["both", "forward", "backward"]


def is_project(path: StrPath) -> bool:
    """Whether a path names a project, and not footage. The project need not exist."""
    return Path(path).suffix.lower() == SUFFIX or os.path.isfile(absolute(path) / DATABASE)  # noqa: PTH113


def check_new(path: StrPath) -> None:
    """Refuse a path where a new project cannot go."""
    folder = absolute(path)
    if os.path.lexists(folder) and not (folder.is_dir() and not any(folder.iterdir())):
        raise FgbgError(f"{str(path)!r} already exists; open it, or choose another name")


class Project(ProjectMarker):
    """A clip, its objects, their marks, locks and results. Make one with `create` or `open`.

    Every method may be called from any thread, also while another thread tracks.
    docs/project.md gives the rules that edits follow.
    """

    @classmethod
    def create(cls, path: StrPath | None, footage: Any, *, embed: bool = True) -> Self:
        """A new project on a `Clip`, an array or a path. With no `path` it is temporary until `save_as`."""
        clip = as_clip(footage)
        document = Document(Store())
        setup = Setup(method="auto", quality="standard", settings={}, start=0, stop=len(clip))
        document.change({Place("setup"): setup})
        document.forget_history()
        project = cls(document, clip)
        with contextlib.ExitStack() as undo:
            undo.enter_context(project)
            if path is not None:
                project.save_as(path, embed=embed)
            undo.pop_all()
        return project

    @classmethod
    def open(
        cls, path: StrPath, footage: Any = None, *, read_only: bool = False, accept_changed: bool = False
    ) -> Self:
        """Open a saved project.

        Parameters
        ----------
        footage
            A path, `Clip` or array to use in place of the saved one. A path is remembered.
        read_only
            Change nothing, and do not mind a writer.
        accept_changed
            Take footage of the same size whose pictures differ. Marks and locks stay; results become stale.

        Raises
        ------
        FootageNotFoundError, FootageChangedError, ProjectInUseError
        """
        folder = absolute(path)
        with contextlib.ExitStack() as undo:
            store = undo.enter_context(contextlib.closing(Store()))
            store.attach(folder, read_only=read_only)
            document, link = Document(store), Link.read(store)
            clip, found = link.open(folder, footage, accept_changed=accept_changed)
            _relink(store, link, found)
            if not read_only:
                document.sweep()
            project = cls(document, clip)
            undo.pop_all()
        return project

    def save_as(self, path: StrPath, *, embed: bool = True) -> None:
        """Copy the project to a new folder, and go on there.

        With `embed`, footage that is an array of up to 1 GiB is copied into it.
        """
        folder, store = absolute(path), self.document.store
        check_new(path)
        draft = folder.with_name(f".{uuid.uuid4().hex}.saving")
        try:
            draft.mkdir(parents=True)
            embedded = embed and copy_frames(self.clip, draft)
            link = Link.to(self.clip, folder).model_copy(update={"embedded": embedded})
            with self._guard:
                store.copy_to(draft, link.saving)
                if folder.exists():
                    folder.rmdir()
                draft.rename(folder)
                store.attach(folder)
                self.ledger.flush()
        except (OSError, sqlite3.DatabaseError) as error:
            raise explained(error, folder) from error
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def flush(self) -> None:
        """Save the newest results now. Tracking does so every few seconds, and when it stops."""
        with self._guard:
            self.ledger.flush()

    def close(self) -> None:
        """Let other programs write to the project. A temporary one is gone."""
        with self._guard, contextlib.closing(self.document.store) as store:
            self.clip.close()
            if not store.closed and not store.read_only:
                self.ledger.flush()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def prepare(self) -> None:
        """Load the tracker now, and raise what loading it would, such as for missing weights."""
        with self.tracker():
            pass

    def tracking(
        self,
        numbers: Iterable[int] | None = None,
        *,
        start: int | None = None,
        direction: Direction = "both",
        frames: range | None = None,
        on_result: OnResult | None = None,
    ) -> Generator[Progress, None, None]:
        """Finish the untracked and stale frames, a step at a time. Closing the generator loses nothing.

        Parameters
        ----------
        numbers
            The objects; by default all.
        start, direction
            Only the frames from `start` on, or up to it. It defaults to each object's first mark.
        frames
            Only these. Unfinished frames on the way to them from their mark are tracked too.
        on_result
            Called with an object's number and each new `Result`, diagnostics and all.
        """
        self.document.store.require_writable()
        if direction not in ("both", "forward", "backward"):
            raise FgbgError(f"there is no direction {direction!r}; choose from both, forward, backward")
        if start is not None:
            self._check_frame(start)
        chosen = None if numbers is None else {self.document.object(number).number for number in numbers}
        if not any(chosen is None or number in chosen for number in self.marked_objects):
            raise FgbgError("there is nothing to track; mark an object first")

        def wanted() -> dict[int, range]:
            numbers = (number for number in self.marked_objects if chosen is None or number in chosen)
            return {number: self._wanted(number, start, direction, frames) for number in numbers}

        return Driver(self, wanted, on_result).run()

    def track(self, numbers: Iterable[int] | None = None, **options: Any) -> None:
        """Run `tracking` to its end."""
        with contextlib.closing(self.tracking(numbers, **options)) as steps:
            for _ in steps:
                pass

    def exporting(
        self,
        out: StrPath,
        settings: ExportSettings,
        *,
        objects: Iterable[int] | None = None,
        frames: range | None = None,
        edge: Mapping[str, Any] | None = None,
        overwrite: bool = False,
    ) -> Generator[Progress, None, None]:
        """Write the marked objects, or some, a step at a time. Closing the generator cancels.

        `edge` replaces some of every object's edge settings, for this export only.
        """
        from napari_fgbg.export import export

        numbers = self.marked_objects if objects is None else list(objects)
        if not numbers:
            raise FgbgError("there is nothing to export; mark and track an object first")
        source: Any = self if not edge else _Reedged(self, edge)
        steps = export(source, Path(out), settings, objects=numbers, frames=frames, overwrite=overwrite)
        with contextlib.closing(steps):
            for done, total in steps:
                if done < total:
                    self.document.store.require_unchanged()
                yield Progress(done, total)

    def export(
        self,
        out: StrPath,
        format: str = "labels",
        *,
        objects: Iterable[int] | None = None,
        frames: range | None = None,
        edge: Mapping[str, Any] | None = None,
        overwrite: bool = False,
        **options: Any,
    ) -> None:
        """Run `exporting` to its end. `options` are the other fields of `ExportSettings`."""
        settings = export_settings(format=format, **options)
        for _ in self.exporting(
            out, settings, objects=objects, frames=frames, edge=edge, overwrite=overwrite
        ):
            pass

    def _wanted(self, number: int, start: int | None, direction: Direction, frames: range | None) -> range:
        low, high = self.frames.start, self.frames.stop
        if frames is not None:
            low, high = max(low, min(frames, default=0)), min(high, max(frames, default=-1) + 1)
        if start is None and (first := first_mark(self.document, number)) is not None:
            start = first.frame
        if start is not None and direction == "forward":
            low = max(low, start)
        if start is not None and direction == "backward":
            high = min(high, start + 1)
        return range(low, high)


class _Reedged:
    """A project seen with some edge settings replaced."""

    def __init__(self, project: Project, edge: Mapping[str, Any]) -> None:
        self._project = project
        edges = {number: edge_settings(edge, thing.edge) for number, thing in project.objects.items()}
        self.alphas = functools.partial(project.alphas, edges=edges)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._project, name)


def export_settings(**fields: Any) -> ExportSettings:
    from napari_fgbg.export import ExportSettings

    try:
        return ExportSettings(**fields)
    except ValidationError as error:
        raise refusal(error, ExportSettings) from None


def _relink(store: Store, old: Link, new: Link) -> None:
    """Remember where the footage is now. If its pictures have changed, no result holds."""
    if new.fingerprint != old.fingerprint:
        store.write(
            new.saving, ("UPDATE results SET span = ?", [(DISOWNED,)]), ("DELETE FROM checkpoints", [()])
        )
    elif new != old and not store.read_only:
        store.write(new.saving)
