"""The user's side of a project: its records, the outlines that they name, and their history."""

from __future__ import annotations

import collections
import contextlib
import hashlib
import json
import threading
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import cachetools
from pydantic import ValidationError

from core_jax import Outline
from napari_fgbg.errors import FgbgError
from napari_fgbg.project.records import KINDS, Lock, MarkRecord, Record, Setup, TrackedObject
from napari_fgbg.project.store import Statement, Store, digest, packed, unpacked

UNDO_STEPS = 1000
CACHED_BYTES = 32 << 20


class Place(NamedTuple):
    """Where a record belongs. The setup has no number, and objects have no frame."""

    kind: str
    number: int = 0
    frame: int = -1


Changes = dict[Place, Record | None]
"""The record to put at each place; None removes it."""


def named(*outlines: Outline) -> dict[str, bytes]:
    """Outlines as they are saved, by digest."""
    distinct = {digest(outline): outline for outline in outlines if not outline.is_empty}
    return {name: packed(outline) for name, outline in distinct.items()}


class Document:
    """Every change is on disk before it shows here. Hold `store.guard` to read more than one thing."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.editing = threading.RLock()
        """Held through a whole edit, which may wait for a tracker. Readers never take it."""
        self.revision = 0
        self._records: dict[str, dict[int, dict[int, Any]]] = {kind: {} for kind in KINDS}
        self._shapes: cachetools.LRUCache[str, Outline] = cachetools.LRUCache(
            CACHED_BYTES, lambda outline: min(outline.steps.size, CACHED_BYTES)
        )
        self._undo: collections.deque[Changes] = collections.deque(maxlen=UNDO_STEPS)
        self._redo: collections.deque[Changes] = collections.deque()
        self._group: Changes | None = None
        try:
            for kind, number, frame, text in store.read("SELECT * FROM records"):
                self._records[kind].setdefault(number, {})[frame] = KINDS[kind].model_validate_json(text)
        except (ValidationError, KeyError):
            raise FgbgError(f"{str(store.folder)!r} has a {kind} that this release cannot read") from None

    @property
    def setup(self) -> Setup:
        return self._records["setup"][0][-1]

    @property
    def objects(self) -> dict[int, TrackedObject]:
        with self.store.guard:
            return {number: held[-1] for number, held in sorted(self._records["object"].items()) if held}

    def object(self, number: int) -> TrackedObject:
        found = self._records["object"].get(number, {}).get(-1)
        if found is None:
            raise FgbgError(f"there is no object {number!r}; the project has {list(self.objects) or 'none'}")
        return found

    def marks(self, number: int) -> Mapping[int, MarkRecord]:
        return self._records["mark"].get(number, {})

    def locks(self, number: int) -> Mapping[int, Lock]:
        return self._records["lock"].get(number, {})

    def shape(self, name: str) -> Outline:
        if not name:
            return Outline.empty()
        with self.store.guard:
            if name not in self._shapes:
                rows = self.store.read("SELECT outline FROM shapes WHERE digest = ?", name)
                if not rows:
                    raise FgbgError(f"{str(self.store.folder)!r} has changed on disk; open it again")
                self._shapes[name] = unpacked(rows[0][0])
            return self._shapes[name]

    def digest(self) -> str:
        """A hash of all the records."""
        rows = self.store.read("SELECT * FROM records ORDER BY kind, number, frame")
        return hashlib.sha256(json.dumps(rows).encode()).hexdigest()

    def change(self, changes: Changes, shapes: Mapping[str, bytes] | None = None) -> None:
        """Save some records, with the new outlines that they name."""
        blobs = (shapes or {}).items()
        with self.editing:
            reverse = self._apply(changes, ("INSERT OR IGNORE INTO shapes VALUES (?, ?)", blobs))
            if self._group is not None:
                for place, record in reverse.items():
                    self._group.setdefault(place, record)
            else:
                self._remember(reverse)

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """Make the changes inside one step of history, and take them back if the block fails."""
        with self.editing:
            if self._group is not None:
                yield
                return
            self._group = {}
            try:
                yield
            except BaseException:
                self._apply(self._group)
                self._group = {}
                raise
            finally:
                self._remember(self._group)
                self._group = None

    @property
    def can_undo(self) -> bool:
        return bool(self._undo)

    @property
    def can_redo(self) -> bool:
        return bool(self._redo)

    def undo(self) -> int | None:
        return self._travel(self._undo, self._redo)

    def redo(self) -> int | None:
        return self._travel(self._redo, self._undo)

    def forget_history(self) -> None:
        self._undo.clear()
        self._redo.clear()

    def sweep(self) -> None:
        """Delete what only an earlier run's history could have brought back."""
        named = {thing.garbage for thing in self.objects.values()}
        for number in self.objects:
            named.update(lock.outline for lock in self.locks(number).values())
            for mark in self.marks(number).values():
                named.update((mark.outline, mark.prior, mark.inside, mark.outside))
        shapes = [row for row in self.store.read("SELECT digest FROM shapes") if row[0] not in named]
        tracked = self.store.read("SELECT DISTINCT number FROM results")
        numbers = [row for row in tracked if not self._records["object"].get(row[0])]
        self.store.write(
            ("DELETE FROM shapes WHERE digest = ?", shapes), ("DELETE FROM results WHERE number = ?", numbers)
        )

    def _travel(self, source: collections.deque[Changes], target: collections.deque[Changes]) -> int | None:
        with self.editing:
            if not source:
                return None
            target.append(self._apply(source[-1]))
            return min((place.frame for place in source.pop() if place.frame >= 0), default=None)

    def _remember(self, reverse: Changes) -> None:
        if reverse:
            self._undo.append(reverse)
            self._redo.clear()

    def _apply(self, changes: Changes, *also: Statement) -> Changes:
        """Returns the changes that would reverse these."""
        with self.store.guard:
            before = {at: self._records[at.kind].get(at.number, {}).get(at.frame) for at in changes}
            changes = {at: record for at, record in changes.items() if record != before[at]}
            if not changes:
                return {}
            kept = [(*at, r.model_dump_json(exclude_defaults=True)) for at, r in changes.items() if r]
            self.store.write(
                *also,
                ("DELETE FROM records WHERE kind = ? AND number = ? AND frame = ?", changes),
                ("INSERT INTO records VALUES (?, ?, ?, ?)", kept),
            )
            for at, record in changes.items():
                held = self._records[at.kind].setdefault(at.number, {})
                if record is None:
                    del held[at.frame]
                else:
                    held[at.frame] = record
            self.revision += 1
            return {at: before[at] for at in changes}
