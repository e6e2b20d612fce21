"""How `fgbg` holds at size: start-up, long clips, large frames and many objects. Needs Linux or macOS.

Every figure is of the real command, in a process of its own, with a warm compilation cache. A cost "a frame"
leaves out start-up: it is the command's time, less that of following one object over three frames.
Every part tracks with `auto` at `standard`, but for `longest`, which uses `draft` and times nothing.
"""

from __future__ import annotations

import argparse
import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks import scale_clips
from benchmarks.entrants import EARLIER, launcher
from benchmarks.scale_clips import Rendered
from core_jax.image.metrics import overlap

PARTS = {
    "start": "standard",
    "long": "standard",
    "real": "standard",
    "sizes": "standard",
    "objects": "standard",
    "longest": "draft",
}
"""Each part, and the quality that it runs at unless told."""
LOOPS, LONGEST_LOOPS = (3, 30), 100
WARM_UP_FRAMES = 14
START_FRAMES = 3
"""The fewest that load every kernel: a marked frame, a detector frame and one between."""
STARTS = 5
"""Start-up times are the median of this many."""
POLL_SECONDS = 0.01

Row = tuple[str, str, str, str]
"""What is measured, its value, its ratio to the baseline, and the aim."""


class Cost(NamedTuple):
    """Seconds on the clock and on all cores, peak resident GB, and seconds until a watched file appeared."""

    seconds: float
    cpu: float
    peak: float
    appeared: float


class Run(NamedTuple):
    """A command's cost on some frames, where it wrote, and the cost of starting up on `unpaid` frames."""

    frames: int
    cost: Cost
    out: Path
    start: Cost
    unpaid: int = START_FRAMES

    @property
    def frame_seconds(self) -> float:
        return (self.cost.seconds - self.start.seconds) / (self.frames - self.unpaid)

    def overlap(self, frame: int, truth: Path, count: int = 1) -> float:
        """Mean J of the first `count` objects."""
        with Image.open(self.out / f"{frame:05d}.png") as ours, Image.open(truth) as theirs:
            found, true = np.array(ours), np.array(theirs)
        return statistics.mean(overlap(found == number, true == number) for number in range(1, count + 1))


def measured(*arguments: object, watch: Path | None = None, root: Path | None = None) -> Cost:
    """Run Python with some arguments, in the folder `root`."""
    began, appeared = time.perf_counter(), float("nan")
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, cwd=root
    ) as process:
        while not (ended := os.wait4(process.pid, os.WNOHANG if watch else 0))[0]:
            time.sleep(POLL_SECONDS)
            if watch and watch.exists():
                appeared, watch = time.perf_counter() - began, None
        _, status, usage = ended
        process.returncode = os.waitstatus_to_exitcode(status)
    seconds = time.perf_counter() - began
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, process.args)
    peak = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
    return Cost(seconds, usage.ru_utime + usage.ru_stime, peak, seconds if watch else appeared)


def fgbg(*arguments: object, watch: Path | None = None) -> Cost:
    return measured("-m", "napari_fgbg", *arguments, watch=watch)


def compared(title: str, run: Run, base: Run, *, time_aim: str = "", memory_aim: str = "") -> Iterator[Row]:
    for name, unit, ours, theirs, aim in (
        ("time", "s", run.cost.seconds, base.cost.seconds, ""),
        ("CPU time", "s", run.cost.cpu, base.cost.cpu, ""),
        ("time a frame", "ms", 1000 * run.frame_seconds, 1000 * base.frame_seconds, time_aim),
        ("peak memory", "GB", run.cost.peak, base.cost.peak, memory_aim),
    ):
        yield f"{title}: {name}", f"{ours:.{2 if ours < 10 else 1}f} {unit}", f"{ours / theirs:.2f}", aim


