"""How the real viewer answers at 1080p: opening, clicks, stepping, and stalls while loading and tracking.

python -m benchmarks.interaction [--method auto]      (on a machine with no display, under xvfb-run)
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
from qtpy.QtCore import QTimer

from benchmarks.hand import Hand, scratch_viewer, until
from napari_fgbg.methods import METHODS
from sample_videos import render

LONG = 10_000
CLICKED_FRAMES = (12, 24, 36, 48)
STEPS = 120
HEARTBEAT_MS = 5

Row = tuple[str, str, str]


def repeat(movie: Path, out: Path, length: int) -> None:
    """A long movie that plays a short one over and over, made without encoding."""
    with av.open(movie) as source, av.open(out, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        packets = [packet for packet in source.demux(video=0) if packet.size]
        period = sum(packet.duration for packet in packets)
        for lap in range(-(-length // len(packets))):
            for packet in packets:
                copy = av.Packet(bytes(packet))
                copy.pts, copy.dts = packet.pts + lap * period, packet.dts + lap * period
                copy.duration, copy.time_base, copy.stream = packet.duration, packet.time_base, stream
                copy.is_keyframe = packet.is_keyframe
                target.mux(copy)


def seconds(hand: Hand, act: Callable[[], object]) -> float:
    """From an action until its outcome has been drawn."""
    bench, began = hand.bench, time.perf_counter()
    act()
    until(lambda: bench.error or (bench.space is not None and not bench.space.session.is_editing))
    hand.canvas.repaint()
    if bench.error:
        raise SystemExit(bench.error)
    return time.perf_counter() - began


def click_seconds(hand: Hand, pixel: tuple[int, int]) -> float:
    """From a click until the first drawing of the canvas after its answer."""
    session, drawn = hand.bench.space.session, []

    def note() -> None:
        if not session.is_editing:
            drawn.append(time.perf_counter())

    began = time.perf_counter()
    hand.click(pixel)
    hand.canvas.frameSwapped.connect(note)
    until(lambda: drawn)
    hand.canvas.frameSwapped.disconnect(note)
    if hand.bench.error:
        raise SystemExit(hand.bench.error)
    return drawn[0] - began


def opening_and_stepping(hand: Hand, movie: Path) -> list[Row]:
    opened = seconds(hand, partial(hand.bench.open, movie))
    hand.bench.wait()
    redraw = statistics.median(seconds(hand, lambda: None) for _ in range(9))
    steps = {}
    for key, start in (("Right", 2000), ("Left", 7000)):
        hand.bench.space.session.go(start)
        hand.canvas.setFocus()
        steps[key] = [seconds(hand, partial(hand.key, key)) for _ in range(STEPS)]
        assert abs(hand.bench.space.session.frame - start) == STEPS
    forward, backward = (statistics.mean(times) for times in steps.values())
    return [
        (f"Open a movie of {len(hand.bench.space.project.clip):,} frames", f"{opened:.2f} s", "3 s"),
        ("Redraw the canvas, with nothing changed", f"{redraw:.3f} s", ""),
        ("Step forward: mean (longest)", f"{forward:.3f} s ({max(steps['Right']):.2f} s)", ""),
        ("Step backward: mean (longest)", f"{backward:.3f} s ({max(steps['Left']):.2f} s)", ""),
        ("Backward over forward", f"{backward / forward:.2f}", "about 1"),
    ]


def clicking(hand: Hand, shot: render.Shot) -> list[Row]:
    """Each frame is new to the tracker. The first frame of all, and one more, are the warm-up."""
    times = []
    for frame in (0, 6, *CLICKED_FRAMES):
        hand.go(frame)
        hand.bench.wait()
        times.append([click_seconds(hand, pixel) for pixel in _inner_pixels(shot[frame].labels)])
        for _ in times[-1] if frame else ():
            hand.key("Ctrl+Z")
        hand.bench.wait()
    first, later = [row[0] for row in times[2:]], [each for row in times[2:] for each in row[1:]]
    return [
        (f"{name}: median (longest)", f"{statistics.median(found):.3f} s ({max(found):.3f} s)", aim)
        for name, found, aim in (
            ("First click on a frame", first, "0.7 s"),
            ("Later clicks", later, "0.08 s"),
        )
    ]


def longest_stall(hand: Hand, act: Callable[[], object]) -> float:
    """The longest gap between beats of a timer on the main thread, from an action until its work is done."""
    beats, heart = [time.perf_counter()], QTimer()
    heart.timeout.connect(lambda: beats.append(time.perf_counter()))
    heart.start(HEARTBEAT_MS)
    act()
    hand.bench.wait()
    heart.stop()
    return float(np.diff(beats).max())


def loading(hand: Hand, shot: render.Shot) -> list[Row]:
    """The first click of all loads JAX, the weights and the kernels."""
    stall = longest_stall(hand, partial(hand.click, _inner_pixels(shot[0].labels)[0]))
    hand.key("Ctrl+Z")
    hand.bench.wait()
    return [("Longest stall while the kernels load", f"{stall:.3f} s", "0.2 s")]


def tracking(hand: Hand) -> list[Row]:
    stall = longest_stall(hand, partial(hand.key, "J"))
    assert not hand.bench.space.project.unfinished(1)
    return [("Longest stall while tracking", f"{stall:.3f} s", "0.2 s")]


def _inner_pixels(labels: np.ndarray, count: int = 4) -> list[tuple[int, int]]:
    depth, pixels = cv2.distanceTransform((labels == 1).view(np.uint8), cv2.DIST_L2, 3), []
    for _ in range(count):
        _, _, _, (column, row) = cv2.minMaxLoc(depth)
        cv2.circle(depth, (column, row), 90, 0, cv2.FILLED)
        pixels.append((row, column))
    return pixels


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--method", choices=METHODS, default="auto")
    method = parser.parse_args().method
    with tempfile.TemporaryDirectory() as name:
        folder, shot = Path(name), render.Shot("fox", height=1080)
        render.write(shot, folder / "short.mp4", folder / "truth")
        repeat(folder / "short.mp4", folder / "long.mp4", LONG)
        with scratch_viewer(folder) as hand:
            rows = opening_and_stepping(hand, folder / "long.mp4")
            hand.bench.open(folder / "short.mp4")
            hand.bench.wait()
            hand.choose(hand.bench.panel.method, method)
            rows += loading(hand, shot) + clicking(hand, shot) + tracking(hand)
    print(f"| 1920×1080, `{method}` | Measured | Aim |\n|---|---|---|")
    for row in rows:
        print(f"| {' | '.join(row)} |")


if __name__ == "__main__":
    main()
