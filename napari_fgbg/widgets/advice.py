"""What to tell the user: the next step, and errors in the dock's own terms."""

from __future__ import annotations

import re

import numpy as np
from napari.utils.notifications import ErrorNotification, notification_manager, show_error

from napari_fgbg.errors import FgbgError
from napari_fgbg.widgets.workspace import Workspace

NO_WEIGHTS = (
    "The auto method needs a 156 MB download, which failed. "
    "Go online, or choose the classic method under “2. Track”, and mark again."
)


def next_step(space: Workspace) -> str:
    session, project = space.session, space.project
    if session.exporting:
        return "Exporting. You can edit again when it has finished."
    if session.is_tracking:
        return "Tracking. You can look around and mark meanwhile. Stop keeps what is done."
    if session.current not in project.marked_objects:
        if session.is_editing:
            return "Working… The first mark takes longest." + " It may download 156 MB." * (
                project.method == "auto"
            )
        if project.method == "auto":
            return "Click on the object in the picture, or choose Box and drag around it."
        return "Choose Box, and drag around the object in the picture."
    timeline = project.timeline(session.current)
    if stale := timeline.stale.sum():
        return f"{_frames(stale)} stale after your change. Press Track to bring them up to date."
    if timeline.untracked.any() and np.isfinite(timeline.confidence[~timeline.marked]).any():
        return f"{_frames(timeline.untracked.sum())} not tracked yet. Press Track to go on."
    if timeline.untracked.any():
        return "Fix the shape with more clicks or strokes if it needs it. Then press Track."
    if doubtful := timeline.doubtful.sum():
        return f"{_frames(doubtful)} doubtful. Press N to see the next, then correct it or lock it."
    return "This object is tracked on every frame. Review it, set its Edge, and export."


def report(error: Exception) -> str:
    """Show an error as a notification, and return its text."""
    if not isinstance(error, FgbgError):
        notification_manager.dispatch(ErrorNotification(error))
        return f"{type(error).__name__}: {error}"
    text = NO_WEIGHTS if "--method classic" in str(error) else without_flags(error)
    show_error(text)
    return text


def without_flags(error: FgbgError) -> str:
    """A message as a sentence, less its advice for the command line."""
    text = re.sub(r"; [^;]* --[a-z][^;]*$", "", str(error)).rstrip(".")
    text = re.sub(r" \(--[a-z-]+\)", "", text)
    return f"{text[:1].upper()}{text[1:]}."


def _frames(count: int) -> str:
    return "1 frame is" if count == 1 else f"{count} frames are"
