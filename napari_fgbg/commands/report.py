"""What the commands show: progress on a terminal, and plain text anywhere."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Generator, Iterable, Sequence

import numpy as np
from rich import progress
from rich.cells import cell_len
from rich.console import Console

from napari_fgbg.project import Project

MAX_RUNS = 8
"""Runs of frames named in one cell of a table."""


def follow(title: str, steps: Generator[tuple[int, int], None, None]) -> None:
    """Run steps that yield (done, total) to their end, with a bar if standard error is a terminal."""
    columns = title, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeRemainingColumn()
    bar = progress.Progress(*columns, console=Console(stderr=True), redirect_stdout=False, transient=True)
    with contextlib.closing(steps), bar if sys.stderr.isatty() else contextlib.nullcontext():
        task = bar.add_task(title, total=None)
        for done, total in steps:
            bar.update(task, completed=done, total=total)


def print_table(rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, never wrapped, so that each row is one line."""
    cells = [[" ".join(str(cell).splitlines()) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        print("  ".join(padded).rstrip())


def runs(flags: np.ndarray, numbers: Sequence[int]) -> str:
    """The source numbers of the flagged frames, such as "1003-1007, 1020"."""
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
    texts = [
        f"{numbers[start]}-{numbers[stop - 1]}" if stop > start + 1 else str(numbers[start])
        for start, stop in edges[:MAX_RUNS]
    ]
    more = f", ... ({flags.sum()} in all)" if len(edges) > MAX_RUNS else ""
    return ", ".join(texts) + more or "none"


def print_objects(project: Project, columns: Sequence[str]) -> None:
    """A row for each object, with its frames under some of `Timeline`'s flags."""
    rows: list[Sequence[object]] = [("object", "name", *columns)]
    for number, thing in project.objects.items():
        timeline = project.timeline(number)
        rows.append(
            (number, thing.name, *(runs(getattr(timeline, flag), project.clip.numbers) for flag in columns))
        )
    print_table(rows)
