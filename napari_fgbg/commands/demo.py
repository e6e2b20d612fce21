"""`fgbg demo`."""

from __future__ import annotations

from pathlib import Path

from napari_fgbg.commands.evaluate import mean_scores, score_folders
from napari_fgbg.commands.label_folder import LABELS
from napari_fgbg.commands.report import follow
from napari_fgbg.commands.track import unused
from napari_fgbg.export import ExportSettings, check_destination
from napari_fgbg.footage import read_labels
from napari_fgbg.project import Project
from napari_fgbg.samples import SAMPLES
from napari_fgbg.seeds import label_seeds, plant


def run_demo(out: Path | None, *, overwrite: bool) -> None:
    sample, out = next(iter(SAMPLES.values())), out or unused(Path("fgbg-demo"))
    masks, preview = out / "masks", out / "preview.mp4"
    outputs = {masks: LABELS, preview: ExportSettings(format="preview")}
    with Project.create(None, sample.movie) as project:
        labels = read_labels(min(sample.masks.glob("*.png")), project.clip.frame_size)
        plant(project, 0, label_seeds(labels, "the sample's mask"))
        for path, settings in outputs.items():
            check_destination(project, path, settings, overwrite=overwrite)
        project.configure(method="classic")
        print(f"{sample.title}: tracking {len(project.clip)} frames with classic, from a mask on the first")
        follow("Tracking", project.tracking())
        for path, settings in outputs.items():
            follow("Writing", project.exporting(path, settings, overwrite=overwrite))
    overlap, boundary = mean_scores(score_folders(masks, sample.masks))
    print(f"J&F against the truth: {(overlap + boundary) / 2:.3f}\nMasks:   {masks}\nPreview: {preview}")
