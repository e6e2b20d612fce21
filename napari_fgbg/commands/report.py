"""What the commands show: progress on a terminal, and plain text anywhere."""

from __future__ import annotations

import contextlib
import itertools
import signal
import sys
from collections.abc import Generator, Iterable, Iterator, Sequence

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
    with _stoppable(), contextlib.closing(steps), bar if sys.stderr.isatty() else contextlib.nullcontext():
        task = bar.add_task(title, total=None)
        for done, total in steps:
            bar.update(task, completed=done, total=total)


@contextlib.contextmanager
def _stoppable() -> Iterator[None]:
    """Take SIGTERM, which job schedulers and `timeout` send, as Ctrl-C, so that the work is kept."""
    before = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def print_table(rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, never wrapped, so that each row is one line."""
    cells = [[" ".join(str(cell).splitlines()) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=True))
        print("  ".join(padded).rstrip())


def consecutive(numbers: Iterable[int]) -> list[range]:
    """Rising numbers as unbroken runs."""
    listed = np.fromiter(numbers, int)
    groups = np.split(listed, np.flatnonzero(np.diff(listed) != 1) + 1) if listed.size else []
    return [range(group[0], group[-1] + 1) for group in groups]


def runs(numbers: Iterable[int]) -> str:
    """Frame numbers for a table, such as "1003-1007, 1020"."""
    groups = consecutive(numbers)
    texts = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in groups[:MAX_RUNS]]
    more = f", ... ({sum(map(len, groups))} in all)" if len(groups) > MAX_RUNS else ""
    return ", ".join(texts) + more or "none"


def print_objects(project: Project, columns: Sequence[str]) -> None:
    """A row for each object, with its frames under some of `Timeline`'s flags."""
    rows: list[Sequence[object]] = [("object", "name", *columns)]
    for number, thing in project.objects.items():
        timeline = project.timeline(number)
        flagged = (itertools.compress(project.clip.numbers, getattr(timeline, flag)) for flag in columns)
        rows.append((number, thing.name, *map(runs, flagged)))
    print_table(rows)