class Bench:
    """Each part is a method that yields rows. A `peer` is the earlier checkout, by one of its names."""

    def __init__(self, options: argparse.Namespace, quality: str, scratch: Path, peer: str) -> None:
        self._options, self._cache = options, options.cache.resolve()
        self._fgbg = partial(measured, *launcher("napari_fgbg", peer), root=options.earlier if peer else None)
        self._places = (scratch / str(count) for count in itertools.count())
        self._setup = "--method", options.method, "--quality", quality

    def start(self) -> Iterator[Row]:
        python, usage = (
            statistics.median(measured(*arguments).seconds for _ in range(STARTS))
            for arguments in (("-c", "pass"), ("-m", "napari_fgbg", "--help"))
        )
        yield "Python doing nothing", f"{python:.2f} s", "1.00", ""
        yield "`fgbg --help`", f"{usage:.2f} s", f"{usage / python:.2f}", "under 0.5 s"
        clip = scale_clips.shot(self._cache, 480, self._options.frames)
        with Image.open(clip.truth(0)) as truth:
            left, top, right, bottom = truth.getbbox()
        for kind, mark in (("mask", clip.truth(0)), ("box", f"{left},{top},{right - left},{bottom - top}")):
            frames = min(WARM_UP_FRAMES, self._options.frames)
            _, *warm = (self._track(clip, frames, (f"--{kind}", mark))[0].appeared for _ in range(STARTS + 1))
            value = f"{statistics.median(warm):.2f} s ({min(warm):.2f} to {max(warm):.2f})"
            yield f"first tracked mask on disk, from a {kind}", value, "", "under 8 s"

    def long(self) -> Iterator[Row]:
        period = self._options.period
        clips = [scale_clips.looped(self._cache, period, loops) for loops in LOOPS]
        start = self._start_up(clips[0], period)
        tracked = [self._run(clip, period * loops, start) for clip, loops in zip(clips, LOOPS, strict=True)]
        self._export(tracked[0], period)
        start = self._export(tracked[0], START_FRAMES)[0]
        exported = [Run(run.frames, *self._export(run, run.frames), start) for run in tracked]
        for job, (short, long) in (("tracking", tracked), (f"{self._options.format} export", exported)):
            yield from compared(f"{job}, {short.frames:,} frames", short, short)
            yield from compared(
                f"{job}, {long.frames:,} frames",
                long,
                short,
                time_aim="ratio 1",
                memory_aim="ratio up to 1.15",
            )
        yield from self._returns(clips[1], tracked[1])

    def real(self) -> Iterator[Row]:
        """Nothing without `--movie`."""
        movie, count, runs = self._options.movie, self._options.movie_frames, []
        for frames in (START_FRAMES, START_FRAMES, count, 10 * count) if movie else ():
            clip = scale_clips.swung(self._cache, movie, max(frames, count))
            runs.append((frames, *self._track(clip, frames, ("--box", self._options.box))))
        tracked = [Run(*run, start=runs[1][1]) for run in runs[2:]]
        for run in tracked:
            yield from compared(f"{run.frames:,} frames", run, tracked[0], memory_aim="ratio up to 1.1")

    def longest(self) -> Iterator[Row]:
        clip = scale_clips.looped(self._cache, self._options.period, LONGEST_LOOPS)
        run = self._run(clip, self._options.period * LONGEST_LOOPS, Cost(0, 0, 0, 0))
        yield f"tracking, {run.frames:,} frames: peak memory", f"{run.cost.peak:.2f} GB", "", "under 3 GB"
        yield from self._returns(clip, run)

    def sizes(self) -> Iterator[Row]:
        frames, runs = self._options.frames, []
        for height in self._options.heights:
            clip = scale_clips.shot(self._cache, height, frames)
            start = self._start_up(clip, START_FRAMES if runs else frames)
            runs.append(run := self._run(clip, frames, start))
            aim = {1080: "ratio up to 2.5", 2160: "ratio up to 8"}.get(height, "")
            yield from compared(f"{height}p", run, runs[0], time_aim=aim, memory_aim="under 4 GB")
            mean = statistics.mean(run.overlap(frame, clip.truth(frame)) for frame in range(1, frames))
            yield f"{height}p: mean J", f"{mean:.3f}", "", ""

    def objects(self) -> Iterator[Row]:
        frames, counts, runs = self._options.cell_frames, self._options.cells, []
        clip = scale_clips.cells(self._cache, frames)
        start = self._start_up(clip, frames, self._first_cells(clip, 1))
        for count in counts:
            runs.append(
                run := self._run(clip, frames, start, self._first_cells(clip, count))._replace(unpaid=1)
            )
            aim = f"ratio up to {count / counts[0]:g}"
            yield from compared(f"{count} cells", run, runs[0], time_aim=aim, memory_aim="under 4 GB")
            last = run.overlap(frames - 1, clip.truth(frames - 1), count)
            yield f"{count} cells: mean J on the last frame", f"{last:.3f}", "", ""

    def _first_cells(self, clip: Rendered, count: int) -> Path:
        with Image.open(clip.truth(0)) as truth:
            labels, mask = np.array(truth), next(self._places).with_suffix(".png")
        Image.fromarray(labels * (labels <= count)).save(mask)
        return mask

    def _returns(self, clip: Rendered, run: Run) -> Iterator[Row]:
        period = self._options.period
        starts = period, run.frames - period
        first, last = (run.overlap(frame, clip.truth(0)) for frame in starts)
        yield f"J at the first return, frame {starts[0]:,}", f"{first:.3f}", "1.00", ""
        yield f"J at the last return, frame {starts[1]:,}", f"{last:.3f}", _ratio(last, first), "within 0.03"
        first, last = (
            statistics.mean(run.overlap(start + frame, clip.truth(frame)) for frame in range(period))
            for start in starts
        )
        yield "mean J in the loop after the first return", f"{first:.3f}", "1.00", ""
        yield "mean J in the last loop", f"{last:.3f}", _ratio(last, first), ""

    def _start_up(self, clip: Rendered, warm_up: int, mask: Path | None = None) -> Cost:
        """The cost of starting up, after a run of `warm_up` frames has filled the compilation cache."""
        self._track(clip, warm_up, ("--mask", mask or clip.truth(0)))
        return self._track(clip, START_FRAMES, ("--mask", mask or clip.truth(0)))[0]

    def _run(self, clip: Rendered, frames: int, start: Cost, mask: Path | None = None) -> Run:
        return Run(frames, *self._track(clip, frames, ("--mask", mask or clip.truth(0))), start)

    def _track(self, clip: Rendered, frames: int, mark: Sequence[object]) -> tuple[Cost, Path]:
        out = next(self._places)
        places = "--frames", f"0-{frames - 1}", "--project", out.with_suffix(".fgbg"), "--out", out
        return self._fgbg("track", clip.movie, *mark, *self._setup, *places, watch=out / "00001.png"), out

    def _export(self, tracked: Run, frames: int) -> tuple[Cost, Path]:
        out = next(self._places)
        wanted = "--format", self._options.format, "--frames", f"0-{frames - 1}", "--out", out
        return self._fgbg("export", tracked.out.with_suffix(".fgbg"), *wanted), out


