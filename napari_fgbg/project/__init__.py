"""Objects, marks, locks and results, and the `.fgbg` folder that holds them. Needs no Qt."""

from napari_fgbg.project.driver import Progress
from napari_fgbg.project.link import FootageChangedError, FootageNotFoundError
from napari_fgbg.project.marks import Mark
from napari_fgbg.project.project import SUFFIX, Project, check_new, export_settings, is_project
from napari_fgbg.project.records import TrackedObject
from napari_fgbg.project.store import ProjectInUseError
from napari_fgbg.project.view import Timeline

__all__ = [
    "SUFFIX",
    "FootageChangedError",
    "FootageNotFoundError",
    "Mark",
    "Progress",
    "Project",
    "ProjectInUseError",
    "Timeline",
    "TrackedObject",
    "check_new",
    "export_settings",
    "is_project",
]
