"""The database inside a `.fgbg` folder. docs/project.md describes its tables."""

from __future__ import annotations

import contextlib
import hashlib
import sqlite3
import struct
import threading
import zlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from core_jax import Outline
from napari_fgbg.errors import FgbgError

FORMAT = 1
DATABASE = "project.sqlite"
WRITER_LOCK = "writer.lock"
BUSY_SECONDS = 30.0
"""How long to wait while another process reads or commits."""

SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
PRAGMA user_version = {FORMAT};
CREATE TABLE notes (name TEXT PRIMARY KEY, json TEXT);
CREATE TABLE records (kind TEXT, number INTEGER, frame INTEGER, json TEXT, PRIMARY KEY (kind, number, frame));
CREATE TABLE shapes (digest TEXT PRIMARY KEY, outline BLOB);
CREATE TABLE results (
    number INTEGER, frame INTEGER, span INTEGER, state TEXT, confidence REAL,
    centre_row REAL, centre_column REAL, window TEXT, outline BLOB, PRIMARY KEY (number, frame)
);
CREATE INDEX summaries ON results (number, frame, span, state, confidence, centre_row, centre_column);
CREATE TABLE adopted (span INTEGER, other INTEGER, PRIMARY KEY (span, other));
CREATE TABLE checkpoints (span INTEGER PRIMARY KEY, frame INTEGER, version TEXT, state BLOB);
"""
_HEADER = struct.Struct("<4i")

Statement = tuple[str, Iterable[Sequence[Any]]]
"""SQL, and the parameters of each time that it is run."""


class ProjectInUseError(FgbgError):
    """Another program has the project open for writing."""


def packed(outline: Outline) -> bytes:
    steps = np.ascontiguousarray(outline.steps)
    return _HEADER.pack(outline.top, outline.left, *steps.shape) + zlib.compress(steps.tobytes(), 1)


def unpacked(blob: bytes) -> Outline:
    try:
        top, left, height, width = _HEADER.unpack_from(blob)
        steps = np.frombuffer(zlib.decompress(blob[_HEADER.size :]), np.int8).reshape(height, width)
    except (struct.error, zlib.error, ValueError) as error:
        raise FgbgError(f"a saved outline is damaged ({error}); restore the project from a copy") from None
    return Outline(top, left, steps)


def digest(outline: Outline) -> str:
    if outline.is_empty:
        return ""
    header = _HEADER.pack(outline.top, outline.left, *outline.steps.shape)
    return hashlib.blake2b(header + outline.steps.tobytes(), digest_size=12).hexdigest()


def note(name: str, text: str) -> Statement:
    return "REPLACE INTO notes VALUES (?, ?)", [(name, text)]


class Store:
    """One connection, shared by threads. `guard` also protects whatever is cached from it."""

    def __init__(self) -> None:
        """A temporary store, which SQLite deletes when it is closed."""
        self.guard = threading.RLock()
        self.folder: Path | None = None
        self.read_only = False
        self.closed = False
        self._writer: filelock.BaseFileLock | None = None
        self._connection = sqlite3.connect("", check_same_thread=False)
        with self._explained():
            self._connection.executescript(SCHEMA)

    def attach(self, folder: Path, *, read_only: bool = False) -> None:
        """Work on a saved project from now on."""
        if not (folder / DATABASE).is_file():
            missing = "does not exist" if not folder.exists() else f"is not a project: it has no {DATABASE}"
            raise FgbgError(f"{str(folder)!r} {missing}")
        with self.guard, self._explained(folder), contextlib.ExitStack() as undo:
            writer = None if read_only else _writer_lock(folder)
            if writer is not None:
                undo.callback(writer.release)
            address = f"{(folder / DATABASE).as_uri()}?mode=rw"
            connection = sqlite3.connect(address, BUSY_SECONDS, uri=True, check_same_thread=False)
            undo.callback(connection.close)
            (version,) = connection.execute("PRAGMA user_version").fetchone()
            if version > FORMAT:
                raise FgbgError(
                    f"{str(folder)!r} has project format {version} and this release reads up to {FORMAT}; "
                    "upgrade napari-fgbg"
                )
            undo.pop_all()
            self.close()
            self._connection, self._writer, self.closed = connection, writer, False
            self.folder, self.read_only = folder, read_only
            self._version = self.read("PRAGMA data_version")

    def copy_to(self, folder: Path, also: Statement) -> None:
        """Write the whole database into a folder, and run a statement on the copy."""
        with self.guard, contextlib.closing(sqlite3.connect(folder / DATABASE)) as copy:
            self._connection.backup(copy)
            with copy:
                copy.executemany(*also)

    def read(self, sql: str, *parameters: Any) -> list[Any]:
        with self.guard, self._explained():
            return self._connection.execute(sql, parameters).fetchall()

    def note(self, name: str) -> str | None:
        rows = self.read("SELECT json FROM notes WHERE name = ?", name)
        return rows[0][0] if rows else None

    def write(self, *statements: Statement) -> None:
        """All of the statements or none. They are on disk when this returns."""
        self.require_writable()
        with self.guard, self._explained(), self._connection:
            for sql, rows in statements:
                self._connection.executemany(sql, rows)

    def require_writable(self) -> None:
        if self.read_only:
            raise FgbgError(f"{str(self.folder)!r} was opened read-only")

    def require_unchanged(self) -> None:
        """Refuse to go on if another process has written since the project was opened."""
        if self.read_only and self.read("PRAGMA data_version") != self._version:
            raise FgbgError(
                f"another program is changing {str(self.folder)!r}; try again when it has finished"
            )

    def close(self) -> None:
        with self.guard:
            self.closed = True
            self._connection.close()
            if self._writer is not None:
                self._writer.release()

    @contextlib.contextmanager
    def _explained(self, opening: Path | None = None) -> Iterator[None]:
        if self.closed and opening is None:
            raise FgbgError("the project is closed")
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            raise explained(error, opening or self.folder) from error


def explained(error: Exception, folder: Path | None) -> FgbgError:
    """A failure of the disk or the database, as a line for users."""
    name = "the temporary project" if folder is None else repr(str(folder))
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    if code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
        return FgbgError(f"cannot save {name}: {error}; earlier work is safe, so free some space and go on")
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
        return FgbgError(f"{name} is damaged ({error}); restore it from a copy")
    return FgbgError(f"cannot use {name}: {getattr(error, 'strerror', None) or error}")


def _writer_lock(folder: Path) -> filelock.BaseFileLock:
    """The operating system drops this lock when its process ends, however it ends."""
    lock = filelock.FileLock(folder / WRITER_LOCK, timeout=0, thread_local=False)
    try:
        lock.acquire()
    except filelock.Timeout:
        raise ProjectInUseError(
            f"{str(folder)!r} is already open for writing; close it there first"
        ) from None
    return lock