def _ratio(value: float, base: float) -> str:
    return f"{value / base:.2f}" if base else ""


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("cache", type=Path, help="a folder that keeps the rendered clips")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="what to run")
    parser.add_argument("--method", default="auto", help="the tracker")
    parser.add_argument("--quality", help="its quality, in place of each part's own")
    parser.add_argument("--earlier", type=Path, metavar="DIR", help="a checkout to measure too")
    parser.add_argument("--format", default="png", help="long: what to export")
    parser.add_argument("--movie", type=Path, help="real: a movie, which is played forth and back")
    parser.add_argument("--box", help="real: X,Y,W,H around an object on its first frame")
    parser.add_argument("--movie-frames", type=int, default=150, help="real: frames of the shorter run")
    parser.add_argument("--period", type=int, default=100, help="frames in a loop; clips have 3, 30 and 100")
    parser.add_argument("--frames", type=int, default=60, help="start, sizes: frames of the shot, 4 to 60")
    parser.add_argument("--heights", nargs="+", type=int, default=[480, 1080, 2160], help="sizes: to compare")
    parser.add_argument("--cells", nargs="+", type=int, default=[30, 100, 300], help="objects: up to 300")
    parser.add_argument("--cell-frames", type=int, default=7, help="objects: frames, 3 or more")
    options = parser.parse_args()
    if bool(options.movie) != bool(options.box):
        parser.error("--movie and --box go together")
    for part, peer in itertools.product(options.parts, ("", *EARLIER) if options.earlier else ("",)):
        quality = options.quality or PARTS[part]
        print(f"\n### {part} ({options.method}, {quality}) {peer}\n")
        print("| Measure | Value | Ratio | Aim |\n|---|--:|--:|---|", flush=True)
        with tempfile.TemporaryDirectory(prefix="fgbg-scale-") as scratch:
            for row in getattr(Bench(options, quality, Path(scratch), peer), part)():
                print("|", " | ".join(row), "|", flush=True)


if __name__ == "__main__":
    main()
