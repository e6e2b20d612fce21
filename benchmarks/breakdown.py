"""Where a frame's time goes in `auto`: the job of the tracking benchmark, with its stages taking turns.

python -m benchmarks.breakdown DATA/davis [--quality standard]
"""

from __future__ import annotations

import argparse
import contextlib
import pkgutil
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor, Future
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.datasets import find_clips
from benchmarks.job import WARM_UP_FRAMES, Task
from benchmarks.product import track
from napari_fgbg.methods import QUALITIES
from napari_fgbg.runtime import prepare_jax

STAGES = {
    "network: encoder": ["core_jax.shape.Network.encode"],
    "network: memory attention": ["core_jax.shape.Network.recall"],
    "network: decoder and memory encoder": [
        "core_jax.shape.Network.decode",
        "core_jax.shape.Network.remember",
    ],
    "optical flow": [
        "core_jax.fused.refinement.carry",
        "core_jax.fused.interval.dense_flow",
    ],
    "colour": ["core_jax.fused.refiner.colours", "core_jax.fused.refiner.colour_odds"],
    "refiner": ["core_jax.fused.refiner.cues", "core_jax.fused.refiner.refined"],
    "confidence": ["core_jax.fused.confidence.cues_of"],
    "level set": ["core_jax.fused.refinement.sharpened"],
    "locating": [
        "core_jax.fused.look_alikes.LookAlikes.moved",
        "core_jax.fused.look_alikes.LookAlikes.renewed",
    ],
    "reading frames": ["napari_fgbg.footage.cache.FrameCache._load"],
    "writing labels": ["napari_fgbg.commands.label_folder.LabelFolder._catch_up"],
}
REST = "resampling, storing and the rest"
THREADED = (
    "core_jax.fused.auto",
    "napari_fgbg.project.driver",
    "napari_fgbg.footage.cache",
    "napari_fgbg.commands.label_folder",
)


class Inline(Executor):
    """Does at once what a pool would do on another thread."""

    def __init__(self, *_: object) -> None:
        pass

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **named: Any) -> Future[Any]:
        done: Future[Any] = Future()
        done.set_result(function(*arguments, **named))
        return done


class Meter:
    """Processor seconds, each charged to the innermost stage that is running."""

    def __init__(self) -> None:
        self.seconds: Counter[str] = Counter()
        self._running, self._since = [REST], time.process_time()

    def charge(self) -> None:
        now = time.process_time()
        self.seconds[self._running[-1]] += now - self._since
        self._since = now

    def metered(self, stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        import jax

        def call(*arguments: Any, **named: Any) -> Any:
            self.charge()
            self._running.append(stage)
            try:
                return jax.block_until_ready(function(*arguments, **named))
            finally:
                self.charge()
                self._running.pop()

        return call


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--quality", default="standard", choices=QUALITIES)
    given = parser.parse_args()
    prepare_jax()
    clips = find_clips(given.folder)
    options = {"setup": {"method": "auto", "quality": given.quality}, "from_box": False}
    with tempfile.TemporaryDirectory() as scratch, contextlib.ExitStack() as patches:
        track(Task(clips[0], WARM_UP_FRAMES, Path(scratch) / "out", options))
        meter = Meter()
        for module in THREADED:
            patches.enter_context(mock.patch(f"{module}.ThreadPoolExecutor", Inline))
        for stage, names in STAGES.items():
            for name in names:
                patches.enter_context(mock.patch(name, meter.metered(stage, pkgutil.resolve_name(name))))
        for clip in clips:
            track(Task(clip, len(clip.frames), Path(scratch) / "out", options))
        meter.charge()
    frames, total = sum(len(clip.frames) for clip in clips), meter.seconds.total()
    print("| Stage | CPU ms a frame | Share |\n|---|--:|--:|")
    for stage, seconds in (*meter.seconds.most_common(), ("all", total)):
        print(f"| {stage} | {1000 * seconds / frames:.1f} | {seconds / total:.0%} |")


if __name__ == "__main__":
    main()
