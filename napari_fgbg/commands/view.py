"""`fgbg view`."""

from __future__ import annotations

import contextlib
import importlib.util
import os
import sys
from pathlib import Path

from napari_fgbg.errors import FgbgError
from napari_fgbg.footage import ChoiceNeeded, open_clip
from napari_fgbg.project import FootageChangedError, FootageNotFoundError, Project, is_project


def run_view(path: Path | None) -> None:
    if path is not None:
        # The dock asks the user about these.
        with contextlib.suppress(ChoiceNeeded, FootageNotFoundError, FootageChangedError):
            (Project.open(path, read_only=True) if is_project(path) else open_clip(path)).close()
    if not any(importlib.util.find_spec(binding) for binding in ("PyQt6", "PySide6")):
        raise FgbgError("napari needs Qt; install napari-fgbg[qt]")
    # Qt aborts the interpreter when it finds no display.
    if sys.platform == "linux" and not any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    ):
        raise FgbgError("there is no display for napari; fgbg track and fgbg export work without one")
    from napari_fgbg.widgets import view

    view(path)
