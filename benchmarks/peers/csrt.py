"""OpenCV's CSRT box tracker, with its default parameters."""

from __future__ import annotations

import cv2

from benchmarks.job import Report, Task, serve
from benchmarks.peers.files import pictures


def track(task: Task) -> Report:
    frames, tracker = pictures(task), cv2.TrackerCSRT.create()
    top, left, height, width = map(int, task.clip.boxes()[0])
    tracker.init(next(frames), (left, top, width, height))
    windows: list[list[int] | None] = [[top, left, height, width]]
    for picture in frames:
        found, (left, top, width, height) = tracker.update(picture)
        windows.append([top, left, height, width] if found else None)
    return {"windows": windows}


if __name__ == "__main__":
    serve(track)
