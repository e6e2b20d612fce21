"""Accuracy, speed and memory of the trackers on real clips, beside peers. See docs/benchmarks.md."""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks import entrants, scoring
from benchmarks.datasets import TrueClip, find_clips
from benchmarks.entrants import EARLIER, PEERS, Entrant
from napari_fgbg.errors import FgbgError

BY_CLIP = ("boxes", "cells")
"""Sets whose clips are too unlike each other to average."""


class Outcome(NamedTuple):
    """One run on one clip. `judged` says of each judged frame whether it is wrong, and whether flagged."""

    clip: str
    frames: int
    seconds: float
    cpu_seconds: float
    tracks: list[scoring.Track]
    judged: list[tuple[bool, bool]]
    hits: list[bool]


class Run(NamedTuple):
    entrant: Entrant
    outcomes: list[Outcome]
    peak: int

    def only(self, *clips: str) -> Run:
        """A sampled peer's one clip stands for any other: its cost does not depend on the pictures."""
        kept = [outcome for outcome in self.outcomes if outcome.clip in clips or self.entrant.sampled]
        return self._replace(outcomes=kept)

    @property
    def rate(self) -> float:
        return sum(o.frames for o in self.outcomes) / sum(o.seconds for o in self.outcomes)


def measure(entrant: Entrant, clips: Sequence[TrueClip], folder: Path) -> Run:
    print(f"{entrant.name} on {clips[0].folder.parent.name}", file=sys.stderr)
    clips = clips[:1] if entrant.sampled else clips
    peak = entrant.run(clips, folder)
    return Run(entrant, [_outcome(clip, folder, scored=not entrant.sampled) for clip in clips], peak)


def _outcome(clip: TrueClip, folder: Path, *, scored: bool) -> Outcome:
    report = json.loads((folder / f"{clip.name}.json").read_text(encoding="utf-8"))
    outcome = Outcome(
        clip.name, len(clip.frames), report["seconds"], report.get("cpu_seconds", 0.0), [], [], []
    )
    if not scored:
        return outcome
    if not clip.masks:
        return outcome._replace(hits=scoring.window_hits(report["windows"], clip.boxes()))
    written = sorted((folder / clip.name).glob("*.png"))[1:-1]
    frames = (
        (frame, np.array(Image.open(path)), clip.labels(frame)) for frame, path in enumerate(written, 1)
    )
    numbers = [number for number in np.unique(clip.labels(0)).tolist() if number]
    tracks = scoring.score_masks(frames, numbers, where_present=clip.folder.parent.name == "cells")
    judged = [
        frame
        for number, track in tracks.items()
        if "flagged" in report
        for frame in scoring.judged(track, report["flagged"][str(number)], np.sum(clip.labels(0) == number))
    ]
    return outcome._replace(tracks=list(tracks.values()), judged=judged)


def row(run: Run, peers: Sequence[Run]) -> dict[str, str]:
    cells = {"Run": run.entrant.name}
    if tracks := [track for outcome in run.outcomes for track in outcome.tracks]:
        j, f = np.mean([(np.mean(track.overlaps), np.mean(track.boundaries)) for track in tracks], axis=0)
        cells |= {"J": f"{j:.3f}", "F": f"{f:.3f}", "J&F": f"{(j + f) / 2:.3f}"}
        if any(len(outcome.tracks) > 1 for outcome in run.outcomes):
            cells["Swaps"] = str(sum(track.swaps for track in tracks))
    if judged := [frame for outcome in run.outcomes for frame in outcome.judged]:
        wrong, flagged = np.array(judged).T
        shares = {"Wrong": wrong, "Wrong, unflagged": wrong & ~flagged, "Right, flagged": flagged & ~wrong}
        cells |= {name: f"{share.mean():.1%}" for name, share in shares.items()}
    if hits := [hit for outcome in run.outcomes for hit in outcome.hits]:
        cells["Window overlap > 0.5"] = f"{np.mean(hits):.1%}"
    if worked := sum(outcome.cpu_seconds for outcome in run.outcomes):
        cells["CPU ms a frame"] = f"{1000 * worked / sum(outcome.frames for outcome in run.outcomes):.0f}"
    cells |= {"Frames/s": f"{run.rate:.3g}", "Peak GB": f"{run.peak / 1e9:.2f}"}
    return cells | {f"× {peer.entrant.name}": f"{run.rate / peer.rate:.3g}" for peer in peers}


