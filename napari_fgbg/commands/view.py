"""`fgbg view`."""

from __future__ import annotations

import importlib.util
import os
import sys
from pathlib import Path

from napari_fgbg.errors import FgbgError


def run_view(path: Path | None) -> None:
    if not any(importlib.util.find_spec(binding) for binding in ("PyQt6", "PySide6")):
        raise FgbgError("napari needs Qt; install napari-fgbg[qt]")
    # Qt aborts the interpreter when it finds no display.
    if sys.platform == "linux" and not any(
        map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM"))
    ):
        raise FgbgError("there is no display for napari; fgbg track and fgbg export work without one")
    from napari_fgbg.widgets import view

    view(path)