def print_table(title: str, runs: Sequence[Run]) -> None:
    rows = [row(run, [peer for peer in runs if peer.entrant.name in PEERS]) for run in runs]
    columns = list(max(rows, key=len))
    print(f"\n### {title}\n")
    for cells in (columns, ["---"] * len(columns), *([r.get(c, "") for c in columns] for r in rows)):
        print(f"| {' | '.join(cells)} |", flush=True)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="a folder of sets, each a folder of clips")
    add("--sets", nargs="+", default=["davis"], metavar="SET", help="default: davis")
    add("--clips", nargs="+", metavar="CLIP", help="only these")
    add("--runs", nargs="*", default=["auto"], metavar="METHOD[,QUALITY][,box][,KEY=VALUE]")
    add("--set", action="append", default=[], dest="shared", metavar="KEY=VALUE", help="for every run")
    add("--peers", nargs="+", default=[], choices=PEERS)
    add("--earlier", type=Path, metavar="DIR", help="a checkout that makes the first run as a peer")
    add("--csrt-python", default=sys.executable, help="an interpreter with OpenCV's contrib modules")
    add("--torch-python", default=sys.executable, help="an interpreter with torch and transformers")
    add("--sam2-frames", type=int, default=12, help="frames to time SAM 2 on; 0 tracks and scores all")
    add("--by-clip", action="store_true", help="also print a table for each clip")
    add("--keep", type=Path, metavar="DIR", help="a new folder to leave the masks and reports in")
    return parser


def main(argv: Sequence[str] | None = None) -> None:
    parser = _parser()
    given = parser.parse_args(argv)
    sets = {name: find_clips(given.data / name) for name in given.sets}
    if missing := set(given.clips or ()) - {clip.name for clips in sets.values() for clip in clips}:
        parser.error(f"there is no clip {min(missing)!r} in {', '.join(sets)}")
    if empty := [name for name, clips in sets.items() if not clips]:
        parser.error(f"there are no clips in {str(given.data / empty[0])!r}")
    if 0 < given.sam2_frames < 8:
        parser.error("--sam2-frames must be 8 or more, to fill its memory")
    try:
        field = [entrants.product(name, given.shared) for name in given.runs]
    except FgbgError as error:
        parser.error(str(error))
    for name in given.peers:
        if name == "xla" and given.runs:
            field.append(field[0]._replace(name=name))
        elif name not in (*EARLIER, "xla"):
            field.append(entrants.peer(name, given.csrt_python, given.torch_python, given.sam2_frames))
        elif given.earlier and given.runs:
            field.append(field[0]._replace(name=name, root=given.earlier))
        else:
            parser.error(f"the peer {name} needs a run, and an earlier one --earlier")
    with tempfile.TemporaryDirectory() as scratch:
        for name, clips in sets.items():
            if clips := [clip for clip in clips if not given.clips or clip.name in given.clips]:
                _contest(field, clips, (given.keep or Path(scratch)) / name, given.by_clip)


def _contest(field: Sequence[Entrant], clips: Sequence[TrueClip], folder: Path, by_clip: bool) -> None:
    runs = [measure(entrant, clips, folder / entrant.name) for entrant in field if entrant.takes(clips[0])]
    if runs and folder.name not in BY_CLIP:
        print_table(f"{folder.name}, {sum(len(clip.frames) for clip in clips)} frames", runs)
        if held_out := [clip.name for clip in clips if clip.held_out]:
            print_table(
                f"{folder.name}, the {len(held_out)} clips held out", [run.only(*held_out) for run in runs]
            )
    if runs and (by_clip or folder.name in BY_CLIP):
        for clip in clips:
            print_table(f"{folder.name}/{clip.name}", [run.only(clip.name) for run in runs])


if __name__ == "__main__":
    main()
